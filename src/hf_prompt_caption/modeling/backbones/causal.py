"""Training and decoding for backbones whose decoder is a causal language model fed with a prefix."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from ...generation.decoder import DecoderInput, SharingDecoder
from .base import Backbone, captions_of, predicting_logits
from .shared_prefix import BranchingDecoder, additive_mask, pack_captions, pad_rows, positions

# Plain attention in every layer, and logits that are the output layer's own. Each is tested against its own `forward`.
PLAIN_DECODERS = frozenset("gemma gpt2 gpt_neox llama mistral olmo olmo2 opt phi qwen2 qwen3 smollm3 stablelm".split())


def joined(parts: Sequence[torch.Tensor | None], like: torch.Tensor) -> torch.Tensor:
    """Those parts of a prefix that there are, in the dtype and on the device of `like`."""
    return torch.cat([part.to(like) for part in parts if part is not None])


class CausalBackbone(Backbone):
    @property
    def sharing(self) -> SharingDecoder | None:
        text = self.model.config.get_text_config()
        # Other kernels read a mask as padding. transformers has no public name for the kernel in use.
        takes_any_mask = text._attn_implementation in ("eager", "sdpa")
        plain = text.model_type in PLAIN_DECODERS and not getattr(text, "sliding_window", None)
        return self if plain and takes_any_mask else None

    @abstractmethod
    def prefixes(self, prompts: Sequence[DecoderInput]) -> list[torch.Tensor]:
        """The decoder's input up to each row's caption: (length, width)."""

    def context(self, prompts: Sequence[DecoderInput]) -> torch.Tensor | None:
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

    def caption_logits(self, prompts: Sequence[DecoderInput], labels: torch.Tensor) -> torch.Tensor:
        prefixes = self._opened(prompts, labels.shape[-1])
        if self.sharing is None:
            return self._plain_logits(*captions_of(prefixes, labels))
        # An image's captions are packed behind one prefix as a tree, so that whatever they share runs once.
        trees = [
            pack_captions(len(prefix), [caption[caption >= 0].tolist() for caption in captions])
            for prefix, captions in zip(prefixes, labels, strict=True)
        ]
        embeds = [torch.cat([prefix, self.embed(tree.tokens)]) for prefix, tree in zip(prefixes, trees, strict=True)]
        packed = pad_sequence(embeds, batch_first=True)  # (rows, length, width)
        visible = torch.eye(packed.shape[1], dtype=torch.bool).repeat(len(prompts), 1, 1)  # (rows, query, key)
        for own, tree in zip(visible, trees, strict=True):
            own[: len(tree.visible), : len(tree.visible)] = tree.visible
        visible = visible.to(packed.device)
        mask = additive_mask(visible, packed)
        inputs = {"attention_mask": mask[:, None], "position_ids": visible.sum(-1) - 1, "use_cache": False}
        states = self.states(packed, self.context(prompts), **inputs)
        return self.logits(torch.cat([state[tree.predictors] for state, tree in zip(states, trees, strict=True)]))

    def _plain_logits(self, prefixes: Sequence[torch.Tensor], captions: Sequence[list[int]]) -> torch.Tensor:
        rows = [torch.cat([prefix, self.embed(own[:-1])]) for prefix, own in zip(prefixes, captions, strict=True)]
        embeds, mask = pad_rows(rows, "right")
        inputs = {"inputs_embeds": embeds, "attention_mask": mask, "use_cache": False}
        return predicting_logits(lambda kept: self.model(**inputs, **kept), self.model, mask, captions)

    def generate(self, prompts: Sequence[DecoderInput], **settings: Any) -> torch.Tensor:
        embeds, mask = pad_rows(self._opened(prompts, settings["max_new_tokens"]))
        context = self.context(prompts)
        copies = max(settings["num_beams"], settings["num_return_sequences"])
        if self.sharing and copies > 1 and embeds.shape[1] > 1 and not settings.get("cache_implementation"):
            # transformers would run the prefix once per beam. Run all but its last position once, and copy that.
            cache = settings["cache"] = self.new_cache()
            inputs = {"attention_mask": mask[:, :-1], "position_ids": positions(mask)[:, :-1], "use_cache": True}
            self.states(embeds[:, :-1], context, cache=cache, **inputs)
            cache.batch_repeat_interleave(copies)
        tokens: torch.Tensor = self._generate(embeds, mask, context, **settings)
        return tokens

    def rules(self, prompts: Sequence[DecoderInput], **settings: Any) -> tuple[Any, Any]:
        # transformers turns the settings into processors and criteria, and would then hand the search over.
        def made(model: Any, input_ids: Any, logits_processor: Any, stopping_criteria: Any, **kwargs: Any) -> Any:
            return logits_processor, stopping_criteria

        embeds, mask = pad_rows(self._opened(prompts, settings["max_new_tokens"]))
        return tuple(self._generate(embeds, mask, None, custom_generate=made, **settings))

    def branches(self, prompts: Sequence[DecoderInput]) -> BranchingDecoder:
        return BranchingDecoder(self, self._opened(prompts, 0), self.context(prompts))

    def _opened(self, prompts: Sequence[DecoderInput], to_come: int) -> list[torch.Tensor]:
        pairs = zip(self.prefixes(prompts), prompts, strict=True)
        opened = [torch.cat([prefix, self.embed(prompt.opening)]) for prefix, prompt in pairs]
        self.check_length(max(map(len, opened)), to_come)
        return opened

    def _generate(self, embeds: torch.Tensor, mask: torch.Tensor, context: torch.Tensor | None, **settings: Any) -> Any:
        with warnings.catch_warnings():
            # transformers warns that it will not count the prefix, which is what is meant.
            warnings.filterwarnings("ignore", "Passing `no_repeat_ngram_size`")
            return self.continue_embeds(embeds, context, attention_mask=mask, **self.generation_settings(settings))
