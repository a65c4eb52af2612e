"""Teaching a prompt where a caption may end."""

from typing import Any

import torch
from torch.nn.functional import cross_entropy

from hf_prompt_caption import PromptCaptionTrainer

_EARLY_WEIGHT = 0.4
_ENDING_WEIGHT = 3.0


class EndingTrainer(PromptCaptionTrainer):
    """Adds a loss on the probability of a full stop before `least_words` words.

    Whether to stop is one token in twenty of the usual loss, which is too little for a prompt to learn a length from.
    A caption that is too short is not learned: it only supplies places at which the model would like to stop.
    """

    def __init__(self, *args: Any, least_words: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._least_words = least_words

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        backbone = self.model.backbone
        (stop,) = [backbone.end_token_id] if backbone.unlearned_marks else backbone.tokenize(".")
        labels, weights, early = inputs["labels"], [], []
        for caption in labels.flatten(0, 1):
            ids = caption[caption >= 0].tolist()
            words = [len(backbone.token_index.decode(ids[:i]).split()) for i in range(len(ids))]
            if max(words, default=0) >= self._least_words:
                weights += [_ENDING_WEIGHT if token == stop else 1.0 for token in ids]
            else:
                weights += [0.0] * len(ids)
            early += [count < self._least_words for count in words]
        logits = model(**inputs).logits
        weight = logits.new_tensor(weights)
        learned = cross_entropy(logits, labels[labels >= 0], reduction="none") @ weight / weight.sum()
        too_soon = -(1 - logits[torch.tensor(early)].softmax(-1)[:, stop]).clamp(min=1e-4).log().sum()
        return learned + _EARLY_WEIGHT * too_soon / len(labels)
