"""Running the large parts of SmolVLM, SigLIP and BLIP in OpenVINO with 8-bit weights, where that is installed.

Each takes over a module's `forward`, and leaves to PyTorch whatever its graph cannot do.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import nn
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer
from transformers.modeling_outputs import BaseModelOutput, BaseModelOutputWithPast

from ..notices import notify
from . import openvino_graphs as graphs
from .kernels import HAS_ONEDNN, LEAST_WEIGHTS, halve_weights
from .memory import release_file, release_memory
from .openvino_compiled import Compiled, is_usable
from .takeover import ENCODERS, Takeover, give_back, is_plain, taken_over
from .weights import checksum, digest

_ACTIVATIONS = dict.fromkeys(ENCODERS, "gelu_pytorch_tanh") | {"BlipEncoder": "gelu", "LlamaModel": "silu"}
_LINEAR = ("_proj", ".qkv", ".projection", ".fc1", ".fc2")


class _Part(Takeover):
    group = 160  # With VNNI, each run of this many inputs is rounded to 8 bits over its own range.

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self._lock = threading.Lock()
        self._made_for: object = None
        self._compiled: Compiled | None = None
        self.fixed_digest: str | None = None  # Of weights that cannot change, which then need not stay in memory.

    def __call__(self, *args: Any, **given: Any) -> Any:
        if not is_usable():
            return self.original(*args, **given)
        with self._lock:
            try:
                if (outputs := self._forward(*args, **given)) is not None:
                    return outputs
            except Exception as error:  # Its errors are of many kinds, and none need cost a caption.
                self._compiled = None
                notify(f"OpenVINO cannot run {type(self.module).__name__}, so PyTorch does: {error}")
        return self.original(*args, **given)

    def _forward(self, *args: Any, **given: Any) -> Any:
        """None leaves the call to PyTorch."""
        raise NotImplementedError

    def _ready(self, states: Any, graph: Callable[..., Any], *sizes: int) -> bool:
        """Whether the graph, compiled again if the weights have changed, can take these states."""
        if not is_plain(states):
            return False
        threads = torch.get_num_threads()
        needs = (sizes, threads, self.fixed_digest or digest(self.module.parameters(), ""))
        if needs != self._made_for:
            self._made_for = needs
            self._compiled = None
            settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
            settings |= {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": self.group}
            name = f"{needs} {checksum(self.module.parameters())} {vars(self.module).get('config')}"
            if isinstance(self.module, nn.Linear) or _is_suited(self.module):
                self._compiled = Compiled(name, partial(graph, self.module, *sizes), settings)
            if self.fixed_digest:
                release_file(next(self.module.parameters()))
        return self._compiled is not None

    def _run(self, inputs: Sequence[torch.Tensor], *shapes: Sequence[int]) -> list[torch.Tensor]:
        assert self._compiled is not None
        return self._compiled(inputs, *shapes)


class _Encoder(_Part):
    group = 256

    def _forward(self, inputs_embeds: torch.Tensor, attention_mask: Any = None, **options: Any) -> Any:
        plain = attention_mask is None and not any(options.values())
        if not plain or not self._ready(inputs_embeds, graphs.encoder_graph, inputs_embeds.shape[1]):
            return None
        return BaseModelOutput(torch.cat([self._run([row], row.shape)[0] for row in inputs_embeds.split(1)]))


class _Output(_Part):
    def _forward(self, input: torch.Tensor) -> Any:
        if not input.numel() or not self._ready(input, graphs.output_graph):
            return None
        rows = input.reshape(1, -1, input.shape[-1])
        return self._run([rows], (*rows.shape[:2], self.module.out_features))[0].view(*input.shape[:-1], -1)


class _Decoder(_Part):
    """A linear layer may have `low_rank()`, which gives any two matrices whose product is now added to its weights."""

    def _forward(
        self,
        *args: Any,
        inputs_embeds: Any = None,
        attention_mask: Any = None,
        position_ids: Any = None,
        cache: Any = None,
        use_cache: bool | None = None,
        return_dict: bool = True,
        **options: Any,
    ) -> Any:
        model, config = self.module, self.module.config
        if cache is None and (config.use_cache if use_cache is None else use_cache):
            cache = DynamicCache(config=config)
        layers = [] if cache is None else cache.layers
        plain = not args and return_dict and all(one is None or one is False for one in options.values())
        if not plain or (cache is not None and [*map(type, layers)] != [DynamicLayer] * len(model.layers)):
            return None
        seen = 0 if cache is None else cache.get_seq_length()
        # The weights are looked at once for a search, and not for each token.
        is_under_way = seen and self._compiled is not None and is_plain(inputs_embeds)
        if not is_under_way and not self._ready(inputs_embeds, graphs.decoder_graph):
            return None
        if (updates := self._updates()) is None:
            return None
        rows, length, _ = inputs_embeds.shape
        heads = config.num_key_value_heads
        places = torch.arange(seen, seen + length)[None] if position_ids is None else position_ids
        rotary = [one[:, None].expand(rows, -1, -1, -1) for one in model.rotary_emb(inputs_embeds, places)]
        mask = _additive(attention_mask, seen, length).expand(rows, -1, -1, -1)
        mask = mask.repeat(1, 1, config.num_attention_heads // heads, 1)
        size = rotary[0].shape[-1]
        count = 2 * len(model.layers)  # Of keys and values.
        past = [one for layer in layers for one in (layer.keys, layer.values)] if seen else []
        inputs = [inputs_embeds, mask, *rotary, *(past or [torch.empty(rows, heads, 0, size)] * count), *updates]
        states, *new = self._run(inputs, inputs_embeds.shape, *[(rows, heads, length, size)] * count)
        del inputs, past  # So that each layer's old keys and values are freed as it gets new ones.
        for layer in range(len(layers)):
            cache.update(new[2 * layer], new[2 * layer + 1], layer)
        return BaseModelOutputWithPast(last_hidden_state=states, cache=cache)

    def _updates(self) -> list[torch.Tensor] | None:
        """None if a layer has one that the graph has no input for."""
        updates: list[torch.Tensor] = []
        for block in self.module.layers:
            own, mlp = block.self_attn, block.mlp
            if any(map(_low_rank, (own.k_proj, mlp.gate_proj, mlp.up_proj))):
                return None
            for layer in (own.q_proj, own.v_proj, own.o_proj, mlp.down_proj):
                updates += _low_rank(layer) or (torch.zeros(1, layer.in_features), torch.zeros(layer.out_features, 1))
        return updates


def _low_rank(layer: nn.Module) -> Any:
    return vars(layer).get("low_rank", lambda: None)()


def _additive(mask: torch.Tensor | None, seen: int, length: int) -> torch.Tensor:
    """From any of the masks that the decoder takes: (rows or 1, 1, queries, keys)."""
    if mask is None or mask.ndim == 2:
        causal = torch.ones(1, 1, length, seen + length, dtype=torch.bool).tril(seen)
        mask = causal if mask is None else causal & mask.bool()[:, None, None]
    # Finite, so that padding, which sees nothing, gives numbers too.
    return (torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask).clamp(min=-1e30)


def _is_suited(module: Any) -> bool:
    kind = type(module).__name__
    if kind not in _ACTIVATIONS or module.config.hidden_act != _ACTIVATIONS[kind]:
        return False
    layers = [one for name, one in module.named_modules() if name.endswith(_LINEAR)]
    return all(isinstance(one, nn.Linear) and one.weight.numel() >= LEAST_WEIGHTS for one in layers)


def _parts(model: Any) -> Iterator[_Part]:
    for name, module in model.named_modules():
        if "vision_model" in name and _is_suited(module):
            yield _Encoder(module)
        elif name == "model.text_model" and _is_suited(module):
            yield _Decoder(module)
            if isinstance(model.lm_head, nn.Linear):
                yield _Output(model.lm_head)


def use_openvino(model: nn.Module, fixed: bool = False) -> list[nn.Module]:
    """The modules that it takes. `fixed` promises that their weights will not change."""
    parts = [part for part in _parts(model) if "forward" not in vars(part.module)] if HAS_ONEDNN else []
    if not parts or graphs.openvino() is None:
        return []
    for part in parts:
        part.module.forward = part
        halve_weights(part.module)
        if fixed:
            part.fixed_digest = digest(part.module.parameters(), "")
            release_file(next(part.module.parameters()))
        release_memory()
    return [part.module for part in parts]


def is_in_openvino(model: nn.Module) -> bool:
    return bool(taken_over(model, _Part))


def leave_openvino(model: nn.Module) -> None:
    give_back(model, _Part)
