import json

import pytest
import tiny
import torch
from result_files import everything
from transformers import TrainerCallback

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.cli import train_flags
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.modeling.style_bank import nearest_words
from hf_prompt_caption.training import presets
from hf_prompt_caption.training.feature_cache import FeatureCache
from hf_prompt_caption.training.resuming import RunFolder


@pytest.fixture
def train(pristine_checkpoint, tmp_path, capsys):
    (tmp_path / "lines.txt").write_text("\n".join(tiny.SENTENCES))

    def command(*flags, model=pristine_checkpoint, data=("--style", f"pirate={tmp_path / 'lines.txt'}")):
        fixed = ["--output", tmp_path / "out", "--feature-cache-dir", tmp_path / "cache", "--device", "cpu"]
        status = main(["train", *map(str, [*data, *fixed, *(["--model", model] if model else []), *flags])])
        return status, capsys.readouterr().err

    return command


def test_it_writes_the_old_styles_unchanged_and_the_new_one(train, pristine_checkpoint, tmp_path):
    status, shown = train("--terms", "CC0")
    assert status == 0
    assert all(part in shown for part in ("using cpu", "Validation loss on 1 rows", "before: ", "after:  "))
    written = everything(tmp_path / "out/styles")
    assert written.items() >= everything(pristine_checkpoint / "styles").items()
    (run,) = json.loads(written["pirate/style.json"])["training"]
    assert (run["data"], run["terms"]) == ("19 sentences from lines.txt.", "CC0")
    assert {name.rpartition(".")[2] for name in everything(tmp_path / "out")} == {"json", "txt", "safetensors"}


def test_an_existing_folder_is_replaced_only_when_asked(train, tmp_path):
    train()
    (tmp_path / "out/notes.txt").write_text("mine")
    first = everything(tmp_path / "out")
    status, shown = train("--seed", 1)
    assert (status, everything(tmp_path / "out")) == (2, first)
    assert "--overwrite" in shown
    assert train("--overwrite", model=tmp_path / "out")[0] == 0
    assert len(PromptCaptionModel.from_pretrained(tmp_path / "out").style_bank["pirate"].training) == 2
    assert (tmp_path / "out/notes.txt").read_text() == "mine"


def test_only_the_same_run_resumes(train, tmp_path, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(TrainerCallback, "on_save", interrupt)
        assert train("--save-steps", 3)[0] == 130
    status, shown = train("--epochs", 3)
    assert (status, "unfinished run with another num_train_epochs" in shown) == (2, True)
    status, shown = train()
    assert (status, "checkpoint-3" in shown, (tmp_path / "out/unfinished").exists()) == (0, True, False)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "Name what to learn from"),
        (["--style", "a=gone.txt"], "No such file or folder: gone.txt"),
        (["--style", "../a=lines.txt"], "cannot name a style"),
        (["--data", "lines.txt"], "names no style"),
        (["--style", "a=lines.txt", "--weight", "a=much"], "a name and a number"),
        (["--style", "a=lines.txt", "--epochs", "-1"], "num_train_epochs must be"),
    ],
)
def test_bad_input_is_refused_before_any_model_is_looked_for(train, tmp_path, monkeypatch, data, message):
    monkeypatch.chdir(tmp_path)
    status, shown = train(data=data, model="./no/such/model")
    assert (status, message in shown, (tmp_path / "out").exists()) == (2, True, False)


def test_concaps_preset_builds_a_new_model(train, rows, backbone_folder, tmp_path):
    (tmp_path / "pairs.json").write_text(json.dumps(rows))
    flags = ["--preset", "concap", "--backbone", backbone_folder, "--image-size", 16, "--epochs", 1]
    assert train(*flags, model=None, data=["--data", tmp_path / "pairs.json"])[0] == 0
    model = PromptCaptionModel.from_pretrained(tmp_path / "out")
    assert (model.styles, model.retriever, model.config.image_size) == (["factual", "short"], None, 16)
    assert model.config.fine_tuned


def test_nearest_words(model, pristine_checkpoint, capsys):
    table = model.get_input_embeddings().weight
    table.copy_(torch.nn.functional.normalize(table))
    assert nearest_words(model.backbone, model.backbone.embed(model.backbone.tokenize(" dog cat"))) == [" dog", " cat"]
    assert main(["styles", "--model", str(pristine_checkpoint), "--nearest-words"]) == 0
    stored = PromptCaptionModel.from_pretrained(pristine_checkpoint)
    expected = " ".join(map(repr, nearest_words(stored.backbone, stored.style_bank.prompt("negative"))))
    assert expected in capsys.readouterr().out


def test_a_second_run_into_one_folder_is_refused(train, tmp_path):
    with RunFolder(tmp_path / "out", False).held():
        status, shown = train()
    assert (status, "Another run is writing" in shown, (tmp_path / "out").exists()) == (2, True, False)


def test_a_full_disk_is_a_message_and_a_killed_save_is_cleared(train, tmp_path, monkeypatch):
    def full(*_):
        raise RuntimeError("[enforce fail at inline_container.cc:672] . unexpected pos 64 vs 0")

    (tmp_path / "out/.saving-killed/new").mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", full)
        status, shown = train("--save-steps", 1)
    assert (status, "If the disk is full" in shown) == (2, True)
    assert (train("--save-steps", 1)[0], [*(tmp_path / "out").glob(".*")]) == (0, [])


@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_damaged_features_are_encoded_again(model, processor, photos, tmp_path, byte):
    cache, pixels = FeatureCache(model, tmp_path), processor(images=photos[:1])
    features = cache.fetch(model, pixels)[1]
    (path,) = cache.folder.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:-64] + byte * 64)
    torch.testing.assert_close(cache.fetch(model, pixels)[1], features)
    assert path.read_bytes() == whole


def test_the_flags_name_the_presets_and_templates_that_exist():
    assert ([*train_flags.PRESETS], [*train_flags.TEMPLATES]) == ([*presets.PRESETS], [*presets.TEMPLATES])


@pytest.mark.families
def test_new_photos_are_encoded_together_and_stored_apart(model, processor, photos, tmp_path, monkeypatch):
    pixels, calls, encode = [processor(images=[photo]) for photo in photos[:3]], [], model.encode_images
    alone = [FeatureCache(model, tmp_path / "alone").fetch(model, one) for one in pixels]
    (cache := FeatureCache(model, tmp_path / "together")).fetch(model, pixels[1])
    monkeypatch.setattr(model, "encode_images", lambda **given: calls.append(given) or encode(**given))
    together = cache.fetch_all(model, [*pixels, pixels[0]], 4)
    assert [len(next(iter(given.values()))) for given in calls] == [2]
    for (key, features), (own_key, own) in zip(together, [*alone, alone[0]], strict=True):
        assert key == own_key
        torch.testing.assert_close([features, cache.read(key)], [own, own], atol=1e-4, rtol=0)
