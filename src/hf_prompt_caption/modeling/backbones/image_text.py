"""Any decoder-only image-text-to-text model, through its own processor, `forward` and `generate`."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from PIL import Image
from torch import nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForImageTextToText, LogitsProcessorList

from ...generation.decoder import DecoderInput
from ...hub.frozen import FrozenSource
from ...processing.chat_format import ChatFormat
from ...processing.tokens import word_start
from ...runtime.devices import weights_dtype
from .base import Backbone, captions_of, predicting_logits
from .encoder_outputs import joined_output, named_tensors

Tensors = dict[str, torch.Tensor]
_BLANK = Image.new("RGB", (64, 64), "white")
_QUESTIONS_KEPT = 1024
_LEAST_SIZE = 32
USUAL_IMAGE_SIZE = 896  # For a model that reads every pixel: at most about a thousand tokens.
# The inputs of this thread's innermost call. A logits processor may run the model on others during `generate`.
_RUNNING: ContextVar[object] = ContextVar("running", default=None)


def has_native_resolution(config: Any) -> bool:
    """Whether a picture's tokens grow with its pixels, as in Qwen-VL."""
    return hasattr(getattr(config, "vision_config", None), "spatial_merge_size")


def _per_token(inputs: Mapping[str, torch.Tensor]) -> Tensors:
    return {key: one for key, one in inputs.items() if key == "input_ids" or key.endswith("token_type_ids")}


def _accepted(function: Any, inputs: Mapping[str, torch.Tensor]) -> Tensors:
    return {key: inputs[key] for key in inspect.signature(function).parameters if key in inputs}


def _attention_layers(model: nn.Module, decoder: nn.Module) -> list[str]:
    layers = {layer for layer in decoder.modules() if isinstance(layer, nn.Linear)}
    return [name for name, layer in model.named_modules() if layer in layers and re.search("attn|attention", name)]


class ImageTextBackbone(Backbone):
    """The input is the style's vectors, then a user's turn of the image, the hard prompt and a manual style's text.

    A photo is processed before its entities are known. So its features hold the tokens up to its last placeholder,
    and the rest come from processing the question with a blank picture.
    """

    # The tests cover these. Any other type is tried out when a model is made on it.
    model_types: tuple[str, ...] = ("llava", "qwen2_5_vl", "qwen3_vl", "gemma3", "internvl")
    caption_types: Mapping[str, int] = {}  # The token types of a caption, where they are not 0.
    chat_format: ChatFormat

    def __init__(self, source: FrozenSource, config: Any, image_size: int | None, **placement: Any) -> None:
        super().__init__(source)
        if image_size is not None and image_size < _LEAST_SIZE:
            raise ValueError(f"image_size for {source.name} must be at least {_LEAST_SIZE}.")
        self.chat_format = ChatFormat(source.processor(), image_size)
        self.image_settings = {"own_processor": True, "size": image_size}
        self.model = source.model(AutoModelForImageTextToText, config=config, **placement)
        self.tokenizer = source.tokenizer()
        spaced, closing = self.chat_format.around_answer()
        self.caption_start = word_start(self.tokenizer) if spaced else ""
        own = self._generator.generation_config.eos_token_id
        ends = [one for one in (closing, *(own if isinstance(own, list) else [own])) if one is not None]
        self.end_token_id, *self.other_end_ids = dict.fromkeys(ends or [self.tokenizer.eos_token_id])
        self.pad_token_id = self.end_token_id if self.tokenizer.pad_token_id is None else self.tokenizer.pad_token_id
        self.lora_targets = "|".join(map(re.escape, _attention_layers(self.model, self._generator.get_decoder())))
        self._tails: dict[str, Tensors] = {}

    def __getstate__(self) -> dict[str, Any]:
        # Running leaves these behind. They would change `Dataset.map`'s fingerprint, and the hooks cannot be pickled.
        for module in self.model.modules():
            vars(module).pop("_output_capturing_hooks_installed", None)  # transformers installs them again if needed.
            hooks = vars(module)["_forward_hooks"]
            for key in [key for key, hook in hooks.items() if getattr(hook, "__name__", "") == "output_capturing_hook"]:
                del hooks[key]
            if hasattr(module, "rope_deltas"):
                module.rope_deltas = None
        return super().__getstate__() | {"_tails": {}}

    @property
    def _generator(self) -> Any:
        return self.model

    def _run(self, inputs: dict[str, Any], generate: bool) -> Any:
        return self.model.generate(**inputs) if generate else self.model(**inputs)

    def encode(self, pixel_values: Any, image_embeds: Any) -> list[Tensors]:
        if not all(isinstance(photo, Mapping) for photo in pixel_values):
            raise TypeError("This backbone takes `pixel_values` as the model's PromptCaptionProcessor returns them.")
        return [self._encode(self.on_device(photo)) for photo in pixel_values]

    def _encode(self, photo: Tensors) -> Tensors:
        inner = self.model.base_model if hasattr(self.model.base_model, "get_image_features") else self.model
        output = inner.get_image_features(**_accepted(inner.get_image_features, photo), return_dict=True)
        grids = _accepted(inner.get_rope_index, photo) if hasattr(inner, "get_rope_index") else {}
        end = self._placeholders(photo)[-1] + 1
        kept = grids | {key: one[:, :end] for key, one in _per_token(photo).items()}
        return {f"input.{key}": one for key, one in kept.items()} | named_tensors(output)

    def stand_in(self, sentence: str) -> Tensors:
        blank = self.chat_format(_BLANK)
        words = torch.tensor([self.tokenize(word_start(self.tokenizer) + sentence)], dtype=torch.long)
        start = self._placeholders(blank)[0]
        return {
            f"input.{key}": torch.cat([one[:, :start], words if key == "input_ids" else torch.zeros_like(words)], dim=1)
            for key, one in _per_token(blank).items()
        }

    def on_device(self, tensors: Mapping[str, torch.Tensor]) -> Tensors:
        dtype = weights_dtype(self.model)
        return {key: one.to(self.device, dtype if one.is_floating_point() else None) for key, one in tensors.items()}

    def _placeholders(self, inputs: Mapping[str, torch.Tensor]) -> list[int]:
        return (inputs["input_ids"][0] == self.model.config.image_token_id).nonzero()[:, 0].tolist()

    def _tail(self, question: str) -> Tensors:
        tail = self._tails.get(question)
        if tail is None:
            inputs = self.chat_format(_BLANK, question)
            start = self._placeholders(inputs)[-1] + 1
            tail = {key: one[0, start:] for key, one in _per_token(inputs).items()}
            if len(self._tails) >= _QUESTIONS_KEPT:
                self._tails.clear()
            self._tails[question] = tail
        return tail

    def _padding(self, key: str) -> int:
        return self.pad_token_id if key == "input_ids" else 0

    def _tokens(self, prompt: DecoderInput, caption: list[int]) -> Tensors:
        """One row's ids and token types. Padding tokens hold the places of the style's vectors."""
        places = 0 if prompt.vectors is None else len(prompt.vectors)
        row = {}
        for key, tail in self._tail(prompt.text).items():
            said = caption if key == "input_ids" else [self.caption_types.get(key, 0)] * len(caption)
            whole = torch.cat([prompt.image_features[f"input.{key}"][0].cpu(), tail, tail.new_tensor(said)])
            row[key] = pad(whole, (places, 0), value=self._padding(key))
        return row | {"attention_mask": torch.ones_like(row["input_ids"])}

    @contextmanager
    def _inputs(
        self, prompts: Sequence[DecoderInput], captions: Sequence[list[int]], side: str
    ) -> Iterator[dict[str, Any]]:
        """The model's arguments. While they are in use, the styles' vectors replace their places' embeddings.

        The model cannot be given `inputs_embeds`, since it finds its images and positions by the token ids.
        """
        rows = [self._tokens(*pair) for pair in zip(prompts, captions, strict=True)]
        inputs = {key: pad_sequence([row[key] for row in rows], True, self._padding(key), side) for key in rows[0]}
        photos = [self.on_device(prompt.image_features) for prompt in prompts]
        for key in {key.removeprefix("input.") for photo in photos for key in photo if key.startswith("input.")}:
            if key not in inputs:
                inputs[key] = torch.cat([photo[f"input.{key}"] for photo in photos if f"input.{key}" in photo])
        starts = inputs["attention_mask"].argmax(-1).tolist()
        length = inputs["input_ids"].shape[1]

        def insert_vectors(module: nn.Module, args: Any, embeds: torch.Tensor) -> torch.Tensor:
            if _RUNNING.get() is not inputs or embeds.ndim != 3 or embeds.shape[1] < length:
                return embeds
            embeds = embeds.clone()
            copies = len(embeds) // len(prompts)  # Beams or samples.
            for row, (start, prompt) in enumerate(zip(starts, prompts, strict=True)):
                if (vectors := prompt.vectors) is not None:
                    embeds[row * copies : (row + 1) * copies, start : start + len(vectors)] = vectors.to(embeds)
            return embeds

        output = joined_output(photos)
        images = {} if output is None else {"mm_encoder_outputs": {"image": output}}
        outer = _RUNNING.set(inputs)
        try:
            with self.model.get_input_embeddings().register_forward_hook(insert_vectors):
                yield self.on_device(inputs) | images
        finally:
            _RUNNING.reset(outer)

    def caption_logits(self, prompts: Sequence[DecoderInput], labels: torch.Tensor) -> torch.Tensor:
        rows, captions = captions_of(prompts, labels)
        with self._inputs(rows, [caption[:-1] for caption in captions], "right") as inputs:
            inputs["use_cache"] = False
            return predicting_logits(
                lambda kept: self._run(inputs | kept, False), self._generator, inputs["attention_mask"], captions
            )

    def generate(self, prompts: Sequence[DecoderInput], **settings: Any) -> torch.Tensor:
        if settings.get("prefill_chunk_size"):
            raise ValueError("prefill_chunk_size is not supported on this backbone.")
        with self._inputs(prompts, [prompt.opening for prompt in prompts], "left") as inputs:
            start = inputs["input_ids"].shape[1]
            self.check_length(start, settings["max_new_tokens"])
            if ours := settings.get("logits_processor"):  # They expect the caption's tokens alone.
                settings["logits_processor"] = LogitsProcessorList([lambda ids, scores: ours(ids[:, start:], scores)])
            tokens: torch.Tensor = self._run(inputs | self.generation_settings(settings), True)
        return tokens[:, start:]


class PaliGemmaBackbone(ImageTextBackbone):
    """Tokens of type 0 all see each other, so a caption of that type would be shown its own next word."""

    model_types = ("paligemma",)
    caption_types = {"token_type_ids": 1}  # noqa: RUF012


class Blip2Backbone(ImageTextBackbone):
    """BLIP-2's `generate` takes only pixels. It hands its language model what is handed to it here."""

    model_types = ("blip-2",)

    def __init__(self, source: FrozenSource, config: Any, image_size: int | None, **placement: Any) -> None:
        super().__init__(source, config, image_size, **placement)
        self.caption_start = word_start(self.tokenizer)
        self.max_positions = config.text_config.max_position_embeddings

    @property
    def _generator(self) -> Any:
        return self.model.language_model

    def _run(self, inputs: dict[str, Any], generate: bool) -> Any:
        ids = inputs.pop("input_ids")
        embeds = self.embed(ids)
        if images := inputs.pop("mm_encoder_outputs", None):
            places = (ids == self.model.config.image_token_id)[..., None]
            embeds = embeds.masked_scatter(places, images["image"].pooler_output.to(embeds))
        if generate:
            return self._generator.generate(input_ids=ids, inputs_embeds=embeds, **inputs)
        return self._generator(inputs_embeds=embeds, **inputs)
