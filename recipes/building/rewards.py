"""Teaching a prompt to rank the best of its own captions first."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from hf_prompt_caption import PromptCaptionTrainer
from hf_prompt_caption.evaluation.scores import CiderScorer
from hf_prompt_caption.processing.processor import pad_labels
from hf_prompt_caption.text.sentences import split_words

Reward = Callable[[str, list[str]], float]  # Of a caption, given the photo's references. A good one earns about 1.

_SHARPNESS = 10.0  # Times a caption's mean log-probability, it is about the log-probability of a whole caption.
_ANCHOR = 0.3
_GOOD_CIDER = 50  # For a long caption.


def long_enough_cider(references: Sequence[Sequence[str]], least_words: int) -> Reward:
    scorer = CiderScorer(references)

    def reward(caption: str, own: list[str]) -> float:
        return scorer.score(caption, own) / _GOOD_CIDER if len(split_words(caption)) >= least_words else 0.0

    return reward


class RewardTrainer(PromptCaptionTrainer):
    """Minimum-risk training: raises the expected reward among the captions that a beam search finds.

    That loss is blind to probability that leaks to other captions, so the best caption is also learned as a target.
    """

    def __init__(self, *args: Any, reward: Reward, search: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._reward, self._search = reward, search

    def _candidates(self, given: dict[str, Any]) -> list[list[list[int]]]:
        beams, end = self._search["num_beams"], self.model.backbone.end_token_id
        found = self.model.generate(**given, **self._search, num_return_sequences=beams)
        distinct = [dict.fromkeys(map(tuple, own.tolist())) for own in found.split(beams)]
        return [[list(ids[: ids.index(end) + 1] if end in ids else ids) for ids in own] for own in distinct]

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        decode = self.model.backbone.token_index.decode
        given = {key: value for key, value in inputs.items() if key not in ("labels", "cues")}
        candidates = self._candidates(given)
        labels = pad_labels(candidates)
        surprise = cross_entropy(model(**given, labels=labels).logits, labels[labels >= 0], reduction="none")
        means = torch.stack([part.mean() for part in surprise.split([len(ids) for own in candidates for ids in own])])
        means_by_photo = means.split([len(own) for own in candidates])
        losses = []
        for own, mean, captions in zip(candidates, means_by_photo, inputs["labels"], strict=True):
            references = [decode(ids[ids >= 0].tolist()) for ids in captions if ids[0] >= 0]
            rewards = mean.new_tensor([self._reward(decode(ids), references) for ids in own])
            losses.append(_ANCHOR * mean[rewards.argmax()] - (-_SHARPNESS * mean).softmax(0) @ rewards)
        return torch.stack(losses).mean()
