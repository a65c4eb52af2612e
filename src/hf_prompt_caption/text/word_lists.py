"""Reading the word lists in `lists/`. A line that starts with # is a comment."""

from .list_files import FILES


def read_lines(name: str) -> list[str]:
    return [line for line in FILES[name].splitlines() if line.strip() and not line.startswith("#")]


def read_words(name: str) -> frozenset[str]:
    return frozenset(word for line in read_lines(name) for word in line.split())
