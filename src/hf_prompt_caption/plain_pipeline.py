"""The `image-to-text` task for checkpoints that are not ours, as transformers 4 had it."""

import os
from typing import Any

import torch
from transformers import AutoImageProcessor, AutoProcessor, AutoTokenizer, Pipeline

from .checks import check_text
from .modeling.options import REQUEST_KEYWORDS
from .processing.images import is_single_image, iterate, load_image

_CHAT = ("idefics3", "smolvlm")
_QUESTION = "Describe this image in one sentence."
_MAX_NEW_TOKENS = 256  # As in transformers 4.


class PlainCaptionPipeline(Pipeline):
    """Captions with the checkpoint's own `generate`. One image gives `[{"generated_text": ...}]`."""

    model: Any

    def __init__(self, model: Any, **kwargs: Any) -> None:
        if not hasattr(model, "generate") or not (model.config.is_encoder_decoder or "image" in model.input_modalities):
            raise ValueError(f"image-to-text needs a captioning model, but this is a {type(model).__name__}.")
        if kwargs.pop("framework", None) not in (None, "pt"):
            raise ValueError("This pipeline runs on PyTorch only: framework must be 'pt'.")
        offline = kwargs.pop("local_files_only", False)

        def part(loader: Any, given: Any) -> Any:
            if given is not None and not isinstance(given, str | os.PathLike):
                return given
            if not (given or model.name_or_path):
                raise ValueError("The model was not loaded by name, so pass its tokenizer= and image_processor= too.")
            revision = None if given else getattr(model.config, "_commit_hash", None)
            return loader.from_pretrained(given or model.name_or_path, revision=revision, local_files_only=offline)

        processor, extractor = kwargs.pop("processor", None), kwargs.pop("feature_extractor", None)
        self._chat = model.config.model_type in _CHAT
        processor = part(AutoProcessor, processor) if self._chat or processor is not None else None
        for name, loader, other in (
            ("tokenizer", AutoTokenizer, None),
            ("image_processor", AutoImageProcessor, extractor),
        ):
            kwargs[name] = part(loader, kwargs.get(name) or getattr(processor, name, other))
        super().__init__(model=model, processor=processor, **kwargs)

    def __call__(self, inputs: Any = None, **kwargs: Any) -> Any:
        if (inputs := kwargs.pop("images", None) if inputs is None else inputs) is None:
            raise ValueError("Pass an image, or a list of images.")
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
        return super().__call__(images, **kwargs) if (images := list(iterate(inputs))) else []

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
        image, kind = load_image(input_, timeout=timeout), self.model.config.model_type
        if self._chat:
            turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt or _QUESTION}]}
            is_whole = str(self.processor.image_token) in prompt
            text = prompt if is_whole else self.processor.apply_chat_template([turn], add_generation_prompt=True)
            return dict(self.processor(text=text, images=[image], return_tensors="pt").to(self.model.dtype))
        inputs = dict(self.image_processor(images=image, return_tensors="pt").to(self.model.dtype))
        if prompt and kind == "git":
            ids = self.tokenizer.encode(prompt, add_special_tokens=False)
            inputs["input_ids"] = torch.tensor([[self.tokenizer.cls_token_id, *ids]])
        elif prompt and kind == "vision-encoder-decoder":
            raise ValueError(f"A {kind} checkpoint takes no prompt.")
        elif prompt:
            inputs |= self.tokenizer(prompt, return_tensors="pt", return_token_type_ids=False)
        return inputs

    def _forward(self, inputs: dict[str, Any], **settings: Any) -> torch.Tensor:
        own = self.model.generation_config if self.model.can_generate() else None
        has_limit = getattr(own, "max_new_tokens", None) or getattr(own, "max_length", None)
        if not has_limit and not settings.keys() & {"max_new_tokens", "max_length", "generation_config"}:
            settings["max_new_tokens"] = _MAX_NEW_TOKENS
        tokens: torch.Tensor = self.model.generate(**inputs, **settings)
        return tokens[:, inputs["input_ids"].shape[1] :] if self._chat else tokens

    def postprocess(self, model_outputs: torch.Tensor) -> list[dict[str, str]]:
        texts = self.tokenizer.batch_decode(model_outputs, skip_special_tokens=True)
        return [{"generated_text": text.strip() if self._chat else text} for text in texts]
