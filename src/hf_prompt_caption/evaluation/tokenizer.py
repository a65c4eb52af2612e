"""Splitting captions into the words that the COCO caption toolkit scores, without its Java tokenizer."""

import re

_CLITIC = re.compile(r"(?<=\w)(n't|'(?:s|re|ve|ll|d|m))\b")
# As in the Penn Treebank, hyphens, slashes and the marks inside numbers and initials do not split a word.
_TOKEN = re.compile(r"n't\b|(?<= )'(?:s|re|ve|ll|d|m)\b|\w+(?:(?:[-/.']|(?<=\d)[,:](?=\d))\w+)*|[&$%#@+=]")


def tokenize(caption: str) -> list[str]:
    """Lower-case words, without punctuation, and with "'s" and "n't" split off."""
    text = caption.lower().replace("\u2019", "'").replace("cannot", "can not")
    return _TOKEN.findall(_CLITIC.sub(r" \1", text))
