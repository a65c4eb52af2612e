"""The chance that a caption says nothing false: a logistic regression on how sure the models were of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import torch

from .records import Candidate, Request

Evidence = Callable[[Candidate], Mapping[str, float]]  # The signs that a calibration weighs, by name.

# For a style with no calibration of its own. They are those of `default`'s `factual`, rounded.
GENERAL = {"bias": 4.0, "surprise": -0.36, "worst": -0.44, "entropy": -0.65, "match": 5.9}


class Confidence:
    """A check that scores. It remembers the drafts of one call, since a picture's voices share one."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._known: list[tuple[Candidate, Mapping[str, float]]] = []

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        if not request.confidence:
            return list(candidates)
        return [replace(candidate, confidence=self._chance(candidate)) for candidate in candidates]

    def _chance(self, candidate: Candidate) -> float | None:
        if candidate.draft is not None:  # A voice never sees the picture, so it is as sure as its draft.
            return self._chance(candidate.draft)
        if candidate.prompt is None:
            return candidate.confidence
        signs = next((signs for other, signs in self._known if other == candidate), None)
        if signs is None:
            signs = self._evidence(candidate)
            self._known.append((candidate, signs))
        return chance(candidate.prompt.style.calibration or GENERAL, signs)


def chance(weights: Mapping[str, float], signs: Mapping[str, float]) -> float:
    return torch.tensor(sum(weight * signs[name] for name, weight in weights.items())).sigmoid().item()
