"""The command that rebuilds `default`, on tiny models, made-up pictures and the project's own text."""

import gzip
import io
import json

import pytest
import tiny
import torch
from PIL import ImageFont
from transformers import TrainerCallback, pipeline

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer
from hf_prompt_caption.modeling.cues import check_cues
from hf_prompt_caption.modeling.style_bank import NAMER, VOICER
from hf_prompt_caption.training import feature_cache
from recipes.building import rendered, screens, signs, stages
from recipes.building.build_default import main
from recipes.building.finishing import STYLES
from recipes.building.manifest import MANIFEST, read_manifest, write_manifest
from recipes.building.remarks import read_remarks
from recipes.building.voices import VOICES
from recipes.photos import DATA, read_cues, read_json, read_jsonl, write_jsonl

CAPTIONS = [
    "A dog on a red square.",
    "A dog is here on a red square.",
    "A dog and a cat on a red square in a room.",
    "A dog and a cat on a red square in a messy room.",
    "A cat.",
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, picture = tmp_path_factory.mktemp("data"), io.BytesIO()
    tiny.photo(0, (200, 160)).save(picture, "JPEG")
    names = [row["path"] for row in read_manifest(MANIFEST) if row["path"].endswith((".jpg", ".png"))]
    order = {row["image_id"]: place for place, row in enumerate(read_jsonl(DATA / "plain.jsonl.bz2"))}
    for parent in {name.rpartition("/")[0] for name in names}:
        own = [name.rpartition("/")[2] for name in names if name.startswith(parent)]
        rows = [{"file_name": name, "captions": CAPTIONS, "source": "made up", "licence": "CC0"} for name in own]
        if parent == "coco/train":
            rows = [row | {"image_id": int(row["file_name"][:-4])} for row in rows]
            rows.sort(key=lambda row: order[row["image_id"]])
        write_jsonl(folder / parent / "metadata.jsonl", rows)
    for name in names:
        (folder / name).write_bytes(picture.getvalue())
    (folder / "text").mkdir()
    with gzip.open(folder / "text" / "coco.jsonl.gz", "wt") as corpus:
        corpus.write(json.dumps({"caption": CAPTIONS[0]}))
    write_manifest(folder / "manifest.tsv.bz2", folder)
    return folder


@pytest.fixture
def build(data, backbone_folder, siglip_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(feature_cache, "HF_HOME", tmp_path)
    for module in (signs, rendered, screens):  # The real ones are a system's packages.
        monkeypatch.setattr(module, "load_font", lambda name, size: ImageFont.load_default(size))
    monkeypatch.setattr(rendered, "_TITLES", ["A title"])
    recipe = read_json(DATA / "stages.json")
    recipe["model"] = {"backbone": str(backbone_folder), "dual_encoder": str(siglip_folder)}
    for settings in recipe["trainer"].values():
        settings |= {"use_cpu": True, "disable_tqdm": True}
    for stage in recipe["stages"].values():
        stage.get("reward", {}).get("search", {}).update(num_beams=2, max_new_tokens=4)
    for name in ("editor", "voices", "judging", "remarks"):
        recipe["stages"][name]["trainer"]["max_steps"] = 2
    recipe["stages"]["reading"]["trainer"] |= {"save_steps": 1, "per_device_train_batch_size": 2}
    (tmp_path / "stages.json").write_text(json.dumps(recipe))

    def command(work, output, *flags):
        files = ["--recipe", tmp_path / "stages.json", "--manifest", data / "manifest.tsv.bz2"]
        main([str(one) for one in (data, tmp_path / work, "--output", tmp_path / output, "--trial", 3, *files, *flags)])
        return PromptCaptionModel.from_pretrained(tmp_path / output, second_model=False)

    return command


def test_it_builds_every_part_and_a_stage_alone_resumes_to_the_same_weights(build, tmp_path, monkeypatch, capsys):
    model = build("work", "built")
    bank = model.style_bank
    assert model.styles == list(STYLES["styles"])
    reading = ["text", "alt"]
    assert [name for name in model.styles if bank.lora(name) is bank.lora("alt")] == reading
    assert [name for name in model.styles if bank[name].shapes] == list(VOICES)
    assert {bank.lora(name) for name in model.styles} == {bank.lora(name) for name in ("factual", "alt", "negative")}
    assert bank.lora("negative").rank == 6 and bank.lora("negative") is bank.lora(VOICER)
    assert model.config.editor_tasks == ("descriptions", "judging")
    assert len({bank.lora(name) for name in reading}) == 1 and bank.lora(NAMER).up[0].any()
    assert bank["alt"].reads == ("writing", "context") and bank["factual"].choice
    assert read_json(tmp_path / "built" / "second" / "config.json")["styles"] == ["factual", "short", "medium", "long"]
    assert (bank.lora("factual").rank, bank.editor.rank) == (12, 6)
    assert bank.lora("factual").up[0].any() and bank.editor.up[0].any()
    assert all(run["data"] and run["terms"] for name in model.styles for run in bank[name].training)
    voice = bank["negative"]
    assert (voice.cues, voice.brief_remarks) == (
        check_cues(read_remarks()["negative"]),
        read_cues("brief_remarks")["negative"],
    )
    assert (voice.rewords.style, voice.rewords_sentences, voice.is_editors_voice) == ("factual", True, False)
    assert not any(bank[name].steering.voice_words.words for name in model.styles)
    assert bank["tags"].format == "keywords" and bank["alt"].calibration
    assert (tmp_path / "built" / "README.md").read_bytes() == (DATA / "model_card.md").read_bytes()
    captioner = pipeline("image-to-text", model=model, device="cpu", max_new_tokens=4)
    assert captioner(tiny.photo(1), style="negative+short")[0]["generated_text"]

    class Interrupt(TrainerCallback):
        def on_save(self, *args, **kwargs):
            raise KeyboardInterrupt

    alone = ("--start", tmp_path / "built", "--stages", "reading")
    unbroken = build("unbroken", "unbroken-model", *alone).style_bank
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            stages, "PromptCaptionTrainer", lambda *given: PromptCaptionTrainer(*given, callbacks=[Interrupt])
        )
        build("broken", "resumed", *alone)
    assert len(list(tmp_path.glob("broken/reading-*.unfinished/checkpoint-1"))) == 1
    torch.testing.assert_close(build("broken", "resumed", *alone).style_bank.state_dict(), unbroken.state_dict())
    assert not torch.equal(unbroken.lora("alt").up[0], bank.lora("alt").up[0])
    assert torch.equal(unbroken.editor.up[0], bank.editor.up[0])
    capsys.readouterr()
    build("broken", "resumed", *alone)
    assert "Training" not in capsys.readouterr().out


@pytest.mark.parametrize(("content", "message"), [(b"other", "has another SHA-256"), (None, "source is: made up")])
def test_a_file_that_differs_from_the_manifest_is_named_before_anything_is_built(
    build, data, tmp_path, content, message
):
    path = next(data.glob("writing/train/*.jpg"))
    kept = path.read_bytes()
    path.unlink()
    try:
        if content:
            path.write_bytes(content)
        with pytest.raises(SystemExit, match=f"{path.name}.* {message}"):
            build("work", "built")
    finally:
        path.write_bytes(kept)
    assert not (tmp_path / "work").exists()
