"""Counting the rows of a data set that cannot be used."""

from collections import Counter, defaultdict

_NAMED = 3


class Tally:
    def __init__(self, label: str, rows: int) -> None:
        self.label, self._rows, self._gone = label, rows, 0
        self._lost: dict[str, Counter[str]] = defaultdict(Counter)

    def lose(self, name: str, reason: str, rows: int = 1) -> None:
        """`rows` is how many of the data's rows are lost whole, which is none if only one of a row's captions is."""
        self._lost[reason][name] += max(rows, 1)
        self._gone += rows

    def report(self) -> str | None:
        """What was left out and why, if anything was."""
        reasons = [
            f"{names.total():,} for {reason} ({'; '.join([*names][:_NAMED])}{'; ...' if len(names) > _NAMED else ''})"
            for reason, names in self._lost.items()
        ]
        return f"Of {self._rows:,} rows in {self.label}, left out: {', '.join(reasons)}." if reasons else None

    def check(self) -> None:
        if self._gone > self._rows / 2:
            message = f"Most of the data cannot be used. {self.report()}"
            if "a missing photo" in self._lost:
                message += " If the photos are in another folder, name it with --images."
            raise ValueError(message)
