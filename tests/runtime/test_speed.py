"""The faster ways that a pipeline takes by default, and the way back to the exact one."""

import copy
import multiprocessing
import subprocess
import sys
from functools import partial

import pytest
import torch
from transformers import (
    DynamicCache,
    Idefics3Config,
    LlamaConfig,
    LlamaModel,
    SiglipVisionConfig,
    SiglipVisionModel,
    pipeline,
)

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments
from hf_prompt_caption.runtime import kernels, openvino_compiled, openvino_graphs, precision
from hf_prompt_caption.runtime.kernels import HAS_ONEDNN, restore_weights, use_onednn
from hf_prompt_caption.runtime.openvino_parts import leave_openvino, use_openvino
from hf_prompt_caption.runtime.rounded import leave_rounded, use_rounded

x86 = pytest.mark.skipif(not HAS_ONEDNN, reason="needs an x86 processor")
SIZES = {"hidden_size": 512, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 8}


@pytest.fixture
def parts(monkeypatch, tmp_path):
    """An encoder, a decoder and an output layer, named as in SmolVLM and published in bfloat16."""
    monkeypatch.setattr(openvino_compiled, "FOLDER", tmp_path / "compiled")
    torch.manual_seed(0)
    tower = SiglipVisionModel(SiglipVisionConfig(**SIZES, image_size=32, patch_size=8))
    decoder = LlamaModel(LlamaConfig(**SIZES, num_key_value_heads=2, vocab_size=300))
    inner = torch.nn.ModuleDict({"vision_model": tower, "text_model": decoder})
    parts = torch.nn.ModuleDict({"model": inner, "lm_head": torch.nn.Linear(512, 300, bias=False)})
    for weight in parts.eval().requires_grad_(False).parameters():
        weight.data = (weight.data + 0.02 * torch.randn_like(weight)).bfloat16().float()
    use_onednn(parts)
    return parts


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def outputs(parts):
    """Of a picture; of padded rows; of two branches that do not see each other; and of one row's next token."""
    decoder, cache, mask = parts.model.text_model, DynamicCache(config=parts.model.text_model.config), torch.ones(2, 5)
    mask[0, :2] = 0
    first = decoder(inputs_embeds=noise(2, 5, 512), attention_mask=mask, cache=cache, use_cache=True)[0]
    visible = torch.cat([mask[:, None].expand(-1, 2, -1), torch.eye(2).expand(2, -1, -1)], -1).bool()[:, None]
    branches = {"attention_mask": visible, "position_ids": torch.full((2, 2), 5), "cache": cache}
    second = decoder(inputs_embeds=noise(2, 2, 512), **branches)[0]
    cache.batch_select_indices(torch.tensor([1]))
    third = decoder(inputs_embeds=noise(1, 1, 512), cache=cache)[0]
    picture = parts.model.vision_model(noise(2, 3, 32, 32)).last_hidden_state
    return [picture, first[:, 2:], second, parts.lm_head(third)]


def errors(found, exact):
    return [float((one - own).norm() / own.norm()) for one, own in zip(found, exact, strict=True)]


@x86
@pytest.mark.parametrize(("use", "leave"), [(use_openvino, leave_openvino), (use_rounded, leave_rounded)])
def test_8_bits_are_within_rounding_of_pytorch_and_leave_the_weights_whole(parts, use, leave):
    exact, weights = outputs(parts), copy.deepcopy(parts.state_dict())
    assert parts.lm_head in use(parts)
    assert parts.lm_head.weight.dtype == torch.bfloat16
    assert all(0 < error < 0.04 for error in errors(outputs(copy.deepcopy(parts)), exact))
    leave(parts)
    restore_weights(parts, torch.float32)
    torch.testing.assert_close(parts.state_dict(), weights, atol=0, rtol=0)
    assert errors(outputs(parts), exact) == [0] * 4


@x86
@torch.no_grad()
def test_a_huge_input_does_not_drown_the_others_and_a_change_of_weights_is_seen(parts):
    states, layer = noise(3, 512), parts.lm_head
    states[:, 7], layer.weight[:, 7] = 100, 0
    exact = layer(states)
    use_rounded(parts)
    assert errors([layer(states)], [exact])[0] < 0.1
    layer.weight.data *= 2
    assert errors([layer(states)], [2 * exact])[0] < 0.1


@x86
@pytest.mark.parametrize(("vnni", "used"), [(True, "int8 in OpenVINO"), (False, "int8 in oneDNN")])
def test_the_processor_decides_the_kernels(parts, monkeypatch, vnni, used):
    monkeypatch.setattr(precision, "HAS_VNNI", vnni)
    parts.device, parts.get_input_embeddings = torch.device("cpu"), parts.model.text_model.get_input_embeddings
    parts.config = Idefics3Config()
    runtime, exact = precision.Runtime([parts], automatic=True, placed=True), outputs(parts)
    runtime.suit_device()
    assert runtime.description == used and all(errors(outputs(parts), exact))
    runtime.be_exact()
    assert (runtime.description, errors(outputs(parts), exact)) == ("float32", [0] * 4)


@x86
@pytest.mark.parametrize("use", [use_openvino, use_rounded])
def test_gradients_go_through_pytorch(parts, use):
    def gradient():
        parts.lm_head(
            parts.model.text_model(inputs_embeds=(embeds := noise(1, 3, 512).requires_grad_()))[0]
        ).sum().backward()
        return embeds.grad

    exact = gradient()
    use(parts)
    assert torch.equal(gradient(), exact)


@x86
@pytest.mark.parametrize(
    "name", ["self_attn.q_proj", "self_attn.v_proj", "self_attn.o_proj", "mlp.down_proj", "mlp.up_proj"]
)
@pytest.mark.parametrize("use", [use_openvino, use_rounded])
def test_8_bits_heed_a_styles_lora(parts, name, use):
    layer, plain = parts.model.text_model.layers[0].get_submodule(name), outputs(parts)
    down, up = noise(4, layer.in_features) / 8, noise(layer.out_features, 4) / 8
    layer.register_forward_hook(lambda _, inputs, result: result + inputs[0] @ down.T @ up.T)
    vars(layer)["low_rank"], exact = lambda: (down, up), outputs(parts)
    use(parts)
    assert max(errors(outputs(parts), exact)) < 0.05 < min(errors(plain, exact)[1:]) / 2


@x86
def test_a_graph_is_compiled_once_and_again_if_the_weights_or_its_file_change(parts, monkeypatch):
    built, graph = [], openvino_graphs.decoder_graph
    monkeypatch.setattr(openvino_graphs, "decoder_graph", lambda module: built.append(1) or graph(module))
    use_openvino(parts)
    first = outputs(copy.deepcopy(parts))
    assert (errors(outputs(copy.deepcopy(parts)), first), len(built)) == ([0] * 4, 1)
    for path in openvino_compiled.FOLDER.iterdir():
        start = path.read_bytes()[:1000]
        path.unlink()
        path.write_bytes(start)
    assert (errors(outputs(parts), first), len(built)) == ([0] * 4, 2)
    parts.model.text_model.layers[0].mlp.down_proj.weight.data *= 4
    assert errors(outputs(parts), first)[1] > 0.1


@x86
def test_a_graph_with_zeroed_bytes_is_compiled_again(parts):
    use_openvino(parts)
    first = outputs(copy.deepcopy(parts))
    for path in openvino_compiled.FOLDER.iterdir():
        content = bytearray(path.read_bytes())
        content[len(content) // 2 : len(content) // 2 + 20_000] = bytes(20_000)
        path.unlink()
        path.write_bytes(content)
    assert errors(outputs(parts), first) == [0] * 4


@x86
@torch.no_grad()
def test_a_model_with_one_other_number_gets_its_own_graph(parts):
    other, states = copy.deepcopy(parts), noise(1, 1, 512)
    other.lm_head.weight[7, 3] = 64
    exact = other.lm_head(states)
    for model in (parts, other):
        use_openvino(model)
        found = model.lm_head(states)
    assert errors([found], [exact])[0] < 0.1


@x86
def test_a_process_that_is_forked_after_compiling_does_not_hang(parts, request):
    def child():
        sys.exit(max(errors(outputs(copy.deepcopy(parts)), first)) > 0.04)

    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)  # PyTorch's own threads do not survive a fork either.
    use_openvino(parts)
    first = outputs(parts)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


@x86
def test_openvino_needs_no_room_on_disk(parts):
    exact = outputs(parts)
    openvino_compiled.FOLDER.touch()
    use_openvino(parts)
    assert all(0 < error < 0.04 for error in errors(outputs(parts), exact))


@pytest.mark.parametrize(("name", "broken"), [("openvino", lambda: None), ("_linear", lambda *_: 1 / 0)])
def test_pytorch_takes_over_if_openvino_is_missing_or_fails(parts, monkeypatch, name, broken):
    exact = outputs(parts)
    monkeypatch.setattr(openvino_graphs, name, broken)
    use_openvino(parts)
    assert errors(outputs(parts), exact) == [0] * 4


@x86
@pytest.mark.parametrize("good_runs", [0, 1])
def test_pytorch_takes_over_if_a_compiled_graph_fails(parts, monkeypatch, good_runs):
    exact, run, runs = outputs(parts), openvino_compiled.Compiled.__call__, []

    def fail(compiled, *arguments):
        runs.append(compiled)
        if len(runs) > good_runs:
            raise RuntimeError("could not create a primitive descriptor")
        return run(compiled, *arguments)

    monkeypatch.setattr(openvino_compiled.Compiled, "__call__", fail)
    use_openvino(parts)
    assert max(errors(outputs(parts), exact)) < 0.04
    assert (errors(outputs(parts), exact), len(runs)) == ([0] * 4, good_runs + 3)


def test_openvinos_telemetry_is_never_loaded(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('It was imported.')")
    program = "from hf_prompt_caption.runtime.openvino_graphs import openvino; print(openvino().__name__)"
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "openvino\n"), run.stderr


@x86
@pytest.mark.parametrize("dtype", ["auto", "float32"])
def test_a_pipeline_rounds_unless_told_not_to_and_training_is_exact(
    pristine_checkpoint, rows, photos, tmp_path, monkeypatch, dtype
):
    monkeypatch.setattr(kernels, "LEAST_WEIGHTS", 0)
    model = PromptCaptionModel.from_pretrained(pristine_checkpoint, dtype=dtype, device="cpu")
    before = copy.deepcopy(model.state_dict())
    assert pipeline("image-to-text", model=model)(photos[0])[0]["generated_text"]
    assert model.runtime.description.startswith("int8") == (dtype == "auto")
    arguments = PromptCaptionTrainingArguments(tmp_path, style="factual", use_cpu=True, feature_cache_dir=tmp_path)
    assert PromptCaptionTrainer(model, arguments, rows).model.runtime.description == "float32"
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
