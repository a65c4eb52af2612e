"""Checks of the arguments that users give."""

from typing import Any

MAX_TEXT_LENGTH = 2000


def check_count(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r:.80}.")


def check_text(name: str, text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a string, not {text!r:.80}.")
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"{name} has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")
    return text.strip()
