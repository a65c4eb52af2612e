"""Cues: choosing one, putting it into the prompt, and storing them."""

import json

import pytest
import torch
from fakes import FakeWriter, requests_of, written_by
from hypothesis import given
from hypothesis import strategies as st
from transformers import pipeline

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.modeling import retriever
from hf_prompt_caption.modeling.cues import MAX_CUES, MAX_REMARKS, Cue, best_cues, check_cues

CUES = {"a dog": "a noisy pet", "a tree": "", "a blue kayak": "hard to carry"}


@pytest.fixture
def cued(pristine_checkpoint, monkeypatch):
    types = retriever._ENCODER_TYPES  # Random weights find no cue likely.
    monkeypatch.setitem(types, "siglip", types["siglip"]._replace(min_cue_similarity=-2.0))
    captioner = pipeline("image-to-text", model=pristine_checkpoint, device="cpu")
    captioner.model.set_cues("negative", CUES)
    return captioner


def test_the_nearest_cue_enters_the_prompt_and_the_result(cued, photos):
    model, writer = cued.model, FakeWriter("A dog.")
    embed = model.encode_images(**cued.processor(images=photos[0]))["image_embeds"][0]
    nearest = [*CUES][(model.retriever.embed_texts([f"a photo of {seen}." for seen in CUES]) @ embed).argmax()]
    plain, voiced = cued(photos[0], style=["factual", "negative"])
    assert ("cues" in plain, voiced["cues"]) == (False, [nearest])
    written_by(writer, model, *requests_of(model, cued.preprocess(photos[0]).picture, style=["factual", "negative"]))
    assert [prompt.hard_prompt.count(f"Cue: {nearest}") for prompt in writer.prompts] == [0, 1]
    assert cued(photos[0], style="negative", entities=[])[0]["cues"] == [nearest]


def test_with_no_match_there_is_no_cue(cued, photos):
    cued.model.retriever.min_cue_similarity = 2.0
    assert cued(photos[0], style="negative")[0]["cues"] == []


def test_cues_travel_with_the_style_and_can_be_removed(cued, pristine_checkpoint, photos, tmp_path):
    cued.model.save_style("negative", tmp_path / "style")
    other = pipeline("image-to-text", model=pristine_checkpoint, device="cpu")
    other.model.load_style(tmp_path / "style", "mine")
    results = [[{**result, "style": "negative"}] for (result,) in other(photos, style="mine")]
    assert results == cued(photos, style="negative")
    cued.model.set_cues("negative", [])
    assert cued(photos, style="negative") == other(photos, style="negative")


def test_missing_vectors_are_damage(cued, tmp_path):
    cued.model.save_pretrained(tmp_path)
    (tmp_path / "styles/negative/cues.safetensors").unlink()
    with pytest.raises(OSError, match=r"cues\.safetensors is missing"):
        PromptCaptionModel.from_pretrained(tmp_path)


def test_the_command_lists_the_cue(cued, caption, photo_files, tmp_path):
    cued.model.save_pretrained(tmp_path / "model")
    caption(photo_files[0], "--model", tmp_path / "model", "--style", "negative", "--output", tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["cues"] == cued(photo_files[0], style="negative")[0]["cues"]


def test_training_shows_each_photos_cue(cued, make_trainer, rows, tmp_path):
    cued.model.save_pretrained(tmp_path / "model")
    trainer = make_trainer(rows[:1], model=tmp_path / "model", style="negative", validation_share=0)
    (batch,) = trainer.get_train_dataloader()
    assert batch["cues"] == [[Cue(seen) for seen in cued(rows[0]["image"], style="negative")[0]["cues"]]]


@pytest.mark.parametrize(
    ("draft", "expected"),
    [(None, "a person eating a banana"), ("A banana on a table.", "a banana"), ("A man eats a banana.", None)],
)
def test_the_draft_tells_whether_anyone_is_there(draft, expected):
    cues = dict.fromkeys(["a person eating a banana", "a banana"], ())
    assert best_cues(cues, torch.tensor([0.05, 0.04]), lambda _: False, draft)[0] == (expected or next(iter(cues)))


def test_a_cue_with_a_banned_word_is_passed_over():
    assert best_cues(check_cues(CUES), torch.tensor([0.3, 0.1, 0.2]), lambda text: "noisy" in text) == ["a blue kayak"]


def test_cues_that_fit_about_as_well_follow_the_best():
    assert best_cues(check_cues(CUES), torch.tensor([0.195, 0.1, 0.2]), lambda _: False) == ["a blue kayak", "a dog"]


def test_a_cue_takes_several_remarks():
    assert check_cues({"a dog": ["loud", " wet ", "loud"], "a  dog": "big", "a cat": []}) == {
        "a dog": ("loud", "wet", "big"),
        "a cat": (),
    }


@given(st.dictionaries(st.text("ab ", min_size=1).filter(str.strip), st.just(" so  dull "), max_size=5))
def test_checking_cues_twice_changes_nothing(cues):
    once = check_cues(cues)
    assert check_cues(once) == once == {" ".join(seen.split()): ("so dull",) for seen in cues}


@pytest.mark.parametrize(
    ("cues", "message"),
    [
        ("a dog", "must be a list"),
        ([" "], "must name something"),
        ({"a dog": 3}, "only strings"),
        ({"a dog": list(map(str, range(MAX_REMARKS + 1)))}, "up to 50 remarks"),
        (["x" * 101], "over 100 characters"),
        (map(str, range(MAX_CUES + 1)), "up to 5,000"),
    ],
)
def test_bad_cues_are_refused_and_the_old_ones_kept(cued, cues, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cued.model.set_cues("negative", cues)
    assert cued.model.style_bank["negative"].cues == check_cues(CUES)


@pytest.mark.parametrize(
    ("draft", "setting", "subject"),
    [
        ("A vase of flowers on a table.", "a table", "flowers in a vase"),
        ("A black and white photo of a train.", "a black and white photo", "a train"),
        ("A man eating a pizza.", "a pizza", "a person eating pizza"),
    ],
)
def test_a_cue_on_the_subject_comes_before_one_on_the_setting(draft, setting, subject):
    given = (check_cues([setting, subject]), torch.tensor([0.05, 0.045]), lambda _: False, draft)
    assert (best_cues(*given)[0], best_cues(*given, by_subject=True)[0]) == (setting, subject)


@pytest.mark.parametrize(
    ("likeness", "expected"),
    [([0.01, 0.085, -0.1], "a phone"), ([-0.2, -0.2, -0.1], "a phone"), ([-0.2, 0.3, -0.2], "a robe")],
)
def test_a_cue_that_the_draft_names_is_preferred_and_stands_in_where_none_fits(likeness, expected):
    cues = check_cues(["a phone", "a robe", "a phone box"])
    assert best_cues(cues, torch.tensor(likeness), lambda _: False, "A man with a phone.", True) == [expected]


def test_a_thing_in_the_draft_is_not_taken_for_what_a_person_does():
    given = (check_cues(["a person bowling"]), torch.tensor([-0.2]), lambda _: False, "A man with a bowl.")
    assert best_cues(*given, by_subject=True) == []
