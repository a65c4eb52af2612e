import json
import os
import shutil
from pathlib import Path

import pytest
import tiny
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoProcessor, pipeline

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel, PromptCaptionProcessor, bundled
from hf_prompt_caption.modeling import saving
from hf_prompt_caption.runtime.devices import default_dtype

ADAPTER = ["adapter_config.json", "adapter_model.safetensors", "style.json"]
FILES = [
    "config.json",
    "model.safetensors",
    "processor_config.json",
    *(f"styles/factual/{name}" for name in ADAPTER),
    "styles/manual/style.json",
    *(f"styles/negative/{name}" for name in ADAPTER),
    "vocabulary.txt",
]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.families
def test_save_and_load_change_nothing(captioner, pristine_checkpoint, photos, tmp_path):
    captioner.save_pretrained(tmp_path)
    assert sorted(contents(tmp_path)) == FILES
    assert contents(tmp_path) == contents(pristine_checkpoint)
    styles = captioner.model.styles
    assert pipeline("image-to-text", model=tmp_path, device="cpu")(photos, style=styles) == captioner(
        photos, style=styles
    )


def test_changes_in_memory_survive_saving_in_place(checkpoint, processor, photos):
    model = PromptCaptionModel.from_pretrained(checkpoint, entity_top_k=1)
    model.add_style("größer", init_from="negative")
    model.set_vocabulary(["crème brûlée", "dog"])
    model.save_pretrained(checkpoint)
    again, inputs = PromptCaptionModel.from_pretrained(checkpoint), processor(images=photos)
    assert again.style_bank["größer"].never_of_people == ("ugly", "dead")
    assert (again.retriever.names, again.config.entity_top_k) == (("crème brûlée", "dog"), 1)
    assert torch.equal(again.generate(**inputs, style="größer"), model.generate(**inputs, style="größer"))


def test_failed_save_leaves_the_old_checkpoint(model, checkpoint, monkeypatch):
    def full_disk(*args, **kwargs):
        raise OSError("No space left on device")

    before = contents(checkpoint)
    model.set_vocabulary(["dog"])
    monkeypatch.setattr(saving, "write_style", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save_pretrained(checkpoint)
    assert contents(checkpoint) == before


def test_auto_classes(checkpoint):
    assert isinstance(AutoConfig.from_pretrained(checkpoint), PromptCaptionConfig)
    assert AutoModel.from_pretrained(checkpoint).styles == ["factual", "negative", "manual"]
    assert isinstance(AutoProcessor.from_pretrained(checkpoint), PromptCaptionProcessor)


@pytest.mark.parametrize("damage", ["missing", "cut", "empty"])
@pytest.mark.parametrize("name", FILES)
def test_any_damaged_file_is_named(checkpoint, name, damage):
    path = checkpoint / name
    if damage == "missing":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 if damage == "cut" else 0])
    with pytest.raises(OSError, match=f"damaged: .*{path.name}.* again"):
        PromptCaptionModel.from_pretrained(checkpoint)


@pytest.mark.parametrize(
    "tensors", [{"other": torch.ones(4, 32)}, {"prompt_embeddings": torch.full((4, 32), torch.nan)}]
)
def test_a_prompt_is_never_left_random(checkpoint, tensors):
    save_file(tensors, checkpoint / "styles/factual/adapter_model.safetensors")
    with pytest.raises(OSError, match="prompt_embeddings"):
        PromptCaptionModel.from_pretrained(checkpoint)


def test_a_backbone_with_missing_weights_is_refused(checkpoint, backbone_folder, tmp_path):
    copy = shutil.copytree(backbone_folder, tmp_path / "incomplete")
    weights = load_file(backbone_folder / "model.safetensors")
    weights.pop(sorted(weights)[-1])
    save_file(weights, copy / "model.safetensors")
    with pytest.raises(OSError, match="lacks 1 weights"):
        PromptCaptionModel.from_pretrained(checkpoint, backbone_path=copy)


@pytest.mark.parametrize("name", ["config.json", "processor_config.json", "styles/factual/style.json"])
def test_a_newer_format_asks_for_an_upgrade(checkpoint, name):
    edit(checkpoint / name, format_version=99)
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade hf_prompt_caption"):
        pipeline("image-to-text", model=checkpoint)


def store_as_released(path, version, **stored):
    """Up to version 6, a style had no other fields than these and those given."""
    today = json.loads(path.read_text())
    kept = {key: today[key] for key in ("text", "description", "training", "fingerprint")}
    path.write_text(json.dumps(kept | stored | {"format_version": version}))


def test_a_version_1_style_opens_whole_and_decodes_as_it_did(checkpoint, tmp_path):
    search = {"num_beams": 3, "max_new_tokens": 40}
    decoding = {
        "generate_kwargs": search,
        "style_words": ["gloomy"],
        "style_word_bonus": 1.5,
        "plain_ending_penalty": 4.0,
        "never_of_people": ["ugly"],
    }
    record = {"description": "Glum.", "training": [{"photos": 3}]}
    store_as_released(checkpoint / "styles/negative/style.json", 1, decoding=decoding, **record)
    PromptCaptionModel.from_pretrained(checkpoint).save_pretrained(tmp_path / "again")
    saved = json.loads((tmp_path / "again/styles/negative/style.json").read_text())
    expected = record | {
        "decoding": {"generate_kwargs": search, "narrowing_search": False},
        "steering": {
            "entity_bonus": 0,
            "word_pooling": {"words": ["gloomy"], "bonus": 1.5, "plain_ending_penalty": 4.0},
            "voice_words": {"words": {}, "budget": 0},
            "silent_e": False,
        },
        "never_of_people": ["ugly"],
        "checks": [],
        "length": {"words": None, "chars": None},
        "format": "sentence",
        "tiles": 1,
        "rewords": None,
        "blank_caption": None,
        "sure_entity": None,
    }
    assert {key: saved[key] for key in expected} == expected


def test_a_version_1_config_with_version_2_styles_opens_whole(checkpoint, captioner, photos):
    config = json.loads((checkpoint / "config.json").read_text())
    for later_key in ("lora_rank", "fine_tuned", "shared_weights_id", "included", "projector"):
        del config[later_key]
    (checkpoint / "config.json").write_text(json.dumps(config | {"format_version": 1}))
    styles = captioner.model.styles
    for name in styles:
        style = captioner.model.style_bank[name]
        decoding = {
            "generate_kwargs": style.decoding.generate_kwargs,
            "style_words": style.steering.word_pooling.words,
            "never_of_people": style.never_of_people,
        }
        store_as_released(checkpoint / "styles" / name / "style.json", 2, decoding=decoding)
        captioner.model.style_bank.update(name, checks=(), calibration={})  # As in that release.
    old = pipeline("image-to-text", model=checkpoint)
    assert old(photos, style=styles) == captioner(photos, style=styles)
    assert [old.model.style_bank[name] for name in styles] == [captioner.model.style_bank[name] for name in styles]


def test_a_style_name_cannot_point_outside(checkpoint):
    edit(checkpoint / "config.json", styles=["../../factual"])
    with pytest.raises(OSError, match="cannot name a style"):
        PromptCaptionModel.from_pretrained(checkpoint)


def test_a_style_learned_at_another_size_is_refused(checkpoint):
    edit(checkpoint / "config.json", image_size=16)
    with pytest.raises(ValueError, match=r"'factual' was learned on .*32.* but this model is .*16"):
        PromptCaptionModel.from_pretrained(checkpoint)


def test_a_backbone_that_cannot_be_downloaded_says_what_to_do(tmp_path):
    with pytest.raises(OSError, match=r"(?s)backbone HuggingFaceTB/SmolVLM-500M-Instruct.*network.*backbone_path"):
        PromptCaptionModel.from_pretrained(bundled(), cache_dir=tmp_path, local_files_only=True)


def test_frozen_models_load_from_named_folders(backbone_folder, siglip_folder, photos, tmp_path):
    config = PromptCaptionConfig(backbone="team/backbone", dual_encoder="team/encoder")
    folders = {"backbone_path": backbone_folder, "dual_encoder_path": siglip_folder}
    model = PromptCaptionModel(config, **folders)
    model.set_vocabulary(tiny.NAMES)
    model.add_style("factual")
    model.save_pretrained(tmp_path)
    assert AutoConfig.from_pretrained(tmp_path).backbone == "team/backbone"
    loaded = pipeline("image-to-text", model=tmp_path, model_kwargs=folders, local_files_only=True)
    assert loaded(photos[0]) == pipeline("image-to-text", model=model)(photos[0])


def test_a_relative_backbone_folder_is_found_from_elsewhere(backbone_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(backbone_folder.parent)
    model = PromptCaptionModel(PromptCaptionConfig(backbone=backbone_folder.name, dual_encoder=None))
    model.add_style("mine")
    model.save_pretrained(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert PromptCaptionModel.from_pretrained(".").styles == ["mine"]


def test_a_repo_id_loads_from_the_hub_cache(captioner, checkpoint, photos, tmp_path):
    repo, commit = tmp_path / "cache" / "models--team--captioner", "a" * 40
    shutil.copytree(checkpoint, repo / "snapshots" / commit)
    options = {"revision": commit, "cache_dir": tmp_path / "cache", "local_files_only": True}
    model = AutoModel.from_pretrained("team/captioner", **options)
    assert pipeline("image-to-text", model=model, device="cpu")(photos) == captioner(photos)


def test_unknown_loading_arguments_are_refused(checkpoint):
    with pytest.raises(TypeError, match="load_in_3bit"):
        PromptCaptionModel.from_pretrained(checkpoint, load_in_3bit=True)
    with pytest.raises(TypeError, match="backbone_id"):
        PromptCaptionConfig(backbone_id="team/backbone")
    with pytest.raises(ValueError, match="weights were made with"):
        PromptCaptionModel.from_pretrained(
            checkpoint, config=AutoConfig.from_pretrained(checkpoint, dual_encoder="a/b")
        )
    with pytest.raises(ValueError, match=r"Choose from: .*default"):
        bundled("huge")


@pytest.mark.parametrize(
    ("options", "dtype"),
    [
        ({"device": "cpu"}, torch.float32),
        ({"device": -1, "dtype": "bfloat16"}, torch.bfloat16),
        ({"device_map": "cpu", "dtype": torch.float16}, torch.float16),
        ({"device_map": "auto", "dtype": "float32"}, torch.float32),
        ({"device_map": {"backbone": "cpu", "dual_encoder": "cpu"}}, torch.float32),
    ],
)
@pytest.mark.families
def test_dtype_and_device(checkpoint, photos, options, dtype):
    captioner = pipeline("image-to-text", model=checkpoint, **options)
    assert captioner.model.backbone.model.dtype == captioner.model.retriever.model.dtype == dtype
    assert captioner.model.style_bank.prompt("factual").dtype == torch.float32
    assert len(captioner(photos[0])[0]["entities"]) == 3


def test_weights_offloaded_to_disk_give_the_same_caption(captioner, checkpoint, photos, tmp_path):
    limits = {"max_memory": {"cpu": "150KB"}, "offload_folder": tmp_path / "offload"}
    offloaded = pipeline("image-to-text", model=checkpoint, device_map="auto", dtype="float32", model_kwargs=limits)
    assert "disk" in offloaded.model.backbone.model.hf_device_map.values()
    assert offloaded(photos) == captioner(photos)


@pytest.mark.parametrize(("has_bf16", "dtype"), [(True, torch.bfloat16), (False, torch.float16)])
def test_half_precision_is_for_cuda_only(monkeypatch, has_bf16, dtype):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_bf16)
    assert [default_dtype(torch.device(kind)) for kind in ("cuda", "mps", "cpu")] == [dtype, *[torch.float32] * 2]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_runs_in_half_precision(checkpoint, photos):
    captioner = pipeline("image-to-text", model=checkpoint)
    assert (captioner.model.device.type, captioner.model.dtype.itemsize) == ("cuda", 2)
    assert [len(result) for result in captioner(photos, style=["factual", "negative"], batch_size=4)] == [2] * 4


@pytest.mark.skipif(os.name == "nt", reason="needs a umask")
@pytest.mark.parametrize("umask", [0o022, 0o077])
def test_saved_files_have_the_umasks_mode(model, tmp_path, umask):
    before = os.umask(umask)
    try:
        model.export(tmp_path / "model")
        model.save_style("factual", tmp_path / "style")
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*") if path.is_file()} == {0o666 & ~umask}


@pytest.mark.parametrize("in_use", ["backbone/model.safetensors", "vocabulary.txt", "config.json"])
def test_a_save_over_a_file_that_is_in_use_is_whole_or_none(model, tmp_path, monkeypatch, in_use):
    def as_on_windows(source, target, replace=Path.replace):
        if target == tmp_path / in_use:
            raise PermissionError("The file is in use")
        return replace(source, target)

    model.export(tmp_path)
    before, loaded = contents(tmp_path), PromptCaptionModel.from_pretrained(tmp_path)
    loaded.set_vocabulary(["dog"])
    loaded.add_style("new")
    monkeypatch.setattr(Path, "replace", as_on_windows)
    if in_use.startswith("backbone"):  # It has not changed, and so need not be replaced.
        loaded.save_pretrained(tmp_path)
        assert PromptCaptionModel.from_pretrained(tmp_path).styles[-1] == "new"
    else:
        with pytest.raises(PermissionError):
            loaded.save_pretrained(tmp_path)
        assert contents(tmp_path) == before
