"""Telling the user what was passed over or kept. The command prints these; a program gets them as warnings in a log."""

import logging
from collections import Counter, defaultdict

LOG = logging.getLogger("hf_prompt_caption")
_NAMED = 20


def notify(message: str) -> None:
    LOG.warning("%s", message)


class Findings:
    """One notice for each kind of thing, with a count and the first few names."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._names: dict[str, list[str]] = defaultdict(list)

    def add(self, kind: str, name: object) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= _NAMED:
            self._names[kind].append(str(name))

    def tell(self) -> None:
        for kind, count in self.counts.items():
            notify(f"{kind} ({count:,}): {'; '.join(self._names[kind])}{'; ...' * (count > _NAMED)}")
