"""The faster ways that a pipeline takes by default, and the way back to the exact one."""

import copy
import subprocess
import sys

import pytest
import torch
from transformers import SiglipVisionConfig, SiglipVisionModel, pipeline

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments
from hf_prompt_caption.runtime import openvino_layers, precision
from hf_prompt_caption.runtime.openvino_layers import use_openvino


@pytest.fixture
def tower(monkeypatch):
    monkeypatch.setattr(openvino_layers, "has_bfloat16", lambda: False)
    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4}
    tower = SiglipVisionModel(SiglipVisionConfig(**sizes, image_size=32, patch_size=8)).eval()
    for weight in tower.parameters():
        weight.data = (weight.data + 0.05 * torch.randn_like(weight)).bfloat16().float()
    return torch.nn.ModuleDict({"vision_model": tower})


@torch.no_grad()
def states(tower):
    pixels = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    return tower.vision_model(pixels.to(tower.vision_model.dtype)).last_hidden_state.float()


def test_openvino_gives_pytorchs_states_and_follows_the_weights(tower):
    exact, calls = states(tower), []
    layer = next(one for name, one in tower.named_modules() if name.endswith("layers.0.mlp.fc1"))
    layer.register_forward_hook(lambda *_: calls.append(1))
    use_openvino(tower, True)
    torch.testing.assert_close(states(copy.deepcopy(tower)), exact, atol=1e-4, rtol=0)
    torch.testing.assert_close(states(copy.deepcopy(tower).bfloat16()), exact, atol=0.1, rtol=0)
    states(tower)
    layer.weight.data = layer.weight.data * 2
    changed = states(tower)
    assert not calls and not torch.allclose(changed, exact, atol=0.01)
    use_openvino(tower, False)
    torch.testing.assert_close(states(tower), changed, atol=1e-4, rtol=0)
    assert calls


@pytest.mark.parametrize(("name", "broken"), [("_openvino", lambda: None), ("_graph", lambda *_: 1 / 0)])
def test_pytorch_takes_over_if_openvino_is_missing_or_fails(tower, monkeypatch, name, broken):
    exact = states(tower)
    monkeypatch.setattr(openvino_layers, name, broken)
    use_openvino(tower, True)
    assert torch.equal(states(tower), exact)


def test_openvinos_telemetry_is_never_loaded(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('It was imported.')")
    program = "from hf_prompt_caption.runtime.openvino_layers import _openvino; print(_openvino().__name__)"
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "openvino\n"), run.stderr


@pytest.mark.parametrize(
    ("dtype", "published_in_bfloat16", "used"),
    [("auto", True, torch.bfloat16), ("auto", False, torch.float32), ("float32", True, torch.float32)],
)
def test_bfloat16_is_used_only_where_it_can_be_undone(
    pristine_checkpoint, rows, photos, tmp_path, monkeypatch, dtype, published_in_bfloat16, used
):
    monkeypatch.setattr(precision, "has_bfloat16", lambda: True)
    model = PromptCaptionModel.from_pretrained(pristine_checkpoint, dtype=dtype, device="cpu")
    for weight in model.backbone.model.parameters() if published_in_bfloat16 else ():
        weight.data = weight.data.bfloat16().float()
    before = copy.deepcopy(model.state_dict())
    assert pipeline("image-to-text", model=model)(photos[0])[0]["generated_text"]
    assert model.runtime.dtype == used
    model.runtime.be_exact()
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    pipeline("image-to-text", model=model)
    arguments = PromptCaptionTrainingArguments(tmp_path, style="mine", use_cpu=True, feature_cache_dir=tmp_path)
    assert PromptCaptionTrainer(model, arguments, rows).model.runtime.dtype == torch.float32
