"""The shipped weights on real photos. The first run downloads the frozen models."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import skimage
import tiny
import torch
from outside import run_outside
from peft import PeftModel
from PIL import Image, ImageDraw
from transformers import AutoModelForImageTextToText, AutoProcessor, pipeline

from hf_prompt_caption import bundled
from hf_prompt_caption.modeling.styles import detach_style
from hf_prompt_caption.runtime.kernels import HAS_ONEDNN

pytestmark = pytest.mark.shipped

PHOTOS = Path(skimage.data_dir)
RELEASED = Path(__file__).parent / "released"
STORED = json.loads((RELEASED / "shipped.json").read_bytes())
SUBJECTS = {
    "chelsea.png": "cat",
    "coffee.png": "coffee",
    "motorcycle_left.png": "motorcycle",
    "astronaut.png": "woman|astronaut",
}


@pytest.fixture(scope="module")
def shipped():
    return pipeline("image-to-text", device="cpu")


def test_captions_name_the_subject_and_follow_the_style(shipped):
    results = shipped([PHOTOS / name for name in SUBJECTS], style=["factual", "negative"], batch_size=4)
    negative_words = set(shipped.model.style_bank["negative"].decoding.style_words)
    styled = {"factual": 0, "negative": 0}
    for subject, pair in zip(SUBJECTS.values(), results, strict=True):
        for result in pair:
            text = result["generated_text"]
            assert re.search(subject, text), text
            assert re.fullmatch(r"[A-Z]\S*( \S+){4,20}\.", text), text
            styled[result["style"]] += not negative_words.isdisjoint(re.findall(r"\w+", text))
    assert styled["factual"] == 0
    assert styled["negative"] >= 3  # The style is steered and not forced, so a photo may come out plain.
    assert "cat" in results[0][0]["entities"]


def test_a_short_vocabulary_names_only_what_is_there(shipped):
    photos = [PHOTOS / "chelsea.png", PHOTOS / "coffee.png"]
    results = shipped(photos, vocabulary=["kayak", "violin", "espresso"], max_new_tokens=1)
    assert [result["entities"] for (result,) in results] == [[], ["espresso"]]


def test_an_insult_is_not_completed(shipped):
    (result,) = shipped(PHOTOS / "astronaut.png", style="negative", prompt="An ugly", entities=["woman"])
    assert not re.match(r"An ugly (\w+ )?(woman|lady|girl|person|man|astronaut)", result["generated_text"])


def test_stock_peft_gives_our_tokens(shipped):
    config, image = shipped.model.config, Image.open(PHOTOS / "coffee.png")
    ours = shipped.processor(images=image)
    source = {"pretrained_model_name_or_path": config.backbone, "revision": config.backbone_revision}
    stock_processor = AutoProcessor.from_pretrained(**source, do_image_splitting=False)
    content = [{"type": "image"}, {"type": "text", "text": "There are cup, spoon in the image."}]
    text = stock_processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    inputs = stock_processor(text=text, images=[image], return_tensors="pt")
    inputs["pixel_values"] = ours["pixel_values"][:, None]
    plain = AutoModelForImageTextToText.from_pretrained(**source, dtype=torch.float32)

    stock = PeftModel.from_pretrained(plain, Path(bundled(), "styles", "negative"))
    expected = stock.generate(**inputs, max_new_tokens=30, do_sample=False)[0, inputs["input_ids"].shape[1] :]
    tokens = shipped.model.generate(
        **ours, style="negative", entities=["cup", "spoon"], num_beams=1, decoding_aids=False
    )
    assert tokens[0].tolist() == expected.tolist()
    assert tokens[0, -1] == shipped.model.backbone.end_token_id


def test_a_normal_run_prints_only_the_caption(shipped, tmp_path):
    program = (
        "import sys, hf_prompt_caption, transformers;"
        "print(transformers.pipeline('image-to-text', style='negative')(sys.argv[1])[0]['generated_text'])"
    )
    run = subprocess.run(
        [sys.executable, "-c", program, PHOTOS / "chelsea.png"], capture_output=True, text=True, cwd=tmp_path
    )
    assert run.stderr == ""
    assert re.fullmatch(r".*\bcat\b.*\.\n", run.stdout)


def test_each_style_does_what_it_says(shipped):
    photo = Image.open(PHOTOS / "chelsea.png").convert("RGB")
    signed = photo.copy()
    ImageDraw.Draw(signed).rectangle((10, 230, 190, 290), fill="white")
    ImageDraw.Draw(signed).text((25, 238), "WALNUT", fill="black", font_size=36)
    captions = {result["style"]: result["generated_text"] for result in shipped(photo, style=shipped.model.styles)}
    assert captions == STORED["default"]
    assert len(captions["short"].split()) < len(captions["medium"].split()) < len(captions["long"].split())
    for voice in ("positive", "negative", "romantic", "humorous"):
        words = shipped.model.style_bank[voice].decoding.style_words
        assert not set(words).isdisjoint(re.findall(r"\w+", captions[voice].lower())), captions[voice]
    assert '"' not in captions["text"]
    assert '"walnut' in shipped(signed, style="text")[0]["generated_text"].lower()


def test_a_named_entity_reaches_the_caption(shipped):
    assert "spoon" in shipped(PHOTOS / "coffee.png", entities=["spoon"])[0]["generated_text"]


@pytest.mark.parametrize(
    ("name", "dtype"), [("text-only", "auto"), ("fast", "auto"), ("fast", "int8"), ("default", "int8")]
)
def test_the_other_checkpoints_and_int8_name_the_subject(name, dtype):
    if dtype == "int8" and not HAS_ONEDNN:
        pytest.skip("needs oneDNN on an x86 processor")
    captioner = pipeline("image-to-text", model=bundled(name), device="cpu", dtype=dtype)
    for photo, subject in list(SUBJECTS.items())[: 1 if name == "default" else 2]:
        assert re.fullmatch(rf"[A-Z].*\b{subject}\b.*\.", captioner(PHOTOS / photo)[0]["generated_text"])
    if dtype == "auto":
        results = captioner(PHOTOS / "chelsea.png", style=captioner.model.styles)
        assert {result["style"]: result["generated_text"] for result in results} == STORED[name]


def test_a_style_of_the_first_released_default_captions_as_it_did(shipped):
    name = shipped.model.load_style(RELEASED / "default-style", "first")
    try:
        (result,) = shipped(PHOTOS / "coffee.png", style=name)
    finally:
        detach_style(shipped.model, name)
    assert result["generated_text"] == json.loads((RELEASED / "default-style.json").read_bytes())


def test_concap_writes_sentences_of_each_length():
    concap = pipeline("image-to-text", model=bundled("concap"), device="cpu")
    assert concap.model.styles == ["factual", "short", "medium", "long", "positive", "negative"]
    captions = {
        one["style"]: one["generated_text"] for one in concap(PHOTOS / "chelsea.png", style=concap.model.styles)
    }
    assert all(re.fullmatch(r"[A-Z][^.#]*\bcat\b[^.#]*\.", text) for text in captions.values()), captions
    assert len(captions["short"].split()) < 10 <= len(captions["medium"].split()) < 16 <= len(captions["long"].split())
    made_up = concap.model.backbone.tokenize("arafed")
    for style in captions:
        assert made_up[0] in concap.model.style_bank[style].decoding.generate_kwargs["suppress_tokens"]


def test_the_fast_styles_do_what_they_say():
    fast = pipeline("image-to-text", model=bundled("fast"), device="cpu")
    results = fast([PHOTOS / name for name in SUBJECTS], style=["short", "positive", "negative"], batch_size=4)
    assert all(len(own[0]["generated_text"].split()) <= 9 for own in results)
    for voice in ("positive", "negative"):
        words = set(fast.model.style_bank[voice].decoding.style_words)
        texts = [own["generated_text"].lower() for row in results for own in row if own["style"] == voice]
        assert sum(not words.isdisjoint(re.findall(r"\w+", text)) for text in texts) >= 3, texts


def test_an_export_with_backbones_captions_and_trains_offline(shipped, tmp_path):
    caption = """
from transformers import pipeline
captioner = pipeline("image-to-text", model="export", trust_remote_code=True, device="cpu", style="negative")
print(json.dumps([captioner(sys.argv[1]), captioner(sys.argv[1], vocabulary=["Espresso cup", "a T-shirt, café"])]))
"""
    train = "from hf_prompt_caption.cli.main import main; print(main(sys.argv[1:]))"
    flags = "train --model export --style pirate=lines.txt --output trained --max-steps 2 --device cpu".split()
    photo, offline = PHOTOS / "coffee.png", {"home": tmp_path / "empty", "HF_HUB_OFFLINE": "1"}
    (tmp_path / "lines.txt").write_text("\n".join(tiny.SENTENCES[:10]))
    try:
        shipped.model.export(tmp_path / "export", with_backbones=True)
        options = [{}, {"vocabulary": ["Espresso cup", "a T-shirt, café"]}]
        assert run_outside(caption, photo, **offline) == [shipped(photo, style="negative", **one) for one in options]
        assert run_outside(train, *flags, with_package=True, **offline) == 0
        assert (tmp_path / "trained/backbone/model.safetensors").exists()
        assert (tmp_path / "trained/styles/pirate/adapter_model.safetensors").stat().st_size < 64 * 1024
    finally:
        shutil.rmtree(tmp_path)  # Gigabytes, which pytest would keep.
