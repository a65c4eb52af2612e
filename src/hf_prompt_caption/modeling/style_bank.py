"""ConCap's styles by name, each with its learned prompt and any LoRA."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from peft import PromptEmbedding
from torch import nn

from ..hub.checkpoint import EDITOR_FOLDER, NAMER_FOLDER, VOICER_FOLDER
from ..hub.style_files import adapter_config
from .backbones.base import Backbone
from .style import Adapter, Style, check_style_name
from .style_lora import StyleLora

# LoRAs that reword a sentence, under names that no style can have.
EDITOR = "<editor>"  # To a length, or to plain words. A user's voice starts as a copy of it.
NAMER = "<namer>"  # With the names, the place and the date that the user knows.
VOICER = "<voicer>"  # In a style that the user describes. The shipped voices share it.
REWORDER_FOLDERS = {EDITOR: EDITOR_FOLDER, NAMER: NAMER_FOLDER, VOICER: VOICER_FOLDER}


class StyleWeights(NamedTuple):
    prompt: torch.Tensor | None = None
    lora: StyleLora | None = None
    cue_vectors: torch.Tensor | None = None


class StyleBank(nn.Module):
    """`PeftModel` is not used to run the prompts: it puts them before left padding and takes one adapter per batch."""

    def __init__(self) -> None:
        super().__init__()
        # A list, because `ModuleDict` refuses names such as "train".
        self.prompts = nn.ModuleList()
        self.loras = nn.ModuleList()  # Each once, though several styles may have it.
        self.cue_vectors: dict[str, torch.Tensor] = {}  # Like the vocabulary's, they stay in float32 on the CPU.
        self._slots: dict[str, int] = {}
        self._loras: dict[str, StyleLora] = {}
        # A LoRA that styles share has one name, so that their equal prompts are seen to be equal.
        self._lora_names: dict[StyleLora, str] = {}
        self._styles: dict[str, Style] = {}

    @property
    def names(self) -> list[str]:
        return list(self._styles)

    @property
    def editor(self) -> StyleLora | None:
        return self.lora(EDITOR)

    def __getitem__(self, name: object) -> Style:
        if not isinstance(name, str) or name not in self._styles:
            valid = ", ".join(self._styles) or "none yet; add one with model.add_style"
            raise ValueError(f"Unknown style {name!r:.80}. This model's styles: {valid}.")
        adapter = Adapter(
            prompt=name if name in self._slots else None,
            lora=self._lora_names[self._loras[name]] if name in self._loras else None,
            cues=name if name in self.cue_vectors else None,
        )
        return replace(self._styles[name], adapter=adapter)

    def add(self, name: str, style: Style, weights: StyleWeights) -> None:
        check_style_name(name)
        for other in self._styles:
            if other.casefold() == name.casefold():
                raise ValueError(f"The model already has a style called {other!r}. Choose another name.")
        if weights.prompt is not None:
            # PEFT draws random vectors first, which must not move the caller's random state.
            with torch.random.fork_rng(devices=[]):
                module = PromptEmbedding(adapter_config(weights.prompt), word_embeddings=None)
            module.embedding.weight = nn.Parameter(weights.prompt.detach().float().clone())
            self._slots[name] = len(self.prompts)
            self.prompts.append(module)
        if weights.cue_vectors is not None:
            self.cue_vectors[name] = weights.cue_vectors
        self._styles[name] = replace(style, name=name)
        self.set_lora(name, weights.lora)

    def update(self, name: str, **changes: Any) -> None:
        """Change some of a style's fields."""
        self._styles[name] = replace(self[name], **changes)

    def remove(self, name: str) -> None:
        del self._styles[name]
        self.set_lora(name, None)
        self.cue_vectors.pop(name, None)
        if name in self._slots:
            del self.prompts[self._slots.pop(name)]
            self._slots = {other: slot for slot, other in enumerate(self._slots)}

    def prompt(self, name: str) -> nn.Parameter | None:
        """A style's vectors, (length, width), or None for a manual style."""
        if self[name].text is not None:
            return None
        weight: nn.Parameter = self.prompts[self._slots[name]].get_parameter("embedding.weight")
        return weight

    def lora(self, name: str | None) -> StyleLora | None:
        return None if name is None else self._loras.get(name)

    def set_lora(self, name: str, lora: StyleLora | None) -> None:
        if lora is None:
            self._loras.pop(name, None)
        else:
            self._loras[name] = lora
        self._lora_names = {self._loras[holder]: holder for holder in sorted(self._loras, reverse=True)}
        self.loras = nn.ModuleList(dict.fromkeys(self._loras.values()))

    def weights(self, name: str) -> StyleWeights:
        return StyleWeights(self.prompt(name), self.lora(name), self.cue_vectors.get(name))

    def pick(self, names: Sequence[str | None]) -> list[torch.Tensor | None]:
        """Each row's vectors, taken from one stack, since DDP needs every prompt in every step's graph."""
        weights: list[torch.Tensor] = list(self.prompts.parameters())
        stack = torch.cat(weights).split([len(weight) for weight in weights]) if weights else ()
        return [None if name is None else stack[self._slots[name]] for name in names]

    @contextmanager
    def training_only(self, names: Iterable[str]) -> Iterator[None]:
        """Freeze the other prompts for a while, so that not even weight decay touches them."""
        before = [(weight, weight.requires_grad) for weight in self.parameters()]
        self.requires_grad_(False)
        for name in self._slots.keys() & set(names):
            self.prompts[self._slots[name]].requires_grad_(True)
        try:
            yield
        finally:
            for weight, trainable in before:
                weight.requires_grad_(trainable)


@torch.no_grad()
def nearest_words(backbone: Backbone, prompt: torch.Tensor) -> list[str]:
    """By dot product with the decoder's input embeddings, as in the paper. Control tokens are passed over."""
    tokenizer = backbone.tokenizer
    scores = prompt.float() @ backbone.embed(torch.arange(len(tokenizer))).to(prompt.device).float().T
    scores[:, [*tokenizer.added_tokens_decoder]] = -torch.inf
    return list(tokenizer.batch_decode(scores.argmax(-1, keepdim=True)))
