"""The text-only family: building one from sentences, the bridge, presets and mined vocabularies."""

import json

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn.functional import normalize
from transformers import TrainerCallback, pipeline

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.modeling.backbones.bridge import Bridge
from hf_prompt_caption.modeling.backbones.projector import ProjectorSettings
from hf_prompt_caption.text.names import NameFinder
from hf_prompt_caption.training.mining import mine_vocabulary
from hf_prompt_caption.training.sentence_vectors import named_in

pytestmark = pytest.mark.families("text-only")


@pytest.fixture
def build(backbone_folder, siglip_folder, tmp_path, capsys):
    (tmp_path / "lines.txt").write_text("\n".join(tiny.SENTENCES))

    def command(*flags, output="out", names=("--mine-vocabulary", 5)):
        frozen = ["--backbone", backbone_folder, "--dual-encoder", siglip_folder, "--device", "cpu"]
        files = ["--style", f"factual={tmp_path / 'lines.txt'}", "--output", tmp_path / output]
        cache = ["--feature-cache-dir", tmp_path / "cache"]
        return main(["train", *map(str, [*frozen, *files, *cache, *names, *flags])]), capsys.readouterr().err

    return command


@pytest.mark.parametrize("tune", ["prompts", "lora", "full"])
def test_it_is_built_from_sentences_and_never_opens_an_image(build, photos, tmp_path, monkeypatch, tune):
    with monkeypatch.context() as patch:
        patch.delattr(Image, "open")
        status, shown = build("--tune", tune, "--epochs", 6, "--batch-size", 4)
    assert status == 0, shown
    (run,) = json.loads((tmp_path / "out/styles/factual/style.json").read_text())["training"]
    before, after = (float(shown.partition(f" {when}")[0].split()[-1]) for when in ("before,", "after."))
    assert (run["sentences"], after < before) == (19, True)
    captioner = pipeline("image-to-text", model=tmp_path / "out")
    assert sorted(captioner.model.retriever.names) == sorted(tiny.NAMES)
    assert (captioner.model.config.fine_tuned, len(captioner(photos))) == (tune == "full", 4)


def test_an_interrupted_build_ends_as_an_unbroken_one(build, tmp_path, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    flags = ["--batch-size", 4, "--save-steps", 2]
    with monkeypatch.context() as patch:
        patch.setattr(TrainerCallback, "on_save", interrupt)
        assert build(*flags)[0] == 130
    assert "checkpoint-2" in build(*flags)[1]
    build(*flags, output="unbroken")
    for name in ("model.safetensors", "styles/factual/adapter_model.safetensors"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()


def test_a_further_style_leaves_the_projector_and_the_bridge_alone(make_trainer, pristine_checkpoint, tmp_path):
    trainer = make_trainer(tiny.SENTENCES[::2], validation_share=0)
    trainer.train()
    trainer.save_model(tmp_path / "out")
    assert trainer.model.styles == ["factual", "negative", "manual", "mine"]
    torch.testing.assert_close(
        *(load_file(folder / "model.safetensors") for folder in (tmp_path / "out", pristine_checkpoint)), atol=0, rtol=0
    )


def test_viecaps_preset_has_the_papers_settings_and_needs_a_vocabulary(build, photos, tmp_path):
    flags = ["--preset", "viecap-flickrstyle", "--epochs", 1, "--projector", "layers=1"]
    status, shown = build(*flags, names=())
    assert (status, "needs the paper's vocabulary" in shown) == (2, True)
    assert build(*flags, "--entity-template", "variant-1")[0] == 0
    captioner = pipeline("image-to-text", model=tmp_path / "out", max_new_tokens=4)
    config = captioner.model.config
    assert config.projector.items() >= {"length": 10, "layers": 1, "bridge": "none", "noise": 0.016}.items()
    assert (config.entity_top_k, config.entity_threshold, config.entity_temperature) == (2, 0.1, 0.007)
    assert config.entity_template == "There are {} in the scene. The image shows"
    assert captioner.model.style_bank.prompt("factual") is None
    assert captioner(photos[0])[0]["style"] == "factual"


def test_centring_needs_photos(build, photo_files, tmp_path):
    assert "needs the mean of some photos" in build("--projector", "bridge=centre")[1]
    assert build("--projector", "bridge=centre", "--centring-photos", *photo_files)[0] == 0
    assert load_file(tmp_path / "out/model.safetensors")["bridge.image_mean"].any()


def test_the_soft_prompt_comes_before_the_hard_one(model, processor, photos, watch):
    calls, backbone = watch(model.backbone.model.base_model), model.backbone
    encoded = model.encode_images(**processor(images=photos[0]))
    model.generate(**encoded, entities=["dog"], num_beams=1)
    soft, hard = backbone.projector(encoded["image_features"])[0], backbone.tokenize("There are dog in the image.")
    expected = torch.cat([model.style_bank.prompt("factual"), soft, backbone.embed(hard)])
    torch.testing.assert_close(calls[0]["inputs_embeds"][0], expected)


@pytest.mark.parametrize("name", ["projector.spread.weight", "bridge.memory"])
def test_no_part_is_left_random_or_empty(checkpoint, name):
    weights = load_file(checkpoint / "model.safetensors")
    save_file({key: one.clone() for key, one in weights.items() if key != name}, checkpoint / "model.safetensors")
    with pytest.raises(OSError, match=r"damaged: .*model\.safetensors"):
        PromptCaptionModel.from_pretrained(checkpoint)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dual_encoder": None}, "needs a dual encoder"),
        ({"image_size": 32}, "sees no pixels"),
        ({"projector": {"lenght": 3}}, "settings are length, layers"),
        ({"projector": {"length": 2.5}}, "whole number from 1"),
        ({"projector": {"bridge": "rope"}}, "memory or centre or none"),
    ],
)
def test_settings_that_cannot_work_are_refused(backbone_folder, siglip_folder, settings, message):
    with pytest.raises(ValueError, match=message):
        PromptCaptionModel(
            PromptCaptionConfig(**{"backbone": backbone_folder, "dual_encoder": siglip_folder} | settings)
        )


@given(st.integers(0, 1000), st.sampled_from(["memory", "centre"]))
def test_a_bridge_brings_images_nearer_to_their_sentences(seed, kind):
    meaning, (gap, other) = torch.randn(202, 32, generator=torch.Generator().manual_seed(seed)).split([200, 2])
    meaning[:, 4:] = 0  # So that sentences have neighbours, as real ones do.
    sentences, images = normalize(meaning + 2 * gap), normalize(meaning + 2 * other)
    bridge = Bridge(ProjectorSettings(bridge=kind), 32)
    bridge.fit(sentences, images if kind == "centre" else None)
    stand_ins = torch.stack([bridge.from_sentence(one, None) for one in sentences])
    assert (bridge.from_images(images) * stand_ins).sum() > (images * sentences).sum()


def test_noise_has_the_set_variance_and_follows_its_seed():
    bridge, vector = Bridge(ProjectorSettings(bridge="none", noise=0.016), 512), normalize(torch.ones(512), dim=0)
    assert torch.equal(bridge.from_sentence(vector, 1), bridge.from_sentence(vector, 1))
    cosines = torch.stack([bridge.from_sentence(vector, seed) @ vector for seed in range(200)])
    assert cosines.mean().item() == pytest.approx((1 + 512 * 0.016) ** -0.5, abs=0.01)


def test_a_sentence_names_its_own_entities():
    names = NameFinder(["dog", "hot dog", "person", "kayak"])
    assert named_in("Two women share a hot dog with their Dogs.", names) == ["person", "hot dog", "dog"]


def test_mining_finds_nouns_by_frequency():
    captions = ["A big dog chases a ball.", "The dog sleeping on a red couch.", "Two dogs on the couch, with a ball."]
    assert mine_vocabulary([*captions, *captions, "A dog."], 9) == ["dog", "ball", "couch"]
    with pytest.raises(ValueError, match="No noun recurs"):
        mine_vocabulary(["Go away."], 9)
