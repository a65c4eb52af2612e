"""Training and decoding for backbones whose decoder is a causal language model fed with a prefix."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from ..decoding.candidates import Candidate, Fits, search_candidates
from .base import Backbone, Conditioning
from .tree import BranchingDecoder, pad_left


class CausalBackbone(Backbone):
    @abstractmethod
    def prefix(self, row: Conditioning) -> torch.Tensor:
        """The decoder's input up to the caption: (length, width)."""

    def caption_logits(self, rows: Sequence[Conditioning], labels: torch.Tensor) -> torch.Tensor:
        # An image's captions are packed behind one prefix, each blind to the others, so the prefix runs once.
        embeds, positions, segments, predictors = [], [], [], []
        for row, captions in zip(rows, labels, strict=True):
            prefix = self.prefix(row)
            inputs, position, segment, predictor = [], list(range(len(prefix))), [0] * len(prefix), []
            for number, caption in enumerate(captions, start=1):
                if not (ids := caption[caption >= 0].tolist()):
                    continue
                fed = ids[:-1]
                predictor += [len(prefix) - 1, *range(len(segment), len(segment) + len(fed))]
                position += range(len(prefix), len(prefix) + len(fed))
                segment += [number] * len(fed)
                inputs += fed
            embeds.append(torch.cat([prefix, self.embed(inputs)]))
            positions.append(torch.tensor(position))
            segments.append(torch.tensor(segment))
            predictors.append(predictor)

        packed = pad_sequence(embeds, batch_first=True)  # (rows, length, width)
        owner = pad_sequence(segments, batch_first=True, padding_value=-1).to(packed.device)
        visible = ((owner[:, None, :] == 0) | (owner[:, None, :] == owner[:, :, None])).tril()  # (rows, query, key)
        mask = packed.new_zeros(visible.shape).masked_fill(~visible, torch.finfo(packed.dtype).min)
        states = self.model.base_model(
            inputs_embeds=packed,
            attention_mask=mask[:, None],
            position_ids=pad_sequence(positions, batch_first=True).to(packed.device),
            use_cache=False,
        ).last_hidden_state
        chosen = torch.cat([state[predictor] for state, predictor in zip(states, predictors, strict=True)])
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
