"""With `lazy=True`, the frozen models are loaded on their first use."""

import pickle
import shutil

import pytest
import torch
from pretend_gpus import PretendGpus
from result_files import everything
from voices import give_lora, texts

from hf_prompt_caption import PromptCaptionModel


@pytest.fixture
def lazy(pristine_checkpoint):
    return PromptCaptionModel.from_pretrained(pristine_checkpoint, lazy=True)


def test_they_are_not_looked_for_until_they_are_used(pristine_checkpoint, backbone_folder, model, photos, tmp_path):
    lazy = PromptCaptionModel.from_pretrained(pristine_checkpoint, lazy=True, backbone_path=tmp_path / "later")
    lazy.train().eval().to("cpu")
    lazy.add_style("question", "Ask a question.")
    assert (lazy.styles, lazy.device.type, lazy.is_loaded) == ([*model.styles, "question"], "cpu", False)
    with pytest.raises(OSError, match="later"):
        texts(lazy, photos, "factual")
    shutil.copytree(backbone_folder, tmp_path / "later")
    assert texts(lazy, photos, model.styles) == texts(model, photos, model.styles)


@pytest.mark.families
def test_the_first_caption_loads_them_and_they_can_still_be_trained_through(lazy, model, processor, photos):
    with torch.inference_mode():
        assert torch.equal(lazy.generate(**processor(images=photos)), model.generate(**processor(images=photos)))
    lazy(**processor(images=photos[0], text="A dog.")).loss.backward()
    assert lazy.style_bank.prompt("factual").grad.any()


def test_a_style_can_be_loaded_first(lazy, model, photos, tmp_path):
    give_lora(model, "negative")
    model.save_style("negative", tmp_path / "style")
    lazy.load_style(tmp_path / "style", "mine")
    assert not lazy.is_loaded
    assert texts(lazy, photos, "mine") == texts(model, photos, "negative")


def test_a_style_of_another_backbone_is_refused_at_the_first_use(lazy, model, photos, tmp_path):
    model.style_bank.update("negative", fingerprint=model.fingerprint() | {"backbone": "team/other"})
    model.save_style("negative", tmp_path / "style")
    lazy.load_style(tmp_path / "style", "foreign")
    with pytest.raises(ValueError, match=r"'foreign' was learned on .*team/other"):
        texts(lazy, photos, "factual")
    lazy.detach_style("foreign")
    assert texts(lazy, photos, "factual") == texts(model, photos, "factual")


@pytest.mark.parametrize(("stored", "cast"), [("auto", torch.bfloat16), ("bfloat16", torch.float32)])
def test_a_cast_reaches_them(pristine_checkpoint, stored, cast):
    lazy = PromptCaptionModel.from_pretrained(pristine_checkpoint, lazy=True, dtype=stored).to(cast)
    assert (lazy.backbone.model.dtype, lazy.retriever.model.dtype) == (cast, cast)


def test_after_a_move_they_are_loaded_onto_that_device(lazy, monkeypatch):
    def stop(config, options, is_new, to_round):
        raise InterruptedError(options.device_map)

    monkeypatch.setattr("hf_prompt_caption.modeling.weights.load_configured_backbone", stop)
    with PretendGpus():
        lazy.to("cuda:1")
        assert (lazy.is_loaded, lazy.device) == (False, torch.device("cuda:1"))
        with pytest.raises(InterruptedError, match="cuda:1"):
            lazy.load_frozen_models()


@pytest.mark.parametrize("weights", [lambda model: dict(model.named_parameters()), lambda model: model.state_dict()])
def test_its_weights_are_those_of_a_loaded_model(lazy, model, weights):
    torch.testing.assert_close(weights(lazy), weights(model), atol=0, rtol=0)


def test_it_takes_a_loaded_models_state(lazy, model, photos):
    model.style_bank.prompt("factual").data.neg_()
    lazy.load_state_dict(model.state_dict())
    assert texts(lazy, photos, "factual") == texts(model, photos, "factual")


def test_an_optimiser_that_is_made_first_trains_it(lazy, processor, photos):
    optimiser, inputs = torch.optim.SGD(lazy.parameters(), lr=0.01), processor(images=photos[0], text="A dog.")
    before = lazy(**inputs).loss
    before.backward()
    optimiser.step()
    assert lazy(**inputs).loss < before


def test_it_is_pickled_without_them(lazy, model, photos):
    copy = pickle.loads(pickle.dumps(lazy))
    assert (lazy.is_loaded, copy.is_loaded) == (False, False)
    assert texts(copy, photos, model.styles) == texts(model, photos, model.styles)


@pytest.mark.families
def test_it_is_saved_whole(lazy, pristine_checkpoint, tmp_path):
    lazy.save_pretrained(tmp_path)
    assert everything(tmp_path) == everything(pristine_checkpoint)
