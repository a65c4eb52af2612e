"""Tokens back to text that is spaced as people write it."""

import re
from typing import Any

from tokenizers.models import WordPiece

_LOST_JOINS = (
    (re.compile(r"(?<=\w) (') (?=(?:s|t|d|m|re|ve|ll|clock)\b)"), r"\1"),
    (re.compile(r"(?<=\w) ([-/]) (?=\w)"), r"\1"),
    (re.compile(r"(?<=\d) ?([.:]) (?=\d)"), r"\1"),
    (re.compile(r"(?<=\d), (?=\d{3}\b)"), ","),
    (re.compile(r" ([;:%)])"), r"\1"),
    (re.compile(r"([($]) "), r"\1"),
    (re.compile(r"^([^']*s) (')(?!.*')"), r"\1\2"),  # With no other apostrophe, it is no quotation mark.
)


def close_up(text: str) -> str:
    """Take out the spaces around marks that are written without them, as in "a man ' s t - shirt"."""
    for pattern, joined in _LOST_JOINS:
        text = pattern.sub(joined, text)
    return text


def read_tokens(tokenizer: Any, ids: Any, skip_special_tokens: bool = True, **options: Any) -> str:
    """Decode `ids`. WordPiece, which BLIP uses, does not record whether a mark had spaces around it."""
    text = str(tokenizer.decode(ids, skip_special_tokens=skip_special_tokens, **options))
    model = getattr(getattr(tokenizer, "backend_tokenizer", None), "model", None)
    return close_up(text) if isinstance(model, WordPiece) else text
