"""Learning against the captions in a `rejected` column."""

import pytest
import torch
from torch.nn.functional import logsigmoid

from hf_prompt_caption.data.training_data import read_training_data

GOOD, BAD = "A dog in a room.", "A cat."


def loss(model, processor, photo, text, rejected=None):
    extra = {"rejected": processor(images=photo, text=rejected)["labels"]} if rejected else {}
    return model(**processor(images=photo, text=text), style="factual", **extra).loss


@pytest.mark.families
def test_the_loss_is_the_captions_own_and_a_preference(model, processor, photos):
    good, bad = (loss(model, processor, photos[0], text) for text in (GOOD, BAD))
    torch.testing.assert_close(loss(model, processor, photos[0], GOOD, BAD), good - logsigmoid(5 * (bad - good)))


def test_it_widens_the_gap_more_than_the_caption_alone(make_trainer, processor, photos):
    gaps = []
    for more in ({}, {"rejected": BAD}):
        rows = [{"image": photos[0], "caption": GOOD, **more}, {"image": photos[1], "caption": GOOD}]
        trainer = make_trainer(rows, style="factual", num_train_epochs=15, learning_rate=0.05, validation_share=0)
        trainer.train()
        good, bad = (loss(trainer.model, processor, photos[0], text) for text in (GOOD, BAD))
        gaps.append(bad - good)
    assert gaps[1] > gaps[0]


def test_a_sheet_of_corrections(photo_files, tmp_path):
    lines = ["Image;Caption;Rejected", f"photo 0.png;{GOOD};{BAD}", f"photo 1.png;{GOOD};{GOOD}", f"photo 2.png;{BAD};"]
    (tmp_path / "sheet.csv").write_text("\n".join(lines))
    rows = read_training_data(tmp_path / "sheet.csv", "the data").rows
    assert [(row.captions, row.rejected) for row in rows] == [((GOOD,), (BAD,)), ((GOOD,), ()), ((BAD,), ())]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["caption,rejected", f"{GOOD},{BAD}"], "no photo"),
        (["image,caption,rejected", f"photo 0.png,{GOOD},{BAD}", f"photo 0.png,{BAD},"], "both a caption"),
    ],
)
def test_a_rejected_caption_that_cannot_be_used_is_refused(photo_files, tmp_path, lines, message):
    (tmp_path / "sheet.csv").write_text("\n".join(lines))
    with pytest.raises(ValueError, match=message):
        read_training_data(tmp_path / "sheet.csv", "the data")
