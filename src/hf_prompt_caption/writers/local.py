"""The checkpoint's own writer: its backbone, with each style's adapter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from ..captioning.encoder import PictureEncoder
from ..captioning.records import Candidate, Prompt
from ..generation.decoder import DecoderInput
from ..generation.rows import SearchRow
from ..generation.search import search_captions
from ..generation.streaming import OpenedStreamer
from ..generation.strength import Plain
from ..modeling.style import Adapter
from ..modeling.style_lora import StyleLora, applied, grouped
from ..modeling.weights import CaptionWeights
from ..processing.processor import decode_caption
from ..processing.tiles import tiles_to_read


@dataclass
class LocalWriter:
    model: CaptionWeights
    supports: frozenset[str] = frozenset({"adapters", "logits", "opening", "facts"})

    @torch.no_grad()
    def write(self, prompts: Sequence[Prompt]) -> list[list[Candidate]]:
        inputs = self.decoder_inputs(prompts)
        found: dict[int, list[list[int]]] = {}
        for (lora, _), members in grouped([(self._lora(prompt), prompt.plain is None) for prompt in prompts]).items():
            rows = [_search_row(prompts[i], inputs[i]) for i in members]
            plain = self._plain([prompts[i] for i in members])
            with applied(lora):
                found.update(zip(members, search_captions(self.model.backbone, rows, plain), strict=True))
        return [[self._candidate(prompt, tokens) for tokens in found[i]] for i, prompt in enumerate(prompts)]

    def decoder_inputs(self, prompts: Sequence[Prompt]) -> list[DecoderInput]:
        backbone = self.model.backbone
        PictureEncoder(self.model).encode([prompt.picture for prompt in prompts if prompt.reworded is None])
        vectors = self.model.style_bank.pick([_adapter(prompt).prompt for prompt in prompts])
        inputs = []
        for prompt, own_vectors in zip(prompts, vectors, strict=True):
            if prompt.reworded is None:
                seen = tiles_to_read(prompt.picture.encodings["image_features"], prompt.tiles)
            else:
                seen = backbone.stand_in(prompt.reworded)
            opening = backbone.tokenize(backbone.caption_start + prompt.opening) if prompt.opening else []
            inputs.append(DecoderInput(seen, own_vectors, prompt.hard_prompt, opening))
        return inputs

    def logits(self, prompts: Sequence[Prompt], labels: torch.Tensor) -> torch.Tensor:
        """For `labels` (rows, captions, tokens), the logits that predict each label that is not -100, in order."""
        backbone, inputs = self.model.backbone, self.decoder_inputs(prompts)
        by_row: dict[int, torch.Tensor] = {}
        for lora, rows in grouped([self._lora(prompt) for prompt in prompts]).items():
            with applied(lora):
                logits = backbone.caption_logits([inputs[row] for row in rows], labels[rows])
            logits = logits.to(backbone.device, torch.float32)
            if len(rows) == len(prompts):
                return logits
            counts = (labels[rows] >= 0).flatten(1).sum(1).tolist()
            by_row.update(zip(rows, logits.split(counts), strict=True))
        return torch.cat([by_row[row] for row in range(len(prompts))])

    def tokens(self, candidate: Candidate) -> list[int]:
        """Those that it was written in, or else those of its text."""
        if candidate.tokens is not None:
            return list(candidate.tokens)
        backbone = self.model.backbone
        return [*backbone.tokenize(backbone.caption_start + candidate.text), backbone.end_token_id]

    def _lora(self, prompt: Prompt) -> StyleLora | None:
        return self.model.style_bank.lora(_adapter(prompt).lora)

    def _plain(self, prompts: Sequence[Prompt]) -> Plain | None:
        plain = [prompt.plain for prompt in prompts if prompt.plain is not None]
        return Plain(self.decoder_inputs(plain), partial(applied, self._lora(plain[0]))) if plain else None

    def _candidate(self, prompt: Prompt, tokens: list[int]) -> Candidate:
        backbone = self.model.backbone
        text = decode_caption(backbone.tokenizer, self.model.processor_settings, tokens)
        return Candidate(text, prompt, cut_off=tokens[-1] not in backbone.end_token_ids, tokens=tuple(tokens))


def _adapter(prompt: Prompt) -> Adapter:
    return prompt.adapter or Adapter()


def _search_row(prompt: Prompt, decoder_input: DecoderInput) -> SearchRow:
    subject = prompt.reworded or ""
    settings, streamer = prompt.settings, prompt.settings.generate_kwargs.get("streamer")
    if streamer is not None and prompt.style.continues_draft:
        opened = OpenedStreamer(streamer, decoder_input.opening)
        settings = replace(settings, generate_kwargs={**settings.generate_kwargs, "streamer": opened})
    return SearchRow(decoder_input, settings, prompt.constraints, prompt.steering, subject, prompt.strength)
