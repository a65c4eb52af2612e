"""The `image-to-text` task for checkpoints that are not ours, as transformers 4 had it."""

import os
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
import transformers
from transformers import (
    AutoImageProcessor,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
    BatchFeature,
    Pipeline,
)

from .captioning.options import REQUEST_KEYWORDS
from .checks import check_text
from .hub.frozen import FrozenSource
from .processing.chat_format import ChatFormat
from .processing.images import is_single_image, iterate, load_image

_ANSWER_ONLY = ("idefics3", "smolvlm")
_QUESTION = "Describe this image in one sentence."
_MAX_NEW_TOKENS = 256  # As in transformers 4.
_HUB_OPTIONS: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()  # Not on the model, which may be saved.


def load_plain_model(name: str, architectures: Sequence[str], **kwargs: Any) -> Any:
    """Load it as `pipeline` would, and keep the revision and the token, which `pipeline` does not hand to us."""
    kinds = [getattr(transformers, one) for one in architectures if hasattr(transformers, one)]
    kind = kinds[0] if kinds else AutoModelForImageTextToText
    kwargs.pop("code_revision", None)
    model = kind.from_pretrained(name, **kwargs)
    _HUB_OPTIONS[model] = {key: kwargs[key] for key in ("revision", "token", "cache_dir") if key in kwargs}
    return model


class PlainCaptionPipeline(Pipeline):
    """Captions with the checkpoint's own `generate`. One image gives `[{"generated_text": ...}]`."""

    model: Any

    def __init__(self, model: Any, **kwargs: Any) -> None:
        if not hasattr(model, "generate") or not (model.config.is_encoder_decoder or "image" in model.input_modalities):
            raise ValueError(f"image-to-text needs a captioning model, but this is a {type(model).__name__}.")
        hub = {"local_files_only": kwargs.pop("local_files_only", False)} | _HUB_OPTIONS.get(model, {})

        def part(loader: Any, given: Any) -> Any:
            if given is not None and not isinstance(given, str | os.PathLike):
                return given
            if given:  # The revision is the model's, and not this repo's.
                return loader.from_pretrained(given, **hub | {"revision": None})
            if not model.name_or_path:
                raise ValueError("The model was not loaded by name, so pass its tokenizer= and image_processor= too.")
            return loader.from_pretrained(model.name_or_path, **hub)

        processor = kwargs.pop("processor", None)
        is_blip2 = model.config.model_type == "blip-2"
        # Such a model reads its image at tokens in its text, which only its processor can write.
        self._chat = not is_blip2 and getattr(model.config, "image_token_id", None) is not None
        if self._chat and processor is None and model.name_or_path:
            download = {key: value for key, value in hub.items() if key != "revision"}
            processor = FrozenSource("backbone", model.name_or_path, hub.get("revision"), None, download).processor()
        elif self._chat or processor is not None or (is_blip2 and model.name_or_path):
            processor = part(AutoProcessor, processor)
        for name, loader in (("tokenizer", AutoTokenizer), ("image_processor", AutoImageProcessor)):
            kwargs[name] = part(loader, kwargs.get(name) or getattr(processor, name, None))
        super().__init__(model=model, processor=processor, **kwargs)

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        settings = self._forward_params | (kwargs.get("generate_kwargs") or {})
        # Rows differ in their tiles, or in number from the images, and transformers' batching can do with neither.
        if self._chat or settings.get("num_return_sequences", 1) > 1:
            kwargs["batch_size"] = 1
        if is_single_image(inputs):
            return super().__call__([inputs], **kwargs)[0]
        if isinstance(inputs, torch.utils.data.Dataset):
            return super().__call__(inputs, **kwargs)
        if not hasattr(inputs, "__len__"):  # transformers takes a generator, and no other iterator.
            return super().__call__((image for image in inputs), **kwargs)
        images = list(iterate(inputs))
        return super().__call__(images, **kwargs) if images else []

    def _sanitize_parameters(
        self,
        max_new_tokens: int | None = None,
        generate_kwargs: dict[str, Any] | None = None,
        prompt: str | None = None,
        timeout: float | None = None,
        **others: Any,
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if ours := [key for key in REQUEST_KEYWORDS if others.pop(key, None) is not None]:
            raise ValueError(
                f"This is a plain {self.model.config.model_type} checkpoint, with no styles or entities, so it takes "
                f"no `{ours[0]}`. Leave out model= for the bundled model, or train one with prompt-caption train."
            )
        if others:
            raise TypeError(f"Unknown keyword: {', '.join(others)}. Generation settings go inside generate_kwargs.")
        settings = dict(generate_kwargs or {})
        if max_new_tokens is not None and settings.setdefault("max_new_tokens", max_new_tokens) != max_new_tokens:
            raise ValueError("max_new_tokens is given both directly and inside generate_kwargs. Give it once.")
        loading = {"prompt": None if prompt is None else check_text("prompt", prompt), "timeout": timeout}
        return {key: value for key, value in loading.items() if value is not None}, settings, {}

    def preprocess(self, input_: Any, prompt: str = "", timeout: float | None = None) -> dict[str, Any]:
        image = load_image(input_, timeout=timeout)
        kind = self.model.config.model_type
        if self._chat:
            return self._chat_inputs(image, prompt)
        if prompt and kind == "blip-2" and self.processor is not None:
            return dict(self.processor(images=image, text=prompt, return_tensors="pt").to(self.model.dtype))
        if kind == "pix2struct":
            header = {"header_text": prompt} if prompt else {}
            return dict(self.image_processor(images=image, return_tensors="pt", **header).to(self.model.dtype))
        inputs = dict(self.image_processor(images=image, return_tensors="pt").to(self.model.dtype))
        if prompt and kind == "git":
            ids = self.tokenizer.encode(prompt, add_special_tokens=False)
            inputs["input_ids"] = torch.tensor([[self.tokenizer.cls_token_id, *ids]])
        elif prompt and kind == "vision-encoder-decoder":
            raise ValueError(f"A {kind} checkpoint takes no prompt.")
        elif prompt:
            inputs |= self.tokenizer(prompt, return_tensors="pt", return_token_type_ids=False)
        return inputs

    def _chat_inputs(self, image: Any, prompt: str) -> dict[str, Any]:
        """A prompt that has the image's token is given as it is, and comes back before the answer."""
        processor = self.processor
        image_tokens = [getattr(processor, name, None) for name in ("image_token", "boi_token")]
        is_whole = any(str(token) in prompt for token in image_tokens if token)
        if is_whole:
            inputs = processor(text=prompt, images=[image], return_tensors="pt")
        else:
            question = _QUESTION if processor.chat_template and not prompt else prompt
            inputs = BatchFeature(ChatFormat(processor, None)(image, question))
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        inputs.pop("labels", None)
        echoes = (is_whole or not processor.chat_template) and self.model.config.model_type not in _ANSWER_ONLY
        return dict(inputs.to(self.model.dtype)) | {"skipped": 0 if echoes else inputs["input_ids"].shape[1]}

    def _forward(self, inputs: dict[str, Any], **settings: Any) -> torch.Tensor:
        skipped = inputs.pop("skipped", 0)
        own = self.model.generation_config if self.model.can_generate() else None
        has_limit = getattr(own, "max_new_tokens", None) or getattr(own, "max_length", None)
        if not has_limit and not settings.keys() & {"max_new_tokens", "max_length", "generation_config"}:
            settings["max_new_tokens"] = _MAX_NEW_TOKENS
        tokens: torch.Tensor = self.model.generate(**inputs, **settings)
        return tokens[:, skipped:]

    def postprocess(self, model_outputs: torch.Tensor) -> list[dict[str, str]]:
        texts = self.tokenizer.batch_decode(model_outputs, skip_special_tokens=True)
        return [{"generated_text": text.strip() if self._chat else text} for text in texts]
