"""ConCap's styles: a learned prompt or a text each, with the decoding that suits it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from peft import PromptEmbedding
from torch import nn

from ..generation.decoding import Decoding
from ..hub.style_files import adapter_config
from .backbones.base import Backbone
from .cues import Cues, check_cues, embed_cues
from .retriever import require_retriever
from .style_lora import StyleLora, hook_layers

# A name is also a folder's name, on any system.
_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)\w[\w+-]{0,63}", re.IGNORECASE)


def check_style_name(name: object) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r:.80} cannot name a style. Use up to 64 letters, digits, '_', '-' and '+', "
            "and none of Windows' device names, such as 'aux'."
        )


@dataclass
class Style:
    """What `style.json` holds."""

    text: str | None = None  # A manual style's words, which may be none; None for a learned style.
    description: str = ""
    decoding: Decoding = field(default_factory=Decoding)
    training: list[dict[str, Any]] = field(default_factory=list)  # Each run's data, terms and settings, in order.
    fingerprint: dict[str, Any] | None = None  # What the prompt was learned on.
    cues: dict[str, str] = field(default_factory=dict)  # What can be seen, and the style's remark on it.
    brief_remarks: dict[str, str] = field(default_factory=dict)  # By cue, for a short caption.
    cue_encoder: str | None = None  # Names the weights that embedded them.
    calibration: dict[str, float] = field(default_factory=dict)  # The weights that give its `confidence`.


class StyleWeights(NamedTuple):
    prompt: torch.Tensor | None = None
    lora: StyleLora | None = None
    cue_vectors: torch.Tensor | None = None


class StyleBank(nn.Module):
    """The styles by name.

    `PeftModel` is not used to run the prompts: it puts them before left padding and takes one adapter per batch.
    """

    def __init__(self) -> None:
        super().__init__()
        # A list, because `ModuleDict` refuses names such as "train".
        self.prompts = nn.ModuleList()
        self.loras = nn.ModuleList()  # Each once, though several styles may have it.
        self.cue_vectors: dict[str, torch.Tensor] = {}  # Like the vocabulary's, they stay in float32 on the CPU.
        self._editor: list[StyleLora] = []  # In a list, so that it stays out of users' state dicts and optimizers.
        self._slots: dict[str, int] = {}
        self._loras: dict[str, StyleLora] = {}
        self._styles: dict[str, Style] = {}

    @property
    def names(self) -> list[str]:
        return list(self._styles)

    @property
    def editor(self) -> StyleLora | None:
        return next(iter(self._editor), None)

    def set_editor(self, editor: StyleLora | None) -> None:
        self._editor = [] if editor is None else [editor]

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        for editor in self._editor:
            editor._apply(fn)
        return super()._apply(fn, recurse)

    def __getitem__(self, name: object) -> Style:
        if name is None:
            return Style(text="")
        if not isinstance(name, str) or name not in self._styles:
            valid = ", ".join(self._styles) or "none yet; add one with model.add_style"
            raise ValueError(f"Unknown style {name!r:.80}. This model's styles: {valid}.")
        return self._styles[name]

    def add(self, name: str, style: Style, prompt: torch.Tensor | None) -> None:
        check_style_name(name)
        for other in self._styles:
            if other.casefold() == name.casefold():
                raise ValueError(f"The model already has a style called {other!r}. Choose another name.")
        if prompt is not None:
            # PEFT draws random vectors first, which must not move the caller's random state.
            with torch.random.fork_rng(devices=[]):
                module = PromptEmbedding(adapter_config(prompt), word_embeddings=None)
            module.embedding.weight = nn.Parameter(prompt.detach().float().clone())
            self._slots[name] = len(self.prompts)
            self.prompts.append(module)
        self._styles[name] = style

    def remove(self, name: str) -> None:
        del self._styles[name]
        self.set_lora(name, None)
        self.cue_vectors.pop(name, None)
        if (slot := self._slots.pop(name, None)) is not None:
            del self.prompts[slot]
            self._slots = {other: own - (own > slot) for other, own in self._slots.items()}

    def prompt(self, name: str) -> nn.Parameter | None:
        """A style's vectors, (length, width), or None for a manual style."""
        if self[name].text is not None:
            return None
        weight: nn.Parameter = self.prompts[self._slots[name]].get_parameter("embedding.weight")
        return weight

    def lora(self, name: Any) -> StyleLora | None:
        return self._loras.get(name)

    def set_lora(self, name: str, lora: StyleLora | None) -> None:
        self._loras = {style: own for style, own in (self._loras | {name: lora}).items() if own is not None}
        self.loras = nn.ModuleList(dict.fromkeys(self._loras.values()))

    def pick(self, names: Sequence[Any]) -> list[torch.Tensor | None]:
        """Each row's vectors, taken from one stack, since DDP needs every prompt in every step's graph."""
        weights: list[torch.Tensor] = list(self.prompts.parameters())
        stack = torch.cat(weights).split([len(weight) for weight in weights]) if weights else ()
        return [None if self[name].text is not None else stack[self._slots[name]] for name in names]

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


def fingerprint(config: Any) -> dict[str, Any]:
    """What a prompt is learned on."""
    frozen = {"backbone": config.backbone, "revision": config.backbone_revision, "image_size": config.image_size}
    return frozen | ({"shared_weights": config.shared_weights_id} if config.shared_weights_id else {})


def _was_learned_on(model: Any, style: Style) -> bool:
    """Where either side has no commit on record, the backbone's name must do."""
    ours, theirs = fingerprint(model.config), dict(style.fingerprint or {})
    revision, stored = ours.pop("revision"), theirs.pop("revision", None)
    return ours == theirs and (revision is None or stored in (None, revision, model.backbone.source.asked))


def attach_style(model: Any, name: str, style: Style, weights: StyleWeights) -> None:
    prompt, lora, cue_vectors = weights
    if prompt is not None:
        if not _was_learned_on(model, style) or prompt.shape[1] != model.backbone.width:
            raise ValueError(
                f"The style {name!r} was learned on {style.fingerprint} with vectors of width {prompt.shape[1]}, "
                f"but this model is {fingerprint(model.config)} with width {model.backbone.width}. "
                "Load it with the backbone it was made for (`backbone_path` names a local copy), or train it again."
            )
        if (learned_on := style.fingerprint or {}).get("revision") and model.config.backbone_revision:
            learned_on["revision"] = model.config.backbone_revision  # A tag becomes its commit, as in the config.
        prompt = prompt.to(model.backbone.device)
    if lora is not None:
        hook_layers(model.backbone, lora.to(model.backbone.device))
    model.style_bank.add(name, style, prompt)
    model.style_bank.set_lora(name, lora)
    if cue_vectors is not None:
        model.style_bank.cue_vectors[name] = cue_vectors
        if model.retriever is not None and style.cue_encoder != model.retriever.name:
            set_cues(model, name, style.cues)
    model.config.styles = tuple(model.style_bank.names)
    model.config.default_style = model.config.default_style or name


def set_cues(model: Any, name: str, cues: Cues) -> None:
    style, checked = model.style_bank[name], check_cues(cues)
    # A brief remark goes with the remark that it was made from.
    kept = {seen: brief for seen, brief in style.brief_remarks.items() if checked.get(seen) == style.cues.get(seen)}
    if checked:
        retriever = require_retriever(model)
        model.style_bank.cue_vectors[name] = embed_cues(retriever.embed_texts, checked)
        style.cues, style.cue_encoder = checked, retriever.name
    else:
        model.style_bank.cue_vectors.pop(name, None)
        style.cues, style.cue_encoder = {}, None
    style.brief_remarks = kept


def detach_style(model: Any, name: str) -> None:
    model.style_bank.remove(name)
    model.config.styles = tuple(model.style_bank.names)
    if model.config.default_style == name:
        model.config.default_style = None


@torch.no_grad()
def nearest_words(backbone: Backbone, prompt: torch.Tensor) -> list[str]:
    """By dot product with the decoder's input embeddings, as in the paper. Control tokens are passed over."""
    tokenizer = backbone.tokenizer
    scores = prompt.float() @ backbone.embed(torch.arange(len(tokenizer))).to(prompt.device).float().T
    scores[:, [*tokenizer.added_tokens_decoder]] = -torch.inf
    return list(tokenizer.batch_decode(scores.argmax(-1, keepdim=True)))
