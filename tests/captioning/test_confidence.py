"""`confidence` in the pipeline's results."""

import json
import math

import pytest
import torch
from voices import set_search

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.modeling.style import SIGNS, Rewording


@pytest.mark.families
def test_it_is_added_on_request_and_changes_no_caption(captioner, photos):
    styles = captioner.model.styles
    for style in styles:
        captioner.model.style_bank.update(
            style, calibration={"bias": 4.0, "worst": -0.4, "entropy": -0.6, "match": 6.0}
        )
    results = captioner(photos, style=styles, confidence=True, batch_size=4)
    alone = captioner({"image": photos[2], "confidence": True}, style="manual")
    assert alone[0]["confidence"] == pytest.approx(results[2][2]["confidence"], abs=0.002)
    chances = [one.pop("confidence") for own in results for one in own]
    assert all(0 <= chance <= 1 for chance in chances)
    assert len(set(chances)) > 1
    assert results == captioner(photos, style=styles, batch_size=4)


def test_it_is_the_styles_regression_on_the_models_own_probabilities(captioner, processor, photos, tmp_path):
    captioner.model.style_bank.update("factual", calibration={"bias": 3.0, "surprise": -1.0})
    captioner.save_pretrained(tmp_path)
    model, pixels = PromptCaptionModel.from_pretrained(tmp_path), processor(images=photos[0])
    assert model.style_bank["factual"].calibration == {"bias": 3.0, "surprise": -1.0}
    with torch.no_grad():
        surprise = model(**pixels, labels=model.generate(**pixels), num_items_in_batch=1).loss.item()
    expected = 1 / (1 + math.exp(math.log1p(surprise) - 3))
    assert captioner(photos[0], confidence=True)[0]["confidence"] == pytest.approx(expected, abs=0.001)


def test_the_match_is_the_dual_encoders_even_with_no_retrieval(captioner, processor, photos):
    captioner.model.style_bank.update("factual", calibration={"match": 1.0})
    (result,) = captioner(photos[0], entities=[], prompt="A dog", confidence=True)
    (image,) = captioner.model.encode_images(**processor(images=photos[0]))["image_embeds"]
    (text,) = captioner.model.retriever.embed_texts([result["generated_text"].lower()])
    assert result["confidence"] == pytest.approx((image @ text).sigmoid().item(), abs=0.001)


def test_a_voice_is_as_sure_as_its_draft_and_each_sample_has_its_own(captioner, photos):
    captioner.model.style_bank.update("factual", calibration={"bias": 3.0, "surprise": -1.0})
    set_search(captioner.model, "factual", num_beams=4)
    captioner.model.style_bank.update("negative", rewords=Rewording("factual"), calibration={"draft": 1.0})
    plain, voice = captioner(photos[0], style=["factual", "negative"], confidence=True)
    assert plain["confidence"] == voice["confidence"]
    samples = captioner(
        photos[0], confidence=True, seed=0, generate_kwargs={"do_sample": True, "num_return_sequences": 3}
    )
    assert len({one["confidence"] for one in samples}) == 3


def test_a_style_that_was_never_calibrated_gives_none(captioner, photos):
    captioner.model.style_bank.update("factual", calibration={"bias": 1.0})
    captioner.model.style_bank.update("negative", rewords=Rewording("factual"), calibration={})
    results = captioner(photos[0], style=["factual", "negative", "manual"], confidence=True)
    assert [result["confidence"] for result in results] == [0.731, None, None]


def test_bad_values_are_refused(captioner, checkpoint, photos):
    with pytest.raises(TypeError, match="True or False"):
        captioner(photos[0], confidence=0.8)
    path = checkpoint / "styles/factual/style.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"calibration": {"luck": 1}}))
    with pytest.raises(OSError, match=", ".join(SIGNS)):
        PromptCaptionModel.from_pretrained(checkpoint)
