"""The logits processors for a search, made from its rows' constraints and steering."""

from collections.abc import Sequence

from transformers import LogitsProcessor

from ..text.constraints import BannedWords, CommonWords, Guard, Length, QuotedWords, RequiredNames, find
from .decoder import Decoder
from .processors.bans import WordBan
from .processors.common_words import CommonWordsOnly
from .processors.guard import PersonGuard
from .processors.length_range import LengthRange
from .processors.named_entities import EntitySteering
from .processors.quotations import QuotationsAsRead
from .processors.spelling import SilentE
from .processors.style_words import StyleWordPooling
from .processors.voice_words import VoiceSteering
from .rows import SearchRow


def logits_processors(decoder: Decoder, rows: Sequence[SearchRow]) -> list[LogitsProcessor]:
    """The constraints go first, so that steering never gives probability to a word that they rule out."""
    return [*_for_constraints(decoder, rows), *_for_steering(decoder, rows)]


def _for_constraints(decoder: Decoder, rows: Sequence[SearchRow]) -> list[LogitsProcessor]:
    openings = [row.input.opening for row in rows]
    processors: list[LogitsProcessor] = []

    quoted = [find(row.constraints, QuotedWords) for row in rows]
    if any(quoted):  # First, since it asks how sure the backbone itself is of a token.
        processors.append(QuotationsAsRead(decoder.token_index, quoted, openings))

    lengths = [find(row.constraints, Length) for row in rows]
    spans = [length.words if length and length.required else None for length in lengths]
    if any(spans):
        processors.append(LengthRange(decoder.token_index, spans, openings, *decoder.end_token_ids))

    bans = [find(row.constraints, BannedWords) for row in rows]
    if any(bans):
        processors.append(WordBan(decoder.token_index, [ban.words if ban else () for ban in bans], openings))

    if any(find(row.constraints, CommonWords) for row in rows):
        names = [_required(row).names if find(row.constraints, CommonWords) else None for row in rows]
        processors.append(CommonWordsOnly(decoder.token_index, names, *decoder.end_token_ids))

    guards = [find(row.constraints, Guard) for row in rows]
    if any(guards):
        unkind = [guard.never_of_people if guard else () for guard in guards]
        processors.append(PersonGuard(decoder.token_index, unkind, openings))
    return processors


def _for_steering(decoder: Decoder, rows: Sequence[SearchRow]) -> list[LogitsProcessor]:
    openings = [row.input.opening for row in rows]
    processors: list[LogitsProcessor] = []

    pools = [row.steering.word_pooling for row in rows]
    if any(pool.words for pool in pools):
        processors.append(StyleWordPooling(decoder.token_index, pools, openings))

    voices = [row.steering.voice_words for row in rows]
    if any(voice.words for voice in voices):
        processors.append(VoiceSteering(decoder.token_index, voices, [row.subject for row in rows]))

    if any(row.steering.silent_e for row in rows):
        processors.append(SilentE(decoder.token_index, [row.steering.silent_e for row in rows]))

    required = [_required(row) for row in rows]
    if any(one.names and one.bonus for one in required):
        processors.append(EntitySteering(decoder.token_index, required, openings, *decoder.end_token_ids))
    return processors


def _required(row: SearchRow) -> RequiredNames:
    return find(row.constraints, RequiredNames) or RequiredNames()
