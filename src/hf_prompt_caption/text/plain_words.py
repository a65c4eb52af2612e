"""The share of plain captions that have each common word, commonest first."""

from .word_lists import read_lines

PLAIN_SHARES = {word: int(count) / 10_000 for word, count in map(str.split, read_lines("plain_words.txt"))}
