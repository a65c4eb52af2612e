"""Replacing words in a caption, and mending the articles, spaces and capitals around them."""

import re
from collections.abc import Mapping

_GAP = "\0"  # Marks where a replacement begins, until its surroundings are mended.
_VOWEL_SOUND = re.compile(
    r"(?i:(?!eu|ewe|onc?e\b|uni(?![nmd])|u[bcfklrstv][aeiou]|ukr)[aeiouàáâäèéêëíîïóôöúü]|h(?:eir|onest|onou?r|our)|x-)"
    r"|[FHLMNRSX][A-Z]{0,2}\b|8|1[18]\b"
)


def article_for(words: str) -> str:
    """By spelling, with the common exceptions: "an hour", "a unicorn", "an SUV", "a UK flag"."""
    return "an" if _VOWEL_SOUND.match(words) and not re.match(r"U[A-Z]{1,2}\b", words) else "a"


def replace_words(caption: str, replacements: Mapping[str, str]) -> str:
    """Whole words in any letter case. It takes one pass, longest first, so no replacement is replaced again."""
    words = sorted(replacements, key=len, reverse=True)
    options = "|".join(f"({re.escape(word)})" for word in words)
    pattern = re.compile(rf"(?<!\w)(?<!\w-)(?:{options})(?!-?\w)", re.IGNORECASE)

    def replacement(found: re.Match[str]) -> str:
        text = replacements[words[(found.lastindex or 1) - 1]]
        return _GAP + text if text.strip() else _GAP * 2

    text = pattern.sub(replacement, caption.replace(_GAP, ""))
    removed = rf"(?:{_GAP}{{2}},? *)+"
    text = re.sub(rf",? *{removed}(?=[.!?;:]|$)", "", text)
    start = re.match(removed, text)
    if start and caption[:1].isupper():
        rest = text[start.end() :]
        text = rest[:1].upper() + rest[1:]
    text = re.sub(removed, _GAP, text)

    # A capital in mid-sentence is a letter, as in "vitamin A".
    article = rf"((?<![\w'-])a|^A|(?<=[.!?] )A)n?(?= {_GAP}\W*(\w[\w-]*))"
    return re.sub(article, lambda found: found[1] + article_for(found[2])[1:], text).replace(_GAP, "")
