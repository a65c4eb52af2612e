"""A photo and a question as a checkpoint's own processor and chat template write them."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image, ImageOps
from transformers import BatchFeature

_ANSWER = "Zebra"
_OPEN_THOUGHT = re.compile(r"<think>\s*$")
# A backbone works these out for a whole batch.
_LEFT_OUT = ("attention_mask", "position_ids", "labels")


class ChatFormat:
    """With no chat template, as in PaliGemma and BLIP-2, the question simply follows the image."""

    def __init__(self, processor: Any, size: int | None) -> None:
        """`size` is the most pixels that a photo's longer side may have."""
        self._processor = processor
        self._size = size
        added = processor.tokenizer.added_tokens_decoder.values()
        controls = {one.content for one in added if one.special} | {str(getattr(processor, "image_token", "<image>"))}
        self._control = re.compile("|".join(f"{re.escape(one[0])}(?={re.escape(one[1:])})" for one in sorted(controls)))

    def __call__(self, image: Image.Image, question: str = "") -> dict[str, torch.Tensor]:
        """The model's inputs for one photo, as a batch of one."""
        if self._size and max(image.size) > self._size:
            image = ImageOps.contain(image, (self._size, self._size), Image.Resampling.LANCZOS)
        inputs = self.batch([image], [question])
        return {key: one for key, one in inputs.items() if isinstance(one, torch.Tensor) and key not in _LEFT_OUT}

    def batch(self, images: list[Any] | None, questions: Sequence[str], **options: Any) -> BatchFeature:
        """All that the processor gives for these questions, each about its picture if there are any."""
        # Users' text stays text: a space after its first character keeps "<image>" from being a control token.
        texts = [self._text(self._control.sub(r"\g<0> ", one), with_image=images is not None) for one in questions]
        start = self._processor.tokenizer.bos_token
        if start and texts[0].startswith(start):
            options["add_special_tokens"] = False
        inputs: BatchFeature = self._processor(images=images, text=texts, return_tensors="pt", **options)
        return inputs

    def around_answer(self) -> tuple[bool, int | None]:
        """Whether the template puts a space before an answer, and the control token that closes it, if any."""
        if not self._processor.chat_template:
            return False, None
        before, _, after = self._text("", _ANSWER).rpartition(_ANSWER)
        tokenizer = self._processor.tokenizer
        added = {number for number, one in tokenizer.added_tokens_decoder.items() if one.special}
        ends = [number for number in tokenizer.encode(after, add_special_tokens=False) if number in added]
        return before.endswith(" ") and not self._text("").endswith(" "), next(iter(ends), None)

    def _text(self, question: str, answer: str | None = None, with_image: bool = True) -> str:
        if not self._processor.chat_template:
            adds_its_own = hasattr(self._processor, "num_query_tokens")
            return question if adds_its_own else f"{self._processor.image_token}{question}"
        picture = [{"type": "image"}] if with_image else []
        turns = [{"role": "user", "content": [*picture, {"type": "text", "text": question}]}]
        if answer is not None:
            turns.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
        # Reasoning is no caption. Only a template that has the switch gets it, or transformers warns.
        options = {"enable_thinking": False} if "enable_thinking" in str(self._processor.chat_template) else {}
        text = self._processor.apply_chat_template(
            turns, add_generation_prompt=answer is None, tokenize=False, **options
        )
        # A template with no switch, as Qwen3-VL-Thinking's, is given the empty thought that those with one write.
        return _OPEN_THOUGHT.sub("<think>\n\n</think>\n\n", text)
