"""Captioning with `writer=`: a chat model writes, and the checkpoint's own model only rewords in a user's voice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch

from ..captioning.blanks import blank_captions
from ..captioning.captioner import Captioner
from ..captioning.readers import DraftReader, read_given
from ..captioning.records import Candidate, Picture, Reader, Request
from ..captioning.styles import PLAIN_STYLE, Styles, mixed_length
from ..modeling.entities import ENTITY_KEYWORDS
from ..modeling.weights import CaptionWeights
from ..text.constraints import Length
from ..text.languages import is_english
from ..text.sentences import split_words
from ..text.wording import Wording
from .chat import ChatModel, ChatWriter
from .instructions import InstructedStyles, free_style, shipped_style
from .local import LocalWriter
from .reply_checks import ask_again, lacking, required_facts, settle

_SETTINGS = ("max_new_tokens", "do_sample", "temperature", "top_p", "num_return_sequences")
_TRANSLATING = "Translate the caption below, and keep its form."
_CHARS_IN_A_WORD = 6


def check_writer_options(options: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    """Refuse the checked keywords, and the generation settings, that a chat model cannot honour."""
    for key in ("vocabulary", *ENTITY_KEYWORDS):
        if key in options:
            raise ValueError(
                f"`{key}` is for retrieval, which does not run with a writer. Name things with `entities`."
            )
    if options.get("confidence"):
        raise ValueError(
            "`confidence` is calibrated on the checkpoint's own model, so it cannot be used with a writer."
        )
    if options.get("style_strength", 1) not in (0, 1):
        raise ValueError("`style_strength` needs the checkpoint's own model. With a writer it can only be 0 or 1.")
    if options.get("tiles", 1) != 1:
        raise ValueError("`tiles` cannot be used with a writer, which divides a picture in its own way.")
    is_english(options.get("language", ""))  # Refuses what is no language.
    for key, value in settings.items():
        if key not in _SETTINGS and (key, value) != ("num_beams", 1):
            raise ValueError(f"`{key}` cannot be used with a writer. These can: {', '.join(_SETTINGS)}.")


def check_writable(request: Request) -> None:
    style = request.style
    if style.adapter is not None and style.rewords is None:
        raise ValueError(
            f"The style {style.name!r} was learned from photos, so only the checkpoint's own model can write it. "
            "Leave out the writer, or describe the style with `instruction`."
        )
    if style.adapter is not None and not is_english(request.language):
        raise ValueError(f"`language` cannot be used with the learned voice {style.name!r}, which writes only English.")
    if request.generate_kwargs.get("num_return_sequences", 1) > 1 and not request.generate_kwargs.get("do_sample"):
        raise ValueError("With a writer, `num_return_sequences` needs do_sample=True.")
    for text in required_facts(request):
        if request.wording.is_banned(text):
            raise ValueError(f"The fact {text!r} is asked for, but has one of the banned_words.")


def chat_captioner(chat_model: ChatModel) -> Captioner:
    """For styles that have an instruction and need no draft written, so it has to know no other style."""
    return Captioner(Styles({}), [read_given], [ChatWriter(chat_model)], [ask_again], [settle])


@dataclass(frozen=True)
class WriterCaptioner:
    chat_model: ChatModel
    model: CaptionWeights  # For its styles. Its frozen parts are loaded only for a learned voice.
    own_captioner: Callable[[], Captioner]  # The model's.
    device: torch.device | None = None  # For its frozen parts.

    @cached_property
    def styles(self) -> Styles:
        bank = self.model.style_bank
        return InstructedStyles.of({name: bank[name] for name in self.model.styles}, bank.editor is not None)

    def __call__(self, requests: Sequence[Request]) -> list[list[Candidate]]:
        """Each request's captions. One that could not be had is empty, and has a `problem`."""
        for request in requests:
            check_writable(request)
        asked = [self._for_chat_model(request) for request in requests]
        written = iter(chat_captioner(self.chat_model)([one for own in asked for one in own]))
        answers = [[next(written)[0] for _ in own] for own in asked]

        voices = {}
        for index, request in enumerate(requests):
            if request.style.adapter is None:
                continue
            draft = request.draft or answers[index][0]
            if draft.prompt is None and draft is not request.draft:  # The blank rule wrote it.
                answers[index] *= request.generate_kwargs.get("num_return_sequences", 1)
            elif not draft.problem:
                voices[index] = _for_voice(request, draft)
        if voices:
            for index, captions in zip(voices, self._reword(list(voices.values())), strict=True):
                answers[index] = [_with_its_facts(requests[index], caption) for caption in captions]
        return answers

    def _reword(self, requests: Sequence[Request]) -> list[list[Candidate]]:
        self.model.load_frozen_models(self.device, for_captions=True)
        self.model.runtime.suit_device()
        readers: list[Reader] = [read_given, DraftReader(self.model)]  # None of them looks at a picture.
        return replace(self.own_captioner(), readers=readers, writers=[LocalWriter(self.model)])(requests)

    def _for_chat_model(self, request: Request) -> list[Request]:
        """One for each caption that it is to write."""
        if request.style.adapter is not None:
            return [] if request.draft else [_draft_request(request)]
        style = replace(request.style, rewords=None, checks=(), length=_within_limits(request))
        request = replace(request, style=style)
        blank = blank_captions(request, self.styles)
        if blank and not is_english(request.language):
            translating = replace(free_style(_TRANSLATING), name=style.name)
            request = replace(request, style=translating, draft=Candidate(blank[0].text), facts={})
        elif blank and not request.wording.fits(blank[0].text):
            request = replace(request, style=replace(style, blank_caption=_shortened_blank(request, blank[0].text)))
        settings = dict(request.generate_kwargs)
        count = settings.pop("num_return_sequences", 1)
        seeds = [None if request.seed is None else request.seed + number for number in range(count)]
        return [replace(request, generate_kwargs=settings, seed=seed) for seed in seeds]


def _within_limits(request: Request) -> Length:
    """The style's length, narrowed to what the user's limits leave beside any prefix and suffix."""
    length, wording = request.style.length, request.wording
    words, chars = length.words, length.chars
    if wording.max_chars is not None:
        room = wording.max_chars - (len(wording.edit("x")) - 1)
        chars = min(chars or room, room)
        if words is not None and words[0] * _CHARS_IN_A_WORD > chars:
            words = (1, words[1])
    if wording.max_words is not None:
        room = max(wording.max_words - len(split_words(f"{wording.prefix} {wording.suffix}")), 1)
        least, most = words or (1, room)
        words = (least if least < room else 1, min(most, room))
    return Length(words, chars, length.required)


def _shortened_blank(request: Request, text: str) -> str:
    return request.wording.shorten(text, cut_off=False) or "Blank."


def _draft_request(request: Request) -> Request:
    # A voice adds words to its draft, so a long caption starts from a medium one.
    drafter = shipped_style("medium" if mixed_length(request.style) == "long" else PLAIN_STYLE)
    return Request(
        picture=request.picture,
        style=drafter,
        retrieval=request.retrieval,
        entities=request.entities,
        facts=request.facts,
        tiles=request.tiles,
        wording=Wording(banned_words=request.wording.banned_words),
    )


def _for_voice(request: Request, draft: Candidate) -> Request:
    """Without the picture, which a voice never sees. It is steered to keep the facts, as it is to name entities."""
    names = (*(request.entities or ()), *required_facts(request))
    return replace(request, picture=Picture(), draft=Candidate(draft.text), entities=names, facts={}, language="")


def _with_its_facts(request: Request, caption: Candidate) -> Candidate:
    lost = lacking(required_facts(request), caption.text)
    if not lost:
        return Candidate(caption.text)
    return Candidate("", problem=f"The voice {request.style.name!r} left out {lost[0]!r}: {caption.text!r}.")
