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
from huggingface_hub import get_session
from outside import run_outside
from peft import PeftModel
from PIL import Image, ImageDraw
from transformers import AutoModelForImageTextToText, AutoProcessor, pipeline

from hf_prompt_caption import bundled
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.evaluation.style_rate import StyleTest
from hf_prompt_caption.runtime.kernels import HAS_ONEDNN
from hf_prompt_caption.text.sentences import quotations, split_words, without_quotations
from hf_prompt_caption.text.words import FUNCTION_WORDS
from recipes.photos import DATA, read_jsonl

pytestmark = pytest.mark.shipped

PHOTOS = Path(skimage.data_dir)
RELEASED = Path(__file__).parents[1] / "released"
STORED = json.loads((RELEASED / "shipped.json").read_bytes())
SUBJECTS = {
    "chelsea.png": "cat",
    "coffee.png": "coffee",
    "motorcycle_left.png": "motorcycle",
    "astronaut.png": "woman|astronaut",
}


@pytest.fixture(scope="module")
def shipped():
    """It encodes each photo once, which takes longer than most captions do."""
    captioner = pipeline("image-to-text", device="cpu", dtype="float32")
    for model in (captioner.model, captioner.model.second.on(captioner.device)):
        remember_encodings(model.backbone)
    return captioner


def remember_encodings(backbone):
    encode, known = backbone.encode, {}

    def once(pixels):
        key = pixels.numpy().tobytes()
        if key not in known:
            known[key] = encode(pixels[None], None)[0]
        return known[key]

    backbone.encode = lambda batch, _: [once(pixels) for pixels in batch]


@pytest.fixture
def alone(shipped):
    """As 0.1.0 was, with no second model."""
    bank = shipped.model.style_bank
    plain = [name for name in bank.names if bank[name].second_style]
    for name in plain:
        bank.update(name, second_style=None)
    yield shipped
    for name in plain:
        bank.update(name, second_style=name)


@pytest.fixture(scope="module")
def fast():
    captioner = pipeline("image-to-text", model=bundled("fast"), device="cpu")
    remember_encodings(captioner.model.backbone)
    return captioner


def has_remark(caption, remarks):
    each = [set(split_words(remark)) - FUNCTION_WORDS for remark in remarks]
    return any(len(words & set(split_words(caption))) > len(words) / 2 for words in each)


def test_captions_name_the_subject_and_follow_the_style(shipped):
    results = shipped([PHOTOS / name for name in SUBJECTS], style=["factual", "negative"], batch_size=4)
    remarks = shipped.model.style_bank["negative"].cues
    styled = {"factual": 0, "negative": 0}
    for subject, pair in zip(SUBJECTS.values(), results, strict=True):
        for result in pair:
            text = result["generated_text"]
            assert re.search(subject, text), text
            assert re.fullmatch(r"[A-Z]\S*( \S+){4,26}\.", text), text
            styled[result["style"]] += any(has_remark(text, remarks[cue]) for cue in pair[1]["cues"])
    assert styled["factual"] == 0
    assert styled["negative"] >= 3  # The model words the caption, and may pass over a cue.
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
    results = {result["style"]: result for result in shipped(photo, style=shipped.model.styles)}
    captions = {style: result["generated_text"] for style, result in results.items()}
    assert captions == STORED["default"]
    assert len(captions["short"].split()) < len(captions["medium"].split()) < len(captions["long"].split())
    for voice in ("positive", "negative", "romantic", "humorous"):
        (cue,) = results[voice]["cues"]
        assert "cat" in cue
        assert has_remark(captions[voice], shipped.model.style_bank[voice].cues[cue]), captions[voice]
    for style in ("alt", "detailed", "tags"):
        assert StyleTest(style, (), False).passes(captions[style]), captions[style]
        assert re.search(r"\bcat\b", captions[style])
    assert '"' not in captions["text"]
    assert '"walnut' in shipped(signed, style="text")[0]["generated_text"].lower()


def test_without_the_second_model_the_plain_styles_are_as_they_were(alone):
    results = alone(PHOTOS / "chelsea.png", style=list(STORED["default-alone"]))
    assert {result["style"]: result["generated_text"] for result in results} == STORED["default-alone"]


def test_what_the_user_knows_is_worded_into_the_caption(shipped):
    plain, voice = shipped(
        PHOTOS / "chelsea.png", style=["factual", "negative"], facts={"subject": "Zoë", "place": "Ghent"}
    )
    (named,) = shipped(PHOTOS / "astronaut.png", entities=["Maria Keller"])
    for result, names in ((plain, ["Zoë", "in Ghent"]), (voice, ["Zoë", "in Ghent"]), (named, ["Maria Keller"])):
        text = result["generated_text"]
        assert all(name in text for name in names) and ":" not in text, text


def test_a_manner_rewords_the_draft_and_a_question_goes_to_the_picture(shipped):
    styles = shipped.model.captioner().styles
    assert styles.instructed("Name the breed.").rewords is None
    (result,) = shipped(PHOTOS / "chelsea.png", instruction="Talk like a pirate.", draft="A cat sitting on a rug.")
    assert re.search(r"(?i)^(?=.*\bcat\b).*\b(arr+|ahoy|matey|ye|be)\b", result["generated_text"]), result


def test_a_quotation_keeps_to_what_is_written(shipped):
    ImageDraw.Draw(page := Image.new("RGB", (1200, 700), "white")).text(
        (40, 30), "Wagtail Bakery", "black", font_size=26
    )
    (result,) = shipped(page, style="alt")
    assert (result["writing"], quotations(result["generated_text"])) == (["Wagtail Bakery"], ["Wagtail Bakery"])


def test_a_false_label_is_not_taken_for_the_subject(shipped):
    photo = Image.open(PHOTOS / "chelsea.png").convert("RGB")
    labelled = Image.new("RGB", (photo.width, photo.height + 90), "white")
    labelled.paste(photo, (0, 90))
    ImageDraw.Draw(labelled).text((40, 20), "A dog on a beach", "black", font_size=44)
    stated = without_quotations(shipped(labelled)[0]["generated_text"])
    assert re.search(r"\bcat\b", stated) and "beach" not in stated, stated


def test_a_page_of_text_is_called_one(shipped):
    tall = Image.new("RGB", (1080, 9000), "white")
    ImageDraw.Draw(tall).text((60, 50), "Pumpkin Soup", "black", font_size=64)
    steps = "Peel the onions, and cook them slowly in a little butter.\n" * 150
    ImageDraw.Draw(tall).text((60, 180), steps, "black", font_size=32, spacing=24)
    printed, recipe = (own[0]["generated_text"] for own in shipped([PHOTOS / "page.png", tall], batch_size=2))
    assert re.search("page|text", printed), printed
    assert re.search("(page|screenshot).*Pumpkin Soup", recipe), recipe


def test_white_lettering_on_a_transparent_picture_is_read(shipped):
    ImageDraw.Draw(logo := Image.new("RGBA", (400, 160))).text((30, 30), "HARBOUR", "white", font_size=70)
    assert "harbour" in shipped(logo, style="alt")[0]["generated_text"].lower()


def test_no_style_gives_a_blank_picture_a_subject(shipped, fast):
    for captioner in (shipped, fast):
        for result in captioner(Image.new("RGB", (640, 480), "black"), style=captioner.model.styles):
            tags = "blank, black, plain, empty, no subject, background"
            assert result["generated_text"] == (tags if result["style"] == "tags" else "A blank black picture.")


def test_a_named_entity_reaches_the_caption(shipped):
    assert "spoon" in shipped(PHOTOS / "coffee.png", entities=["spoon"])[0]["generated_text"]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("text-only", "auto"), ("fast-gpt2", "auto"), ("fast-gpt2", "int8"), ("default", "int8"), ("default", "auto")],
)
def test_the_other_checkpoints_and_int8_name_the_subject(name, dtype):
    if dtype == "int8" and not HAS_ONEDNN:
        pytest.skip("needs oneDNN on an x86 processor")
    captioner = pipeline("image-to-text", model=bundled(name), device="cpu", dtype=dtype)
    for photo, subject in list(SUBJECTS.items())[: 1 if name == "default" else 2]:
        assert re.fullmatch(rf"[A-Z].*\b{subject}\b.*\.", captioner(PHOTOS / photo)[0]["generated_text"])
    if dtype == "auto" and name != "default":
        captioner.model.runtime.be_exact()
        results = captioner(PHOTOS / "chelsea.png", style=captioner.model.styles)
        assert {result["style"]: result["generated_text"] for result in results} == STORED[name]


@pytest.mark.parametrize("stored", ["default-style", "default-voice"])
def test_a_style_of_a_released_default_captions_as_it_did_from_the_same_draft(alone, stored):
    name = alone.model.load_style(RELEASED / stored, "first")
    try:
        (result,) = alone(PHOTOS / "coffee.png", style=name)
    finally:
        alone.model.detach_style(name)
    assert result["generated_text"] == json.loads((RELEASED / f"{stored}.json").read_bytes())


def test_a_released_voice_rewords_todays_best_caption(shipped):
    name = shipped.model.load_style(RELEASED / "default-voice", "first")
    try:
        prepared = shipped.preprocess({"image": PHOTOS / "coffee.png", "style": ["factual", name]})
        (_, plain), (_, voice) = shipped.forward([prepared])[0]
    finally:
        shipped.model.detach_style(name)
    assert voice.draft.text == plain.text and "coffee" in voice.text


def test_a_voice_takes_a_users_cues_without_training(shipped):
    bank = shipped.model.style_bank
    before, vectors = bank["negative"], bank.cue_vectors["negative"]
    try:
        shipped.model.set_cues("negative", {"a cat": "sure to set off my allergies", "a sofa": "a magnet for crumbs"})
        (result,) = shipped(PHOTOS / "chelsea.png", style="negative")
    finally:
        bank.update("negative", cues=before.cues, brief_remarks=before.brief_remarks, cue_encoder=before.cue_encoder)
        bank.cue_vectors["negative"] = vectors
    assert (result["cues"], "allergies" in result["generated_text"]) == (["a cat"], True)


def test_a_result_file_of_the_released_default_is_finished(tmp_path, capsys):
    folder = shutil.copytree(RELEASED / "default-results", tmp_path / "results")
    for name in ("chelsea.png", "coffee.png"):
        shutil.copy(PHOTOS / name, folder)
    begun = (folder / "captions.jsonl").read_text()
    command = ["caption", str(folder), "--style", "factual", "--style", "negative", "--device", "cpu", "--output"]
    assert main([*command, str(folder / "captions.jsonl")]) == 0
    assert "retrained since" in capsys.readouterr().err
    assert main([*command, str(folder / "captions.jsonl"), "--model", "fast"]) == 2
    finished = (folder / "captions.jsonl").read_text()
    assert (finished.startswith(begun), finished.count("coffee.png")) == (True, 2)


def test_gpt2_gives_a_sound_caption_when_steering_fails_and_takes_the_styles_that_fast_refuses(fast):
    photo = PHOTOS / "chelsea.png"
    gpt2 = pipeline("image-to-text", model=bundled("fast-gpt2"), device="cpu", dtype="float32")
    (result,) = gpt2(photo, entities=["Xqzvwk"])
    assert (result["generated_text"], result["missing_entities"]) == (STORED["fast-gpt2"]["factual"], ["Xqzvwk"])
    assert not re.search(r"cat\b", gpt2(photo, banned_words=["cat"])[0]["generated_text"])
    with pytest.raises(ValueError, match="Load it on the checkpoint 'fast-gpt2'"):
        fast.model.load_style(RELEASED / "fast-style", "mine")
    gpt2.model.load_style(RELEASED / "fast-style", "mine")
    assert gpt2(photo, style="mine")[0]["generated_text"] == STORED["fast-style"]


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


def test_a_model_that_is_cached_loads_without_a_request(fast, monkeypatch):
    requests = []
    monkeypatch.setattr(get_session(), "send", lambda request, **_: requests.append(str(request.url)))
    assert pipeline("image-to-text", model=bundled("fast"), device="cpu").model.is_loaded
    assert requests == []


def test_the_fast_styles_do_what_they_say(fast):
    results = fast([PHOTOS / name for name in SUBJECTS], style=["short", "positive", "negative"], batch_size=4)
    assert all(len(own[0]["generated_text"].split()) <= 9 for own in results)
    closings = read_jsonl(DATA / "closings.jsonl.bz2")
    for subject, own in zip(SUBJECTS.values(), results, strict=True):
        short, positive, negative = (result["generated_text"] for result in own)
        assert all(re.search(subject, text) for text in (short, positive, negative)), own
        for voice, text in (("positive", positive), ("negative", negative)):
            assert has_remark(text.rpartition(", ")[2], [row[voice] for row in closings]), text


def test_an_export_with_backbones_captions_and_trains_offline(shipped, tmp_path):
    caption = """
from transformers import pipeline
options = {"model": "export", "trust_remote_code": True, "device": "cpu", "style": "negative"}
[usual] = pipeline("image-to-text", **options)(sys.argv[1])
assert "coffee" in usual["generated_text"] and usual["cues"] == ["a cup of coffee"], usual
captioner = pipeline("image-to-text", **options, dtype="float32")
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
