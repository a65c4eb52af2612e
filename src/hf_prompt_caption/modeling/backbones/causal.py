"""Training and decoding for backbones whose decoder is a causal language model fed with a prefix."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from ..decoding.candidates import Candidate, Search, search_candidates
from .base import Backbone, Conditioning, Group
from .tree import BranchingDecoder, pack_captions, pad_left


class CausalBackbone(Backbone):
    max_positions: int | None = None

    @abstractmethod
    def prefixes(self, rows: Sequence[Conditioning]) -> list[torch.Tensor]:
        """The decoder's input up to each row's caption: (length, width)."""

    def context(self, rows: Sequence[Conditioning]) -> torch.Tensor | None:
        """What the decoder cross-attends to, if anything: (rows, length, width)."""
        return None

    def new_cache(self) -> Any:
        return DynamicCache(config=self.model.config)

    def states(self, embeds: torch.Tensor, context: torch.Tensor | None, **inputs: Any) -> torch.Tensor:
        states: torch.Tensor = self.model.base_model(inputs_embeds=embeds, **inputs).last_hidden_state
        return states

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model.get_output_embeddings()(states)
        return logits

    def continue_embeds(self, embeds: torch.Tensor, context: torch.Tensor | None, **settings: Any) -> Any:
        return self.model.generate(inputs_embeds=embeds, **settings)

    def caption_logits(self, rows: Sequence[Conditioning], labels: torch.Tensor) -> torch.Tensor:
        # An image's captions are packed behind one prefix as a tree, so that whatever they share runs once.
        prefixes = self._opened(rows, [[]] * len(rows), labels.shape[-1])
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
        states = self.states(
            packed, self.context(rows), attention_mask=mask[:, None], position_ids=visible.sum(-1) - 1, use_cache=False
        )
        return self.logits(torch.cat([state[tree.predictors] for state, tree in zip(states, trees, strict=True)]))

    def generate(self, rows: Sequence[Conditioning], openings: Sequence[list[int]], **settings: Any) -> torch.Tensor:
        embeds, mask = pad_left(self._opened(rows, openings, settings["max_new_tokens"]))
        copies, context = max(settings["num_beams"], settings["num_return_sequences"]), self.context(rows)
        if copies > 1 and embeds.shape[1] > 1 and not settings.get("cache_implementation"):
            # transformers would run the prefix once per beam. Run all but its last position once, and copy that.
            cache = self.new_cache()
            self.states(
                embeds[:, :-1],
                context,
                attention_mask=mask[:, :-1],
                position_ids=(mask.cumsum(-1) - 1).clamp(min=0)[:, :-1],
                cache=cache,
                use_cache=True,
            )
            cache.batch_repeat_interleave(copies)
            settings["cache"] = cache
        tokens: torch.Tensor = self._generate(embeds, mask, context, **settings)
        return tokens

    def candidates(self, groups: Sequence[Group]) -> list[list[Candidate]]:
        # transformers turns the settings into processors and criteria, and would then hand the search over.
        def rules(model: Any, input_ids: Any, logits_processor: Any, stopping_criteria: Any, **kwargs: Any) -> Any:
            return logits_processor, stopping_criteria

        prefixes, searches = [], []
        for rows, openings, fits, settings in groups:
            prefixes += (own := self._opened(rows, openings, settings["max_new_tokens"]))
            made = self._generate(*pad_left(own), None, custom_generate=rules, **settings)
            searches.append(Search(len(rows), settings, fits, *made))
        decoder = BranchingDecoder(self, prefixes, self.context([row for group in groups for row in group.rows]))
        return search_candidates(decoder, searches, self.end_token_id)

    def _opened(self, rows: Sequence[Conditioning], openings: Sequence[list[int]], to_come: int) -> list[torch.Tensor]:
        opened = [torch.cat([own, self.embed(ids)]) for own, ids in zip(self.prefixes(rows), openings, strict=True)]
        if self.max_positions and (longest := max(map(len, opened))) + to_come > self.max_positions:
            raise ValueError(
                f"The prompts take {longest} tokens and the caption up to {to_come}, but this backbone reads at most "
                f"{self.max_positions}. Shorten the prompts, or lower max_new_tokens."
            )
        return opened

    def _generate(self, embeds: torch.Tensor, mask: torch.Tensor, context: torch.Tensor | None, **settings: Any) -> Any:
        if settings.get("stop_strings"):
            settings["tokenizer"] = self.tokenizer
        settings = {"eos_token_id": self.end_token_id, "pad_token_id": self.pad_token_id, **settings}
        return self.continue_embeds(embeds, context, attention_mask=mask, **settings)
