"""Running the frozen models' linear layers through oneDNN, PyTorch's other x86 kernel library.

PyTorch's default for float32 is MKL, which on an AMD processor with AVX-512 reaches under half of oneDNN's rate.
"""

from collections.abc import Callable

import torch
from torch import nn
from transformers import Conv1D

_CAPABILITIES = torch.cpu.get_capabilities()
_IS_BUILT_IN = torch.backends.mkldnn.is_available()
HAS_ONEDNN = _IS_BUILT_IN and bool(_CAPABILITIES.get("avx2"))
# On any other ARM processor, oneDNN multiplies whole numbers with a kernel that is only meant as a reference.
HAS_INT8 = HAS_ONEDNN or (_IS_BUILT_IN and bool(_CAPABILITIES.get("sve") and _CAPABILITIES.get("i8mm")))
# With ATEN_CPU_CAPABILITY=avx2, a processor's AVX-512 does not count.
_USES_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
HAS_VNNI = bool(_CAPABILITIES.get("avx_vnni") or (_CAPABILITIES.get("avx512_vnni") and _USES_AVX512))
HAS_BFLOAT16 = _USES_AVX512 and bool(_CAPABILITIES.get("avx512_bf16"))
LEAST_WEIGHTS = 2**16  # A smaller layer is done before oneDNN has chosen its kernel.


def _applies(inputs: torch.Tensor, weight: torch.Tensor) -> bool:
    plain = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling())
    suited = inputs.is_cpu and inputs.dtype == weight.dtype == torch.float32 and inputs.numel() > 0
    return plain and suited and bool(torch.backends.mkldnn.enabled)


def onednn_linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")
    return outputs


class _Linear(nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if (input.dtype, self.weight.dtype) == (torch.float32, torch.bfloat16) and vars(self).get("is_halved"):
            self.weight.data = self.weight.data.float()
        if _applies(input, self.weight):
            return onednn_linear(input, self.weight, self.bias)
        # Given a slice, such as each row's last position, PyTorch would copy the weight once for each row.
        return super().forward(input.contiguous())


class _Conv1D(Conv1D):
    """GPT-2's linear layer, whose weight is (inputs, outputs)."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return onednn_linear(x, self.weight.T, self.bias) if _applies(x, self.weight) else super().forward(x)


def multiplies(layer: Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]) -> bool:
    """Whether `layer(inputs, weight, bias)` works. PyTorch's oneDNN operators are private, and so may change."""
    inputs, weight, bias = (torch.arange(float(n), device="cpu") for n in (8, 12, 3))
    inputs, weight = inputs.view(2, 4), weight.view(3, 4)
    try:
        return torch.allclose(layer(inputs, weight, bias), inputs @ weight.T + bias, rtol=0.05)
    except (AttributeError, RuntimeError, TypeError):
        return False


def use_onednn(model: nn.Module) -> None:
    if not HAS_ONEDNN or not multiplies(onednn_linear):
        return
    for layer in model.modules():
        if not isinstance(layer, nn.Linear | Conv1D) or layer.weight.numel() < LEAST_WEIGHTS:
            continue
        if type(layer) is nn.Linear:
            layer.__class__ = _Linear
        elif type(layer) is Conv1D:
            layer.__class__ = _Conv1D
            layer.weight.data = layer.weight.data.T.contiguous().T  # The same values, in the order oneDNN reads.


def _fits_bfloat16(weight: torch.Tensor) -> bool:
    """Most that do not are told by their first row."""
    return all(torch.equal(part.bfloat16().float(), part) for part in (weight[0], weight))


def halve_weights(model: nn.Module) -> None:
    """Halve the memory of linear layers that run in 8 bits, where that loses nothing. A call undoes it."""
    for layer in model.modules():
        if type(layer) is not _Linear or layer.weight.dtype != torch.float32 or layer.weight.requires_grad:
            continue
        if _fits_bfloat16(layer.weight):
            layer.weight.data = layer.weight.data.bfloat16()
            vars(layer)["is_halved"] = True


def widen_all_but_halved(model: nn.Module) -> None:
    """Leave a model that was loaded in bfloat16 as `halve_weights` would its float32 twin, with no copy of a layer."""
    use_onednn(model)
    tables = {layer.weight for layer in model.modules() if isinstance(layer, nn.Embedding)}
    halved = {layer.weight: layer for layer in model.modules() if type(layer) is _Linear and layer.weight not in tables}
    for weight in (*model.parameters(), *model.buffers()):
        if weight in halved:
            vars(halved[weight])["is_halved"] = True
        elif weight.dtype == torch.bfloat16:
            weight.data = weight.data.float()
    for config in {id(part.config): part.config for part in model.modules() if hasattr(part, "config")}.values():
        config.dtype = torch.float32


def restore_weights(model: nn.Module, dtype: torch.dtype) -> None:
    for layer in model.modules():
        if vars(layer).pop("is_halved", False):
            layer.weight.data = layer.weight.data.to(dtype)
