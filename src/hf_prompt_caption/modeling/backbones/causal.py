"""Training and decoding for backbones whose decoder is a causal language model fed with a prefix."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from ..decoding.candidates import Candidate, Fits, search_candidates
from .base import Backbone, Conditioning
from .tree import BranchingDecoder, pack_captions, pad_left


class CausalBackbone(Backbone):
    @abstractmethod
    def prefix(self, row: Conditioning) -> torch.Tensor:
        """The decoder's input up to the caption: (length, width)."""

    def caption_logits(self, rows: Sequence[Conditioning], labels: torch.Tensor) -> torch.Tensor:
        # An image's captions are packed behind one prefix as a tree, so that whatever they share runs once.
        prefixes = [self.prefix(row) for row in rows]
        trees = [
            pack_captions(len(prefix), [caption[caption >= 0].tolist() for caption in captions])
            for prefix, captions in zip(prefixes, labels, strict=True)
        ]
        embeds = [torch.cat([prefix, self.embed(tree.tokens)]) for prefix, tree in zip(prefixes, trees, strict=True)]
        packed = pad_sequence(embeds, batch_first=True)  # (rows, length, width)
        visible = torch.eye(packed.shape[1], dtype=torch.bool).repeat(len(rows), 1, 1)  # (rows, query, key)
        for own, tree in zip(visible, trees, strict=True):
            own[: len(tree.visible), : len(tree.visible)] = tree.visible
        visible = visible.to(packed.device)
        mask = packed.new_zeros(visible.shape).masked_fill(~visible, torch.finfo(packed.dtype).min)
        states = self.model.base_model(
            inputs_embeds=packed, attention_mask=mask[:, None], position_ids=visible.sum(-1) - 1, use_cache=False
        ).last_hidden_state
        chosen = torch.cat([state[tree.predictors] for state, tree in zip(states, trees, strict=True)])
        logits: torch.Tensor = self.model.get_output_embeddings()(chosen)
        return logits

    def generate(self, rows: Sequence[Conditioning], openings: Sequence[list[int]], **settings: Any) -> torch.Tensor:
        embeds, mask = pad_left(self._prefixes(rows, openings))
        copies = max(settings["num_beams"], settings["num_return_sequences"])
        if copies > 1 and not settings.get("cache_implementation"):
            # transformers would run the prefix once per beam. Run all but its last position once, and copy that.
            cache = DynamicCache(config=self.model.config)
            self.model.base_model(
                inputs_embeds=embeds[:, :-1],
                attention_mask=mask[:, :-1],
                position_ids=(mask.cumsum(-1) - 1).clamp(min=0)[:, :-1],
                cache=cache,
                use_cache=True,
            )
            cache.batch_repeat_interleave(copies)
            settings["cache"] = cache
        tokens: torch.Tensor = self._generate(embeds, mask, **settings)
        return tokens

    def candidates(
        self, rows: Sequence[Conditioning], openings: Sequence[list[int]], fits: Fits, **settings: Any
    ) -> list[list[Candidate]]:
        prefixes = self._prefixes(rows, openings)

        # transformers turns the settings into processors and criteria, and then hands the search over.
        def search(model: Any, input_ids: Any, logits_processor: Any, stopping_criteria: Any, **kwargs: Any) -> Any:
            decoder = BranchingDecoder(model, prefixes)
            return search_candidates(decoder, settings, fits, self.end_token_id, logits_processor, stopping_criteria)

        found: list[list[Candidate]] = self._generate(*pad_left(prefixes), custom_generate=search, **settings)
        return found

    def _prefixes(self, rows: Sequence[Conditioning], openings: Sequence[list[int]]) -> list[torch.Tensor]:
        return [torch.cat([self.prefix(row), self.embed(ids)]) for row, ids in zip(rows, openings, strict=True)]

    def _generate(self, embeds: torch.Tensor, mask: torch.Tensor, **settings: Any) -> Any:
        if settings.get("stop_strings"):
            settings["tokenizer"] = self.tokenizer
        settings = {"eos_token_id": self.end_token_id, "pad_token_id": self.pad_token_id, **settings}
        return self.model.generate(inputs_embeds=embeds, attention_mask=mask, **settings)
