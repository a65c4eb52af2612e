"""What released versions stored opens whole, and gives the captions that it gave."""

import json
import shutil
from pathlib import Path

import pytest
from outside import run_outside
from transformers import pipeline

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel

RELEASED = Path(__file__).parents[1] / "released"
FROZEN = {"backbone_path": RELEASED / "backbone", "dual_encoder_path": RELEASED / "dual_encoder"}
PHOTOS = sorted((RELEASED / "photos").iterdir())
CHECKPOINTS = ["config-1-style-1", "config-1-style-2", *(f"config-2-style-{version}" for version in range(3, 7))]


def check_captions(model, name):
    captioner = pipeline("image-to-text", model=model, device="cpu")
    ours = [*captioner(PHOTOS[:2], style=model.styles), captioner(PHOTOS[2], style="negative", entities=["violin"])]
    every_style, named = json.loads((RELEASED / f"{name}.json").read_bytes())
    for results, stored in zip(ours, [*every_style, named], strict=True):
        for result, expected in zip(results, stored, strict=True):
            expected["entity_scores"] = pytest.approx(expected["entity_scores"], abs=2e-3)
            assert {key: result[key] for key in expected} == expected


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_captions_as_it_did_and_again_once_saved(name, tmp_path):
    check_captions(model := PromptCaptionModel.from_pretrained(RELEASED / name, **FROZEN), name)
    model.save_pretrained(tmp_path)
    check_captions(again := PromptCaptionModel.from_pretrained(tmp_path, **FROZEN), name)
    assert [again.style_bank[style] for style in again.styles] == [model.style_bank[style] for style in model.styles]


@pytest.mark.parametrize("name", CHECKPOINTS[:2])
def test_its_styles_load_on_a_new_model(name):
    retrieval = {"entity_min_similarity": -1.0, "entity_threshold": 0.0}
    model = PromptCaptionModel(
        PromptCaptionConfig(backbone="team/backbone", dual_encoder="team/encoder", **retrieval), **FROZEN
    )
    model.set_vocabulary(RELEASED / name / "vocabulary.txt")
    for style in ("factual", "negative", "manual"):
        model.load_style(RELEASED / name, subfolder=f"styles/{style}")
    check_captions(model, name)


def check_captions_of_0_1(model, *parts):
    captioner = pipeline("image-to-text", model=model, device="cpu", max_new_tokens=10)
    stored = json.loads((RELEASED / "0.1.0/captions.json").read_bytes())
    for part in parts:
        for style, expected in stored[part].items():
            assert [own[0]["generated_text"] for own in captioner(PHOTOS[:2], style=style)] == expected, style


def test_a_checkpoint_with_an_editor_and_a_voice_of_0_1_caption_as_they_did_and_again_once_saved(tmp_path):
    model = PromptCaptionModel.from_pretrained(RELEASED / "0.1.0/checkpoint", **FROZEN)
    assert model.load_style(RELEASED / "0.1.0/voice") == "pirate"
    check_captions_of_0_1(model, "checkpoint", "voice")
    model.save_pretrained(tmp_path)
    check_captions_of_0_1(PromptCaptionModel.from_pretrained(tmp_path, **FROZEN), "checkpoint", "voice")


def test_an_export_opens_in_the_package_with_or_without_its_own_code(tmp_path):
    shutil.unpack_archive(RELEASED / "export.zip", tmp_path / "first")
    shutil.unpack_archive(RELEASED / "0.1.0/export.zip", tmp_path / "second")
    check_captions(PromptCaptionModel.from_pretrained(tmp_path / "first", **FROZEN), CHECKPOINTS[2])
    check_captions_of_0_1(PromptCaptionModel.from_pretrained(tmp_path / "second", **FROZEN), "checkpoint", "voice")
    program = """
import hf_prompt_caption, transformers
frozen = {"backbone_path": sys.argv[1], "dual_encoder_path": sys.argv[2]}

def caption(folder, **keywords):
    captioner = transformers.pipeline("image-to-text", model=folder, trust_remote_code=True, model_kwargs=frozen)
    return captioner(sys.argv[3], **keywords)[0]["generated_text"]

print(json.dumps([caption("first"), caption("second", style="pirate", max_new_tokens=10)]))
"""
    first, second = run_outside(program, *FROZEN.values(), PHOTOS[0], home=tmp_path / "home", with_package=True)
    assert first == json.loads((RELEASED / f"{CHECKPOINTS[2]}.json").read_bytes())[0][0][0]["generated_text"]
    assert second == json.loads((RELEASED / "0.1.0/captions.json").read_bytes())["voice"]["pirate"][0]
