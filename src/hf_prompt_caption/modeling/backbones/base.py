"""The interface that every backbone family implements."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, Protocol, TypeVar

import torch
from torch import nn

from ...generation.decoder import DecoderInput, SharingDecoder
from ...hub.frozen import FrozenSource
from ...processing.chat_format import ChatFormat
from ...processing.tokens import TokenIndex
from ...runtime.weights import set_weights

# transformers' defaults. A checkpoint's own may amount to greedy search, as Qwen2.5-VL's do, and give equal samples.
_SAMPLING = {"temperature": 1.0, "top_k": 50, "top_p": 1.0}
_Prompt = TypeVar("_Prompt")


class ModelSettings(Protocol):
    """What a backbone uses of a `PromptCaptionConfig`."""

    backbone: str
    projector: dict[str, Any] | None


class Backbone(nn.Module, ABC):
    """An image encoder and a decoder. It owns its preprocessing, prompt format, positions and logits.

    `encode` holds the frozen work alone, so its output can be cached. Anything trainable, such as a projector, runs
    in `caption_logits` and `generate`.
    """

    needs_photos: ClassVar[bool] = False  # Whether it cannot learn from sentences alone.
    reads_vectors: ClassVar[bool] = False  # Whether it sees through the dual encoder, to which a sentence is a photo.
    unlearned_marks: ClassVar[str] = ""  # Punctuation that it never writes, and that no style can teach it.
    instructions: ClassVar[Literal["any", "english", "none"]] = "any"  # Those that it can follow.
    quick_image_size: ClassVar[int | None] = None  # A smaller size at which it still sees nearly as well.
    no_entities: ClassVar[tuple[str, ...]] = ()  # What fills the entity template when nothing is retrieved.

    model: Any  # The transformers model that decodes.
    lora_targets: str  # A regular expression for the decoder's layers that a LoRA adapts.
    style_lora_targets: str | None = None  # The same for a style's own LoRA, if they differ.
    tokenizer: Any
    image_settings: dict[str, Any] | None  # For the processor; None if only the dual encoder sees the pixels.
    caption_start: str  # What a caption is tokenised after, such as a space.
    end_token_id: int
    other_end_ids: Sequence[int] = ()  # They end a caption too, but are never taught.
    pad_token_id: int
    max_positions: int | None = None
    as_loaded: Mapping[str, torch.Tensor] | None = None  # Samples of a fine-tuned checkpoint's weights.
    chat_format: ChatFormat | None = None  # If the photos go through its own processor.

    def __init__(self, source: FrozenSource) -> None:
        super().__init__()
        self.source = source

    def __getstate__(self) -> dict[str, Any]:
        # Without what is worked out on first use, so that `Dataset.map` finds its cache again.
        return {key: value for key, value in super().__getstate__().items() if key != "token_index"}

    def connect(self, config: ModelSettings, vector_width: int | None) -> None:
        """Add any parts that depend on the dual encoder, and write their settings into the model's `config`."""
        if config.projector is not None:
            raise ValueError(f"{config.backbone} sees images itself. A projector is for a plain language model.")

    def scale_image_attention(self, factor: float) -> None:
        raise ValueError(f"image_attention_scale is for BLIP, and not for {self.source.name}.")

    @abstractmethod
    def encode(self, pixel_values: Any, image_embeds: Any) -> Any:
        """Frozen features with an entry for each image, from its own pixels or the dual encoder's vectors."""

    @abstractmethod
    def caption_logits(self, prompts: Sequence[DecoderInput], labels: torch.Tensor) -> torch.Tensor:
        """For `labels` (rows, captions, tokens), the logits that predict each label that is not -100, in order."""

    @abstractmethod
    def generate(self, prompts: Sequence[DecoderInput], **settings: Any) -> torch.Tensor: ...

    @property
    def sharing(self) -> SharingDecoder | None:
        """Itself, if its beams and a photo's captions can share one pass over their prefix."""
        return None

    def generation_settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        tokenizer = {"tokenizer": self.tokenizer} if settings.get("stop_strings") else {}
        ends = {"eos_token_id": self.end_token_ids, "pad_token_id": self.pad_token_id}
        return {**ends, **(_SAMPLING if settings.get("do_sample") else {}), **settings, **tokenizer}

    def check_length(self, prompt: int, to_come: int) -> None:
        if self.max_positions and prompt + to_come > self.max_positions:
            raise ValueError(
                f"The prompts take {prompt} tokens and the caption up to {to_come}, but this backbone reads at most "
                f"{self.max_positions}. Shorten the prompts, or lower max_new_tokens."
            )

    def stand_in(self, sentence: Any) -> Any:
        """The features that take a photo's place, from a sentence's words or, if it `reads_vectors`, its vector."""
        raise ValueError("This backbone cannot read words in a photo's place.")

    def fit(self, sentences: torch.Tensor, images: torch.Tensor | None) -> None:
        """If it `reads_vectors`, measure those of the training sentences and of some photos."""

    def added_weights(self) -> list[nn.Parameter]:
        """What it adds to the pretrained model, and so must be trained before it can caption."""
        return []

    def encoding_state(self) -> tuple[Mapping[str, torch.Tensor], str]:
        """The tensors and settings, beside the pretrained weights, on which `encode` depends."""
        return {}, ""

    def stored_tensors(self) -> dict[str, torch.Tensor]:
        """What a thin checkpoint holds of the backbone."""
        return {name: weight.detach().float().cpu() for name, weight in self._trained_weights().items()}

    def load_tensors(self, stored: Mapping[str, torch.Tensor]) -> None:
        set_weights(self._trained_weights(), stored)

    def _trained_weights(self) -> dict[str, nn.Parameter]:
        return {
            name.removeprefix("model."): weight
            for name, weight in self.named_parameters()
            if ".lora_" in name or not name.startswith("model.")
        }

    @property
    def device(self) -> torch.device:
        return torch.device("cpu" if self.model.device.type == "meta" else self.model.device)

    @property
    def end_token_ids(self) -> list[int]:
        return [self.end_token_id, *self.other_end_ids]

    @property
    def width(self) -> int:
        return int(self.model.get_input_embeddings().embedding_dim)

    @cached_property
    def token_index(self) -> TokenIndex:
        return TokenIndex(self.tokenizer)

    def tokenize(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def embed(self, token_ids: Sequence[int] | torch.Tensor) -> torch.Tensor:
        ids = torch.as_tensor(token_ids, dtype=torch.long, device=self.device)
        embeds: torch.Tensor = self.model.get_input_embeddings()(ids)
        return embeds.to(self.device)


def captions_of(prompts: Sequence[_Prompt], labels: torch.Tensor) -> tuple[list[_Prompt], list[list[int]]]:
    """A row for each caption. A prompt with none keeps an empty one, so that every process has a loss to give."""
    rows: list[_Prompt] = []
    captions: list[list[int]] = []
    for prompt, padded in zip(prompts, labels.tolist(), strict=True):
        unpadded = [[token for token in caption if token >= 0] for caption in padded]
        own = [caption for caption in unpadded if caption] or [[]]
        rows += [prompt] * len(own)
        captions += own
    return rows, captions


def predicting_logits(
    run: Callable[[dict[str, Any]], Any], model: Any, mask: torch.Tensor, captions: Sequence[list[int]]
) -> torch.Tensor:
    """The logits for each caption's tokens, from a pass over rows that end with all but their caption's last token."""
    ends = mask.sum(-1).tolist()
    pairs = [(row, end - back) for row, end in enumerate(ends) for back in range(len(captions[row]), 0, -1)]
    # Logits for the visual tokens too would take gigabytes.
    if "logits_to_keep" in inspect.signature(model.forward).parameters:
        # As a list: a model that is spread over GPUs would move a tensor to the first, away from its last layer.
        kept = sorted({place for _, place in pairs}) or [0]
        logits: torch.Tensor = run({"logits_to_keep": kept}).logits
    else:
        kept = list(range(mask.shape[1]))
        logits = run({}).logits
    columns = {place: column for column, place in enumerate(kept)}
    return logits[[row for row, _ in pairs], [columns[place] for _, place in pairs]]
