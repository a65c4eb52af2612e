"""Choosing among candidates, and the chance that the chosen one says nothing false. Both are logistic regressions."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..text.constraints import Length, Limits
from ..text.sentences import ends_in_mid_phrase, repeats_itself
from .records import Candidate, Prompt, Request

Evidence = Callable[[Prompt, Sequence[Candidate]], list[Candidate]]  # Adds the signs to each.


def log_odds(weights: Mapping[str, float], signs: Mapping[str, float]) -> float:
    """A sign is absent where the second model was not asked, and then counts for nothing."""
    return sum(weight * signs.get(name, 0.0) for name, weight in weights.items())


def choose(request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Of two models' candidates, the likeliest to be good among the whole sentences of the right length."""
    prompt = candidates[0].prompt
    if prompt is None or prompt.second_style is None:
        return list(candidates)
    lengths = [constraint for constraint in prompt.constraints if isinstance(constraint, Length | Limits)]

    def rank(candidate: Candidate) -> tuple[bool, bool, float]:
        broken = candidate.cut_off or ends_in_mid_phrase(candidate.text) or repeats_itself(candidate.text)
        misfit = any(length.flaw(candidate.text) for length in lengths)
        return broken, misfit, -log_odds(request.style.choice, candidate.signs)

    return [min(candidates, key=rank)]


class Confidence:
    """A check that scores. It remembers the drafts of one call, since a picture's voices share one."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._scored: list[tuple[Candidate, Mapping[str, float]]] = []

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        if not request.confidence:
            return list(candidates)
        return [one if one.prompt is None else replace(one, confidence=self._chance(one)) for one in candidates]

    def _chance(self, candidate: Candidate) -> float | None:
        odds = self._log_odds(candidate)
        return None if odds is None else (1 + math.tanh(odds / 2)) / 2

    def _log_odds(self, candidate: Candidate) -> float | None:
        """None for a style that has no calibration, and for a caption that rests on the user's own draft."""
        prompt, draft = candidate.prompt, candidate.draft
        if prompt is None or prompt.adapter is None:
            return None
        if draft is not None and draft.prompt is not None and draft.prompt.style.name == prompt.style.name:
            # The editor has fitted it to a length, which adds no facts.
            return self._log_odds(draft)
        if not prompt.style.calibration:
            return None
        if draft is None:
            signs = self._signs(prompt, candidate)
            return log_odds(prompt.style.calibration if "surprise" in signs else prompt.style.lead, signs)
        of_draft = self._log_odds(draft)  # A voice never sees the picture, so it is at most as sure as its draft.
        return None if of_draft is None else log_odds(prompt.style.calibration, {"bias": 1.0, "draft": of_draft})

    def _signs(self, prompt: Prompt, candidate: Candidate) -> Mapping[str, float]:
        if candidate.signs:
            return candidate.signs
        for other, signs in self._scored:
            if other == candidate:
                return signs
        signs = self._evidence(prompt, [candidate])[0].signs
        self._scored.append((candidate, signs))
        return signs
