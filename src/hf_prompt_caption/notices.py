"""Telling the user what was passed over or kept. The command prints these; a program gets them as warnings in a log."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence

LOG = logging.getLogger("hf_prompt_caption")
_NAMED = 20


def notify(message: str) -> None:
    LOG.warning("%s", message)


class Findings:
    """One notice for each kind of thing, with a count and the first few names."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.names: dict[str, list[str]] = defaultdict(list)

    def add(self, kind: str, name: object) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= _NAMED:
            self.names[kind].append(str(name))

    def take(self, other: "Findings", but: Sequence[str] = ()) -> None:
        """Add another's, other than the kinds that have any of these words."""
        for kind, count in other.counts.items():
            if not any(word in kind for word in but):
                self.counts[kind] += count
                self.names[kind] = [*self.names[kind], *other.names[kind]][:_NAMED]

    def tell(self) -> None:
        for kind, count in self.counts.items():
            more = "; ..." if count > _NAMED else ""
            notify(f"{kind} ({count:,}): {'; '.join(self.names[kind])}{more}")
