"""How several systems' figures on the same photos differ from the first's."""

from collections.abc import Mapping, Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import Any

Report = dict[str, dict[str, Any]]  # By style, from `evaluate_captions(per_photo=True)`.


def difference(first: Sequence[float | None], second: Sequence[float | None]) -> dict[str, float] | None:
    """The mean gain of `second`, and its 95% margin over the photos."""
    gains = [new - old for old, new in zip(first, second, strict=True) if old is not None and new is not None]
    return {"gain": fmean(gains), "margin": 1.96 * stdev(gains) / sqrt(len(gains))} if len(gains) > 1 else None


def compare(reports: Mapping[str, Report]) -> dict[str, Report]:
    """Each later system's styles gain `difference`, from the first's style of that name, or from its only style."""
    (name, baseline), *others = reports.items()
    compared = {system: {style: _figures(own) for style, own in report.items()} for system, report in reports.items()}
    for system, report in others:
        if len(report) == len(baseline) == 1:
            pairs = list(zip(baseline, report, strict=True))
        else:
            pairs = [(style, style) for style in report if style in baseline]
        if not pairs:
            raise ValueError(f"{name} and {system} have no style in common. Name one with --style.")
        for old, new in pairs:
            before, after = baseline[old]["per_photo"], report[new]["per_photo"]
            found = {key: difference(before[key], after[key]) for key in before if key in after}
            compared[system][new]["difference"] = {key: one for key, one in found.items() if one}
    return compared


def _figures(own: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in own.items() if key != "per_photo"}
