"""`PromptCaptionModel`: a style prompt and an entity prompt on a frozen captioner."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers.utils import ModelOutput

from ..processing.vocabulary import Vocabulary, read_vocabulary
from .backbones.base import Conditioning
from .decoding.search import Job, decode_rows
from .decoding.settings import Decoding, check_count, check_generate_kwargs
from .drafts import with_drafts
from .entities import ENTITY_KEYWORDS, Entities
from .requests import Request, check_text, requests_for_rows
from .retriever import EntityRetriever
from .sharing import ShareableModel
from .styles import Style

_FIRST_WORDS = "Write one short, plain sentence that says what the photo shows, like a caption."


@dataclass
class PromptCaptionOutput(ModelOutput):
    """`loss` is the mean over the captions' tokens; `logits` has a row for each label that is not -100."""

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None


class PromptCaptionModel(ShareableModel):
    """Captions images in a chosen style. Outside a trainer, only the styles' prompts are trainable."""

    accepts_loss_kwargs = True

    @property
    def styles(self) -> list[str]:
        """The names of the model's styles."""
        return self._styles.names

    def add_style(
        self,
        name: str,
        text: str | None = None,
        *,
        init_from: str | None = None,
        length: int | None = None,
        description: str = "",
        generate_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        """Add a manual style, which is `text`, or without `text` a learned style that is ready to train.

        A learned style starts as a copy of the style `init_from`, with its guard, or else as `length` (16) vectors
        taken from the words of a plain instruction. `generate_kwargs` are the style's decoding defaults.
        """
        if sum(option is not None for option in (text, init_from, length)) > 1:
            raise ValueError("Give at most one of text, init_from and length.")
        style = Style(description=description, decoding=Decoding(copy.deepcopy(dict(generate_kwargs or {}))))
        prompt: torch.Tensor | None = None
        if text is not None:
            if not (text := check_text("text", text)):
                raise ValueError("A manual style's text is empty.")
            style.text = text
        elif init_from is not None:
            if (prompt := self._styles.prompt(init_from)) is None:
                raise ValueError(f"init_from needs a learned style, but {init_from!r} is a manual one.")
            parent = copy.deepcopy(self._styles[init_from])
            style.training, style.decoding.never_of_people = parent.training, parent.decoding.never_of_people
            style.decoding.draft_style = parent.decoding.draft_style
        else:
            length = 16 if length is None else length
            check_count("length", length, 1)
            prompt = self.backbone.embed((self.backbone.tokenize(_FIRST_WORDS) * length)[:length])
        style.fingerprint = None if prompt is None else self._fingerprint()
        self._attach_style(name, style, prompt)

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Embed a list of names, or a file of them, and make it the vocabulary that is used and saved."""
        retriever, names = self._require_retriever(), read_vocabulary(vocabulary)
        retriever.names, retriever.vectors = names, retriever.embed_names(names)

    @torch.no_grad()
    def encode_images(
        self, pixel_values: torch.Tensor | None = None, entity_pixel_values: torch.Tensor | None = None
    ) -> dict[str, torch.Tensor]:
        """Run the frozen encoders. `generate` and `forward` take the result in place of the pixels."""
        return self._encode(pixel_values, entity_pixel_values)

    def _encode(self, pixel_values: torch.Tensor | None, entity_pixel_values: torch.Tensor | None) -> dict[str, Any]:
        encoded = {}
        if entity_pixel_values is not None:
            encoded["image_embeds"] = self._require_retriever().embed_images(entity_pixel_values)
        encoded["image_features"] = self.backbone.encode(pixel_values, encoded.get("image_embeds"))
        return encoded

    def forward(
        self,
        pixel_values: torch.Tensor | None = None,
        entity_pixel_values: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        *,
        image_features: torch.Tensor | None = None,
        image_embeds: torch.Tensor | None = None,
        stand_ins: Sequence[str | torch.Tensor | None] | None = None,
        num_items_in_batch: torch.Tensor | int | None = None,
        **options: Any,
    ) -> PromptCaptionOutput:
        """Score `labels` from the processor. `options` are `generate`'s style and entity keywords.

        `stand_ins` has, for each row, the words or features that take its image's place, or None for the next image.
        """
        if labels is None:
            raise ValueError("The model needs `labels`: call the processor with text=. To caption, use generate.")
        if torch.is_grad_enabled():
            self._refuse_int8("A loss with gradients")
        if options.pop("return_dict", True) is False:
            raise ValueError("return_dict=False is not supported. Call to_tuple() on the output.")
        if "prompt" in options:
            raise TypeError("`prompt` applies to generate only. In training, make it part of the caption.")
        if stand_ins is None:
            requests, encoded = self._prepare(pixel_values, entity_pixel_values, image_features, image_embeds, options)
        else:
            requests = requests_for_rows(self.config, len(stand_ins), options)
            encoded = self._encode_mixed(stand_ins, pixel_values, entity_pixel_values, image_features)
        if len(labels) != len(requests):
            raise ValueError(f"Got {len(requests)} images but labels for {len(labels)}.")
        labels = labels[:, None] if labels.ndim == 2 else labels
        logits = self.backbone.caption_logits(self._condition(requests, encoded)[0], labels).float()
        targets = labels[labels >= 0].to(logits.device)
        count = len(targets) if num_items_in_batch is None else num_items_in_batch
        return PromptCaptionOutput(loss=cross_entropy(logits, targets, reduction="sum") / max(count, 1), logits=logits)

    @torch.no_grad()
    def generate(
        self,
        pixel_values: torch.Tensor | None = None,
        entity_pixel_values: torch.Tensor | None = None,
        *,
        image_features: torch.Tensor | None = None,
        image_embeds: torch.Tensor | None = None,
        style: str | Sequence[str] | None = None,
        entities: Sequence[str] | Sequence[Sequence[str] | None] | None = None,
        vocabulary: Vocabulary | None = None,
        prompt: str | Sequence[str | None] | None = None,
        **kwargs: Any,
    ) -> torch.Tensor:
        """Return each image's caption as tokens, for `processor.batch_decode`.

        `style`, `entities` and `prompt` take one value for all rows, or a list with one per row. `kwargs` are the
        `entity_*` settings, transformers' generation settings, and `decoding_aids=False`, which turns off the
        style's word pooling, guard, steering and draft.
        """
        options = {key: kwargs.pop(key) for key in ENTITY_KEYWORDS if key in kwargs}
        options |= {"style": style, "entities": entities, "vocabulary": vocabulary, "prompt": prompt}
        aids = kwargs.pop("decoding_aids", True)
        settings = check_generate_kwargs(kwargs)
        requests, encoded = self._prepare(pixel_values, entity_pixel_values, image_features, image_embeds, options)
        captions, _ = self._caption(requests, encoded, settings, aids)
        sequences = [torch.tensor(ids, device=encoded["image_features"].device) for row in captions for ids in row]
        return pad_sequence(sequences, batch_first=True, padding_value=self.backbone.pad_token_id)

    def _prepare(
        self,
        pixel_values: torch.Tensor | None,
        entity_pixel_values: torch.Tensor | None,
        image_features: torch.Tensor | None,
        image_embeds: torch.Tensor | None,
        options: Mapping[str, Any],
    ) -> tuple[list[Request], dict[str, torch.Tensor]]:
        images = [tensor for tensor in (image_features, pixel_values, entity_pixel_values) if tensor is not None]
        if not all(isinstance(tensor, torch.Tensor) for tensor in images):
            raise TypeError("The model takes tensors. Unpack the processor's output: **processor(images=...).")
        if not images or (len(images) > 1 if image_features is not None else image_embeds is not None):
            raise ValueError("Pass either the processor's pixels or the output of encode_images.")
        requests = requests_for_rows(self.config, len(images[0]), options)
        if image_features is None:
            return requests, self._encode_for(requests, pixel_values, entity_pixel_values)
        embeds = {} if image_embeds is None else {"image_embeds": image_embeds}
        return requests, {"image_features": image_features, **embeds}

    def _encode_mixed(
        self,
        stand_ins: Sequence[str | torch.Tensor | None],
        pixel_values: torch.Tensor | None = None,
        entity_pixel_values: torch.Tensor | None = None,
        image_features: torch.Tensor | None = None,
    ) -> dict[str, Any]:
        if pixel_values is not None or entity_pixel_values is not None:
            only = entity_pixel_values if pixel_values is None else None
            image_features = self._encode(pixel_values, only)["image_features"]
        images = [] if image_features is None else list(image_features)
        if len(images) != (wanted := sum(one is None for one in stand_ins)):
            raise ValueError(f"Got {len(images)} images for {wanted} rows without a stand-in.")
        rows = [self.backbone.stand_in(one) if isinstance(one, str) else one for one in stand_ins]
        return {"image_features": [images.pop(0) if row is None else row for row in rows]}

    def _encode_for(
        self,
        requests: Sequence[Request],
        pixel_values: torch.Tensor | None = None,
        entity_pixel_values: torch.Tensor | None = None,
    ) -> dict[str, torch.Tensor]:
        needed = pixel_values is None or any(request.entities is None for request in requests)
        return self._encode(pixel_values, entity_pixel_values if needed else None)

    def _caption(
        self, requests: Sequence[Request], encoded: Mapping[str, torch.Tensor], settings: Mapping[str, Any], aids: bool
    ) -> tuple[list[list[list[int]]], list[Entities]]:
        """For each request, its captions as tokens, and its entities."""
        rows, found = self._condition(requests, encoded)
        start = self.backbone.caption_start
        openings = [self.backbone.tokenize(start + request.prompt) if request.prompt else [] for request in requests]
        decodings = [self._styles[request.style].decoding for request in requests]
        own = [(request.entities or (), request.wording, request.seed) for request in requests]
        jobs = [
            Job(row, decoding, ids, *rest)
            for row, decoding, ids, rest in zip(rows, decodings, openings, own, strict=True)
        ]
        if "drafts" in encoded:  # The features are stand-ins already.
            jobs = [job._replace(subject=str(words)) for job, words in zip(jobs, encoded["drafts"], strict=True)]
        elif aids:
            jobs = with_drafts(self.backbone, self._styles, self.retriever.names if self.retriever else (), jobs)
        return decode_rows(self.backbone, jobs, settings, aids), found

    def _condition(
        self, requests: Sequence[Request], encoded: Mapping[str, torch.Tensor]
    ) -> tuple[list[Conditioning], list[Entities]]:
        found = [self._entities(request, encoded.get("image_embeds")) for request in requests]
        prompts = self._styles.pick([request.style for request in requests])
        no_entities = self.backbone.no_entities if self.config.entity_top_k else ()
        rows = [
            Conditioning(
                image_features=encoded["image_features"][request.image],
                soft_prompt=prompt,
                style_text=self._styles[request.style].text,
                hard_prompt=request.settings.hard_prompt(entities.names or no_entities),
            )
            for request, prompt, entities in zip(requests, prompts, found, strict=True)
        ]
        return rows, found

    def _entities(self, request: Request, image_embeds: torch.Tensor | None) -> Entities:
        if request.entities is not None:
            return Entities(list(request.entities), [1.0] * len(request.entities))
        if image_embeds is None:
            raise ValueError("Retrieval needs `entity_pixel_values` or `image_embeds`; entities=[] turns it off.")
        found = self._require_retriever().retrieve(image_embeds[request.image], request.settings, request.vocabulary)
        kept = [i for i, name in enumerate(found.names) if not request.wording.is_banned(name)]
        return Entities([found.names[i] for i in kept], [found.scores[i] for i in kept])

    def _require_retriever(self) -> EntityRetriever:
        if self.retriever is None:
            raise ValueError(
                "This model has no dual encoder, so it cannot retrieve entities. Name them with entities=."
            )
        return self.retriever
