"""A checkpoint with a second model, whose captions compete with the backbone's."""

import json
import math
import shutil

import pytest
import tiny
import torch
from fakes import requests_of
from transformers import pipeline
from voices import give_lora, make_rewriter

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel, PromptCaptionProcessor
from hf_prompt_caption.captioning.confidence import choose
from hf_prompt_caption.captioning.prompts import make_prompt
from hf_prompt_caption.captioning.records import Candidate, Picture
from hf_prompt_caption.modeling.backbones.blip import BlipBackbone
from hf_prompt_caption.runtime.kernels import HAS_INT8
from hf_prompt_caption.writers import evidence, two_models
from hf_prompt_caption.writers.photo_kinds import is_plain_photo, looks_like_photo


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    blip = tiny.BACKBONES["blip"](tmp_path_factory.mktemp("blip"))
    model = PromptCaptionModel(PromptCaptionConfig(backbone=blip, dual_encoder=None))
    model.add_style("factual", length=4, generate_kwargs={"num_beams": 3})
    model.save_pretrained(folder := tmp_path_factory.mktemp("second"))
    return folder


@pytest.fixture
def both(model, second, tmp_path):
    """Its choice always falls on the second model."""
    model.style_bank.update("factual", second_style="factual", choice={"second": 5.0, "rank": -1.0})
    model.processor_settings["keep_pictures"] = True
    model.save_pretrained(tmp_path / "both")
    shutil.copytree(second, tmp_path / "both" / "second")
    return tmp_path / "both"


class EveryWord:
    def __contains__(self, word):
        return True


def load(folder, **options):
    return pipeline("image-to-text", model=folder, device="cpu", dtype="float32", model_kwargs=options)


def signs(captioner, photo, **keywords):
    ((_, caption), *_) = captioner.forward([captioner.preprocess({"image": photo, **keywords})])[0]
    return caption.signs


def test_the_choice_is_by_the_styles_weights_on_what_both_models_make_of_each(both, photos):
    captioner = load(both)
    chosen = signs(captioner, photos[0])
    assert chosen["second"] == 1 and chosen["surprise"] > 0 and chosen["second_surprise"] > 0


@pytest.mark.parametrize(("weight", "chosen"), [(1.0, "A dog on a rug."), (-1.0, "A cat on a rug.")])
def test_a_broken_or_overlong_candidate_loses_whatever_its_signs(model, weight, chosen):
    model.style_bank.update("factual", choice={"match": weight}, second_style="factual")
    (request,) = requests_of(model, Picture(tiny.photo(0)), entities=[], max_words=6)
    prompt = make_prompt(request, [], model.captioner().styles)
    matches = {"A dog on a": 9, "A dog on a rug in a room.": 8, "A dog on a rug.": 2, "A cat on a rug.": 1}
    pool = [Candidate(text, prompt, signs={"match": match}) for text, match in matches.items()]
    assert [candidate.text for candidate in choose(request, pool)] == [chosen]


def test_it_is_loaded_only_when_a_style_needs_it_and_not_where_the_user_steers(both, photos):
    shutil.rmtree(both / "second" / "styles")
    captioner = load(both)
    for keywords in ({"style": "manual"}, {"prompt": "A"}, {"entities": ["dog"]}, {"vocabulary": ["dog"]}):
        assert "second" not in signs(captioner, photos[0], **keywords)
    assert len(captioner(photos[0], generate_kwargs={"do_sample": True, "num_return_sequences": 2})) == 2
    with pytest.raises(OSError, match="second_model=False"):
        captioner(photos[0])


def test_without_it_the_backbone_writes_alone(both, captioner, photos, caplog):
    assert load(both, second_model=False)(photos[0]) == captioner(photos[0])
    config = both / "second" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"backbone": "team/absent"}))
    assert len(pipeline("image-to-text", model=both, local_files_only=True)(photos[0])) == 1
    assert "second model is not on this machine" in caplog.text


def test_a_voice_rewords_the_chosen_caption(both, photos):
    captioner = load(both)
    make_rewriter(captioner.model)
    give_lora(captioner.model, "negative")
    prepared = captioner.preprocess({"image": photos[0], "style": ["factual", "negative"]})
    ((_, plain), (_, voice)) = captioner.forward([prepared])[0]
    assert voice.draft.signs["second"] == plain.signs["second"] == 1


def test_generate_sees_the_pictures_too_even_once_they_are_encoded(both, photos):
    model, processor = PromptCaptionModel.from_pretrained(both), PromptCaptionProcessor.from_pretrained(both)
    inputs = processor(images=photos[:2])
    expected = [own[0]["generated_text"] for own in load(both)(photos[:2])]
    assert processor.batch_decode(model.generate(**inputs)) == expected
    assert processor.batch_decode(model.generate(**model.encode_images(**inputs))) == expected


def test_it_is_saved_and_exported_with_the_styles_that_use_it(both, photos, tmp_path):
    captioner = load(both)
    captioner.model.export(tmp_path / "whole", with_backbones=True)
    captioner.model.export(tmp_path / "manual", styles=["manual"])
    assert not (tmp_path / "manual" / "second").exists()
    assert (tmp_path / "whole" / "second" / "backbone" / "config.json").exists()
    model = PromptCaptionModel.from_pretrained(tmp_path / "whole", dtype="float32")
    assert pipeline("image-to-text", model=model)(photos[0]) == captioner(photos[0])


def test_a_style_that_is_trained_further_writes_alone(both, make_trainer, rows):
    style = make_trainer(rows, model=both, style="factual").model.style_bank["factual"]
    assert (style.second_style, style.choice) == (None, {})


@pytest.mark.parametrize(
    ("caption", "asked"),
    [
        ("A dog asleep on a rug.", True),
        ("A man on a sofa looks at a map.", True),
        ("A bar chart of rainfall.", False),
        ('A sign that says "Stop".', False),
    ],
)
def test_it_is_asked_only_of_photos_without_a_quotation(caption, asked):
    assert is_plain_photo(caption) == asked


@pytest.mark.parametrize(
    ("bias", "is_photo", "is_common", "alone"),
    [(2.0, True, True, True), (-2.0, True, True, False), (2.0, False, True, False), (2.0, True, False, False)],
)
def test_a_lead_writes_alone_only_where_it_is_sure_of_a_photo(
    both, photos, monkeypatch, bias, is_photo, is_common, alone
):
    captioner = load(both)
    usual = captioner(photos[0])
    captioner.model.style_bank.update("factual", lead={"bias": bias}, calibration={"bias": -1.0})
    monkeypatch.setattr(two_models, "looks_like_photo", lambda *_: is_photo)
    monkeypatch.setattr(two_models, "PLAIN_SHARES", EveryWord() if is_common else ())
    prepared = captioner.preprocess({"image": photos[0], "confidence": True})
    ((_, caption),) = captioner.forward([prepared])[0]
    assert ("image_features" not in prepared.picture.encodings) == alone == ("agreement" not in caption.signs)
    assert caption.confidence == pytest.approx(1 / (1 + math.exp(-bias if alone else 1.0)))
    assert alone or caption.text == usual[0]["generated_text"]


def test_the_signs_of_a_lead_do_not_depend_on_the_batch_that_is_judged_with_it(both, photos, monkeypatch):
    captioner = load(both)
    captioner.model.style_bank.update("factual", lead={"bias": 2.0})
    monkeypatch.setattr(two_models, "looks_like_photo", lambda *_: True)
    monkeypatch.setattr(two_models, "PLAIN_SHARES", EveryWord())
    monkeypatch.setattr(evidence, "_POOLS_TOGETHER", 3)
    together = captioner.forward([captioner.preprocess(photo) for photo in photos])
    for photo, ((_, caption),) in zip(photos, together, strict=True):
        assert caption.signs == pytest.approx(signs(captioner, photo), abs=1e-4)
    assert len({caption.signs["match"] for ((_, caption),) in together}) == len(photos)


@pytest.mark.skipif(not HAS_INT8, reason="needs a processor with 8-bit kernels")
@pytest.mark.parametrize(("dtype", "side"), [("auto", 16), ("float32", 32)])
def test_it_looks_at_a_smaller_picture_only_in_8_bits(both, photos, monkeypatch, dtype, side):
    monkeypatch.setattr(BlipBackbone, "quick_image_size", 16)
    captioner = pipeline("image-to-text", model=both, device="cpu", dtype=dtype)
    prepared = captioner.preprocess(photos[0])
    captioner.forward([prepared])
    assert prepared.picture.encodings["second"].pixels["pixel_values"].shape == (3, side, side)
    assert captioner.model.second.on(captioner.device).processor_settings["images"]["pixel_values"]["size"] == 32


def test_a_picture_that_is_like_a_chart_is_no_photo(model):
    chart = model.retriever.embed_texts(["a chart"])[0]
    assert not looks_like_photo(model, Picture(encodings={"image_embeds": chart}))
    assert looks_like_photo(model, Picture(encodings={"image_embeds": torch.zeros_like(chart)}))
    assert not looks_like_photo(model, Picture())
