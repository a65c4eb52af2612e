"""The shares of good captions in the blind readings of `results/readings.jsonl`."""

from collections import Counter, defaultdict
from math import sqrt

from photos import RESULTS, read_jsonl

FAULTS = ("wrong", "broken", "off", "unkind")


def verdicts() -> dict[str, dict[str, Counter[str]]]:
    """By run, as `results/captions` names it, and then by system: `current` or `release`."""
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for row in read_jsonl(RESULTS / "readings.jsonl"):
        counts[row["run"]][row["system"]][row["verdict"]] += 1
    return counts


def good_share(counts: Counter[str]) -> str:
    """As a percentage, with its 95% margin."""
    share = counts["good"] / counts.total()
    return f"{100 * share:.0f} ± {196 * sqrt(share * (1 - share) / counts.total()):.0f}"
