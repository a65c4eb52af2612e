"""A chat vision-language model in transformers."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoModelForImageTextToText, BatchFeature

from ..captioning.records import Picture
from ..hub.frozen import FrozenSource
from ..modeling.backbones.encoder_outputs import joined_output, named_tensors
from ..modeling.frozen_models import LoadOptions
from ..modeling.style_lora import grouped
from ..processing.chat_format import ChatFormat
from ..runtime.devices import safe_dtype
from ..text.replies import without_reasoning
from .chat import Question, Reply
from .instructions import MAX_NEW_TOKENS

_MOST_ROWS = 8  # In one call of `generate`, however many styles a batch of pictures is asked for in.
# Those for which a picture's features are known to stand in for its pixels. Any other encodes it for every request.
ENCODED_ONCE = ("gemma3", "idefics3", "internvl", "llava", "llava_next", "qwen2_5_vl", "qwen3_5", "qwen3_vl")


class TransformersModel:
    batch_size = 1

    def __init__(self, name: str, options: LoadOptions, device: torch.device) -> None:
        """`options` are the pipeline's: its dtype, any device map and the Hub's download options."""
        source = FrozenSource("writer", name, download=dict(options.download))
        try:
            config = source.config()
        except OSError as error:
            raise OSError(
                f"Cannot load the writer {name!r}, which must be a Hub id, a folder, or a server's address such as "
                f"http://localhost:11434/v1. ({error.__cause__})"
            ) from error
        is_vision_language = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        self._processor = source.processor() if is_vision_language else None
        if self._processor is None or not getattr(self._processor, "chat_template", None):
            raise ValueError(
                f"The writer must be a chat vision-language model, and {name} ({config.model_type}) is not."
            )
        if options.int8:
            raise ValueError("dtype='int8' is for a checkpoint's own model. For a quantised writer, use a server.")
        if options.device_map is None and device.type != "cpu":
            options = replace(options, device_map=device)
        placement = options.for_model("backbone")
        if options.automatic_dtype:
            placement["dtype"] = safe_dtype(placement["dtype"], config)
        self.model = source.model(AutoModelForImageTextToText, **placement)
        self._format = ChatFormat(self._processor, size=None)
        self._tokenizer = self._processor.tokenizer
        self._tokenizer.padding_side = "left"
        # SmolVLM would cut every picture into up to 17 tiles, which takes a CPU as many times as long.
        if self.model.device.type == "cpu" and getattr(self._processor.image_processor, "do_image_splitting", False):
            self._processor.image_processor.do_image_splitting = False

        ends = self.model.generation_config.eos_token_id
        ends = [*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id]
        self._ends = [end for end in dict.fromkeys([*ends, self._format.around_answer()[1]]) if end is not None]

    def reply(self, questions: Sequence[Question]) -> list[Reply]:
        # A question with a seed is alone, so that its draw does not depend on the batch.
        kinds = [
            (one.picture is None, one.max_new_tokens, one.temperature, one.top_p, None if one.seed is None else index)
            for index, one in enumerate(questions)
        ]
        replies: dict[int, Reply] = {}
        for members in grouped(kinds).values():
            for start in range(0, len(members), _MOST_ROWS):
                rows = members[start : start + _MOST_ROWS]
                replies.update(zip(rows, self._generate([questions[row] for row in rows]), strict=True))
        return [replies[index] for index in range(len(questions))]

    @torch.no_grad()
    def _generate(self, questions: Sequence[Question]) -> list[Reply]:
        first = questions[0]
        pictures = [one.picture for one in questions if one.picture is not None]
        inputs = dict(self._inputs(pictures, [one.text for one in questions]))
        if pictures and self.model.config.model_type in ENCODED_ONCE:
            # Qwen-VL's positions still need each picture's grid.
            for name in self._for_encoder(inputs).keys() - {"image_grid_thw"}:
                del inputs[name]
            inputs["mm_encoder_outputs"] = {"image": joined_output([self._features(one) for one in pictures])}
        settings: dict[str, Any] = {"max_new_tokens": first.max_new_tokens or MAX_NEW_TOKENS, "do_sample": False}
        if first.temperature:
            settings |= {"do_sample": True, "temperature": first.temperature, "top_p": first.top_p or 1.0}
        with torch.random.fork_rng(enabled=first.seed is not None):
            if first.seed is not None:
                torch.manual_seed(first.seed)
            output = self.model.generate(
                **inputs, **settings, eos_token_id=self._ends, pad_token_id=self._tokenizer.pad_token_id
            )
        start = 0 if self.model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        return [self._reply(tokens) for tokens in output[:, start:].tolist()]

    def _inputs(self, pictures: Sequence[Picture], texts: Sequence[str]) -> BatchFeature:
        inputs = self._format.batch([[one.image] for one in pictures] or None, texts, padding=True)
        return inputs.to(self.model.device, self.model.dtype)

    def _for_encoder(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        taken = inspect.signature(self.model.base_model.get_image_features).parameters
        return {name: value for name, value in inputs.items() if name in taken}

    def _features(self, picture: Picture) -> dict[str, torch.Tensor]:
        """Kept with the picture, for its other styles and for retries."""
        if "writer_features" not in picture.encodings:
            pixels = self._for_encoder(self._inputs([picture], [""]))
            output = self.model.base_model.get_image_features(**pixels, return_dict=True)
            picture.encodings["writer_features"] = named_tensors(output)
        return dict(picture.encodings["writer_features"])

    def _reply(self, tokens: list[int]) -> Reply:
        end = next((place for place, token in enumerate(tokens) if token in self._ends), None)
        # The marks around any reasoning may be special tokens, so they are skipped only once it is gone.
        text = without_reasoning(self._tokenizer.decode(tokens[:end]))
        for token in self._tokenizer.added_tokens_decoder.values():
            if token.special:
                text = text.replace(token.content, "")
        return Reply(text, cut_off=end is None)
