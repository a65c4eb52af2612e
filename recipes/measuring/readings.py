"""The shares of good captions, and how well `confidence` foretold the verdicts, in the readings of `results`."""

from collections import Counter, defaultdict
from collections.abc import Collection
from math import sqrt
from statistics import fmean
from typing import Any

from sklearn.metrics import roc_auc_score

from recipes.photos import RESULTS, read_jsonl

FAULTS = ("wrong", "broken", "off", "unkind")


def verdicts(name: str) -> dict[str, dict[str, Counter[str]]]:
    """By run, as `results/captions` names it, and then by system: `current`, or one that was shuffled in."""
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for row in read_jsonl(RESULTS / f"{name}.jsonl.bz2"):
        counts[row["run"]][row["system"]][row["verdict"]] += 1
    return counts


def good_share(counts: Counter[str]) -> str:
    """As a percentage, with its 95% margin."""
    share = counts["good"] / counts.total()
    return f"{100 * share:.0f} ± {196 * sqrt(share * (1 - share) / counts.total()):.0f}"


def rated(runs: Collection[str]) -> list[tuple[float, bool]]:
    """The confidence of each current caption of these runs that has one, and whether it was read as wrong."""
    chances = {
        (run, row["file_name"]): row["confidence"]
        for run in runs
        for row in read_jsonl(RESULTS / "captions" / "plain" / f"{run}.jsonl.bz2")
    }
    rows = [row for row in read_jsonl(RESULTS / "plain-readings.jsonl.bz2") if row["system"] == "current"]
    pairs = [(chances.get((row["run"], row["file_name"])), row["verdict"] == "wrong") for row in rows]
    return [(chance, wrong) for chance, wrong in pairs if chance is not None]


def confidence_figures(runs: Collection[str]) -> list[Any]:
    """Captions, wrong ones, the area under the ROC curve, the calibration, and the errors in the least sure fifth."""
    chances, wrong = zip(*sorted(rated(runs), key=lambda pair: pair[0]), strict=True)
    area = roc_auc_score(wrong, [-chance for chance in chances])
    found = sum(wrong[: len(wrong) // 5]) / sum(wrong)
    return [
        len(wrong),
        sum(wrong),
        f"{area:.2f}",
        f"{100 * fmean(chances):.0f} / {100 - 100 * fmean(wrong):.0f}",
        f"{100 * found:.0f}",
    ]
