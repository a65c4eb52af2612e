"""A writer that follows instructions. The chat model behind it is in transformers, or on a server."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from PIL import Image

from ..captioning.encoder import reduced
from ..captioning.records import Candidate, Picture, Prompt
from ..processing.blanks import blank_colour
from ..processing.tiles import overview
from ..text.replies import MAX_REPLY_CHARS, clean_reply, without_reasoning
from ..text.shortening import keyword_lists
from .instructions import MAX_NEW_TOKENS
from .messages import message_for

_LEAST_SIDE = 32  # Qwen-VL's processors refuse a picture that is narrower than a patch.
_BLANK_SIDE = 128  # All that `blank_colour` looks at.


@dataclass(frozen=True)
class Question:
    text: str
    picture: Picture | None = None
    max_new_tokens: int | None = None  # None unless the user set one.
    temperature: float = 0.0  # 0 is greedy.
    top_p: float | None = None
    seed: int | None = None


@dataclass(frozen=True)
class Reply:
    text: str = ""
    cut_off: bool = False
    problem: str = ""  # Why there is no text, where asking again would not help.


class ChatModel(Protocol):
    @property
    def batch_size(self) -> int:
        """How many pictures it is best given at once."""

    def reply(self, questions: Sequence[Question]) -> list[Reply]:
        """Raises an OSError if it can answer nothing at all."""


def picture_of(image: Image.Image) -> Picture:
    """Reduced, and made anew from its pixels, so that it has none of the file's metadata."""
    image = reduced(overview(image))
    if min(image.size) < _LEAST_SIDE:
        image = image.resize((max(image.width, _LEAST_SIDE), max(image.height, _LEAST_SIDE)))
    image = Image.frombytes(image.mode, image.size, image.tobytes())
    square = np.array(image.resize((_BLANK_SIDE, _BLANK_SIDE), Image.Resampling.BOX))
    colour = blank_colour(torch.from_numpy(square).permute(2, 0, 1) / 255)
    # Encoded here, since pictures are loaded while a server works on the batch before.
    return Picture(image, blank_colour=colour, encodings={"data_url": _data_url(image)})


def _data_url(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90, subsampling=0)  # Colours at their full resolution keep small print legible.
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


@dataclass
class ChatWriter:
    chat_model: ChatModel
    supports: frozenset[str] = frozenset({"instructions", "opening", "language", "facts"})

    def write(self, prompts: Sequence[Prompt]) -> list[list[Candidate]]:
        replies = self.chat_model.reply([_question(prompt) for prompt in prompts])
        return [[_candidate(prompt, reply)] for prompt, reply in zip(prompts, replies, strict=True)]


def _question(prompt: Prompt) -> Question:
    settings = prompt.settings.generate_kwargs
    return Question(
        text=message_for(prompt),
        picture=prompt.picture if prompt.draft is None else None,
        max_new_tokens=None if settings["max_new_tokens"] == MAX_NEW_TOKENS else settings["max_new_tokens"],
        temperature=settings.get("temperature", 1.0) if prompt.settings.samples else 0.0,
        top_p=settings.get("top_p"),
        seed=prompt.settings.seed,
    )


def _candidate(prompt: Prompt, reply: Reply) -> Candidate:
    is_keywords = prompt.style.format == "keywords"
    text = clean_reply(reply.text, is_keywords, every_item=prompt.style.text is not None)
    if is_keywords:
        text = next(keyword_lists(text, cut_off=False), "")
    cut_off = reply.cut_off or len(without_reasoning(reply.text)) > MAX_REPLY_CHARS
    return Candidate(text, prompt, cut_off=cut_off, problem=reply.problem)
