"""`PromptCaptionModel`, which puts the weights, the readers, the writer and the checks together."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self, cast

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers.utils import ModelOutput

from .captioning.captioner import Captioner
from .captioning.checks import MadeUpWords, MissingNames, RivalSubject, check_length, trim
from .captioning.confidence import Confidence, choose
from .captioning.drafts import UnconfirmedDraft
from .captioning.encoder import PictureEncoder, given_images
from .captioning.false_labels import FalseLabels
from .captioning.inventions import Inventions
from .captioning.naming import Naming
from .captioning.options import MODEL_KEYWORDS, check_options, options_by_row
from .captioning.quotations import Quotations
from .captioning.readers import CueReader, DraftReader, EntityReader, GivenReader, read_writing
from .captioning.records import Candidate, Request
from .captioning.requests import requests_for
from .captioning.rewordings import Judgements, KeepsDraft, draft_if_unkind
from .captioning.searches import Searches
from .captioning.styles import PLAIN_STARTS, Styles
from .checks import check_count, check_text
from .generation.decoding import Decoding, check_generate_kwargs
from .hub.checkpoint import open_checkpoint
from .modeling.config import PromptCaptionConfig
from .modeling.cues import Cue
from .modeling.export import SavableWeights
from .modeling.loading import read_checkpoint
from .modeling.loss import caption_loss
from .modeling.pretrained import load_options, take_config, use_included_models
from .modeling.style import Style
from .modeling.style_bank import NAMER, VOICER, StyleWeights
from .processing.kept_pictures import KEPT_PICTURES
from .processing.vocabulary import Vocabulary, read_vocabulary
from .runtime.int8 import int8_loading, is_int8
from .text.layout import Block
from .text.names import clean_names
from .writers.evidence import unsure_words, with_signs
from .writers.judge import question
from .writers.local import LocalWriter
from .writers.two_models import TwoModelWriter

_FIRST_WORDS = "Write one short, plain sentence that says what the photo shows, like a caption."
_PROMPT_LENGTH = 16


@dataclass
class PromptCaptionOutput(ModelOutput):
    """`loss` is the mean over the captions' tokens; `logits` has a row for each label that is not -100."""

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None


class PromptCaptionModel(SavableWeights):
    """Captions images in a chosen style. Outside a trainer, only the styles' prompts are trainable."""

    def __init__(self, config: PromptCaptionConfig, **kwargs: Any) -> None:
        """Load the frozen models that `config` names. The new model has no styles and no vocabulary.

        It takes `dtype`, `device` or `device_map`, `backbone_path`, `dual_encoder_path`, `attn_implementation`,
        `quantization_config`, `max_memory`, `offload_folder` and the Hub's download options.
        """
        super().__init__(config, load_options(kwargs), checkpoint=None)
        self.load_frozen_models()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> Self:
        """Load a checkpoint from a folder or a Hub repo.

        Takes the constructor's arguments, and new defaults for `default_style` and the `entity_*` settings.
        `dtype="int8"` gives a model that only captions, on the CPU. With `lazy=True`, the frozen models are loaded on
        their first use. transformers' own loader is bypassed: it builds a model on the meta device, where frozen
        models loaded alongside end up with uninitialised buffers.
        """
        # Only the pipeline knows its device, and whether another writer takes the backbone's place.
        # It opens an export through `AutoModel`, which does not pass on `_from_pipeline`.
        lazy = kwargs.pop("lazy", "_from_pipeline" in kwargs or bool(kwargs.get("trust_remote_code")))
        folder, download = open_checkpoint(pretrained_model_name_or_path, kwargs)
        checkpoint = read_checkpoint(folder)  # First, so that damage is reported before gigabytes are downloaded.
        config = take_config(checkpoint.config, kwargs)
        check_options(checkpoint.config, {"style": config.default_style})
        if kwargs.pop("use_safetensors", None) is False:
            raise ValueError("Checkpoints hold only safetensors, so use_safetensors cannot be False.")
        included = use_included_models(checkpoint, config, kwargs)
        int8 = is_int8(kwargs.get("dtype"))
        options = load_options((int8_loading(kwargs) if int8 else kwargs) | download, int8)

        model = cls.__new__(cls)
        SavableWeights.__init__(model, config, options, checkpoint)
        model.config.included = included
        model.name_or_path = model.config.name_or_path = str(pretrained_model_name_or_path)
        if not lazy:
            model.load_frozen_models()
        elif options.device_map is not None:
            model.hf_device_map = {"": options.device_map}  # Until it is loaded, so that `pipeline` names no device.
        return model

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

        A learned style starts as a copy of the prompt of `init_from`, with its guard, or else as `length` (16) vectors
        taken from the words of a plain instruction. `generate_kwargs` are the style's decoding defaults.
        """
        if sum(option is not None for option in (text, init_from, length)) > 1:
            raise ValueError("Give at most one of text, init_from and length.")
        style = Style(description=description, decoding=Decoding(copy.deepcopy(dict(generate_kwargs or {}))))
        if text is not None:
            if not check_text("text", text):
                raise ValueError("A manual style's text is empty.")
            self.attach_style(name, replace(style, text=text.strip()), StyleWeights())
            return
        if init_from is not None:
            prompt: torch.Tensor | None = self.style_bank.prompt(init_from)
            if prompt is None:
                raise ValueError(f"init_from needs a learned style, but {init_from!r} is a manual one.")
            style = _inheriting(style, self.style_bank[init_from])
        else:
            length = _PROMPT_LENGTH if length is None else length
            check_count("length", length, 1)
            prompt = self.backbone.embed((self.backbone.tokenize(_FIRST_WORDS) * length)[:length])
        self.attach_style(name, replace(style, fingerprint=self.fingerprint()), StyleWeights(prompt))

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Embed a list of names, or a file of them, and make it the vocabulary that is used and saved."""
        retriever, names = self.require_retriever(), read_vocabulary(vocabulary)
        retriever.names, retriever.vectors = names, retriever.embed_names(names)

    def captioner(self) -> Captioner:
        """The stages that make this model's captions. Make one for each call, since styles may be added or trained."""
        no_entities = self.backbone.no_entities if self.config.entity_top_k else ()
        by_name = {name: self.style_bank[name] for name in self.styles}
        writer = LocalWriter(self)
        vocabulary = self.retriever.names if self.retriever else ()
        naming = Naming(writer if self.style_bank.lora(NAMER) else None, vocabulary)
        has_editor = self.style_bank.editor is not None
        manner = question(writer, "descriptions") if self.style_bank.lora(VOICER) else None
        backbone = self.backbone
        starts = tuple(backbone.tokenize(backbone.caption_start + word)[0] for word in PLAIN_STARTS)
        styles = Styles(by_name, has_editor, no_entities, manner and cache(manner), backbone.instructions, starts)
        return Captioner(
            styles=styles,
            readers=[GivenReader(self), EntityReader(self), read_writing, DraftReader(self), CueReader(self)],
            writers=[TwoModelWriter(writer)],
            checks=[
                FalseLabels(self),
                choose,
                Quotations(partial(unsure_words, writer)),
                MadeUpWords(self),
                MissingNames(self),
                RivalSubject(self),
                Inventions(vocabulary),
                KeepsDraft(vocabulary),
                Judgements(question(writer, "judging")),
                check_length,
                UnconfirmedDraft(styles),
            ],
            final_checks=[draft_if_unkind, Confidence(partial(with_signs, writer)), trim, naming],
        )

    def requests(
        self, images: Mapping[str, Any], options: Mapping[str, Any], settings: Mapping[str, Any] | None = None
    ) -> list[Request]:
        """One for each row of the model's image arguments. `settings` are for generating, and None is for a loss."""
        encoder, styles = PictureEncoder(self), self.captioner().styles
        pictures = encoder.pictures(images, find_blanks=settings is not None)
        stand_ins = images.get("stand_ins") or [None] * len(pictures)
        pictures = encoder.with_stand_ins(pictures, stand_ins)
        by_row = options_by_row(self.config, len(pictures), options)
        requests = []
        for picture, own_options, stand_in in zip(pictures, by_row, stand_ins, strict=True):
            (request,) = requests_for(picture, own_options, self.config, styles, settings)
            if settings is None and not request.style.rewords_sentences:  # It learns from what it is given.
                request = replace(request, style=replace(request.style, rewords=None), draft=None)
            if request.style.rewords is not None and isinstance(stand_in, str):
                request = replace(request, draft=Candidate(stand_in))
            requests.append(request)
        return requests

    @torch.no_grad()
    def encode_images(
        self,
        pixel_values: Any = None,
        entity_pixel_values: torch.Tensor | None = None,
        picture_values: torch.Tensor | None = None,
        picture_sizes: torch.Tensor | None = None,
    ) -> dict[str, Any]:
        """Run the frozen encoders. `generate` and `forward` take the result in place of the pixels."""
        encoder = PictureEncoder(self)
        images = given_images(pixel_values=pixel_values, entity_pixel_values=entity_pixel_values)
        kept = {} if picture_values is None else {"picture_values": picture_values, "picture_sizes": picture_sizes}
        return encoder.encoded(encoder.pictures(images)) | kept

    def forward(
        self,
        pixel_values: Any = None,
        entity_pixel_values: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        *,
        image_features: Any = None,
        image_embeds: torch.Tensor | None = None,
        image_blanks: torch.Tensor | None = None,
        stand_ins: Sequence[Any] | None = None,
        rejected: torch.Tensor | None = None,
        cues: Sequence[Sequence[str | Cue]] | None = None,
        writing: Sequence[Sequence[str]] | None = None,
        num_items_in_batch: torch.Tensor | int | None = None,
        **options: Any,
    ) -> PromptCaptionOutput:
        """Score `labels` from the processor. `options` are `generate`'s style and entity keywords.

        `stand_ins` has, for each row, the words or vector that take its image's place, or None for the next image.
        `rejected` is like `labels`, for worse captions to learn against. `cues` and `writing` are each row's own.
        """
        if labels is None:
            raise ValueError("The model needs `labels`: call the processor with text=. To caption, use generate.")
        if torch.is_grad_enabled():
            self.runtime.refuse_int8("A loss with gradients")
            self.runtime.be_exact()
        if options.pop("return_dict", True) is False:
            raise ValueError("return_dict=False is not supported. Call to_tuple() on the output.")
        if "prompt" in options:
            raise TypeError("`prompt` applies to generate only. In training, make it part of the caption.")
        images = given_images(
            pixel_values=pixel_values,
            entity_pixel_values=entity_pixel_values,
            image_features=image_features,
            image_embeds=image_embeds,
            stand_ins=stand_ins,
            **{name: options.pop(name, None) for name in KEPT_PICTURES},
        )
        requests = self.requests(images, options)
        for name, given in {"labels": labels, "rejected": rejected, "cues": cues, "writing": writing}.items():
            if given is not None and len(given) != len(requests):
                raise ValueError(f"Got {len(requests)} images but {name} for {len(given)}.")
        for request, blocks in zip(requests, writing or (), strict=False):
            request.picture.encodings["writing"] = [Block(text, 1.0) for text in blocks]
        for row, own in enumerate(cues or ()):
            requests[row] = replace(requests[row], cues=_as_cues(own))

        captioner, training = self.captioner(), self.training
        needs_drafts = any(request.style.rewords and request.draft is None for request in requests)
        if needs_drafts and training:  # A layer that recomputes its activations keeps no cache, which a search needs.
            self.eval()
        try:
            prompts = captioner.prompts(requests, Searches(captioner.writers))
        finally:
            if needs_drafts and training:
                self.train()
        logits_of = partial(LocalWriter(self).logits, prompts)
        loss, logits = caption_loss(logits_of, _by_caption(labels), None if rejected is None else _by_caption(rejected))
        count = len(logits) if num_items_in_batch is None else num_items_in_batch
        return PromptCaptionOutput(loss=loss / max(count, 1), logits=logits)

    @torch.no_grad()
    def generate(
        self,
        pixel_values: Any = None,
        entity_pixel_values: torch.Tensor | None = None,
        *,
        image_features: Any = None,
        image_embeds: torch.Tensor | None = None,
        image_blanks: torch.Tensor | None = None,
        **kwargs: Any,
    ) -> torch.Tensor:
        """Return each image's caption as tokens, for `processor.batch_decode`.

        `style`, `entities`, `prompt`, `draft` and `facts` take one value for all rows, or a list with one per row.
        The other keywords are `vocabulary`, the `entity_*` settings, transformers' generation settings, and
        `decoding_aids=False`, which leaves the style's prompt alone: without its LoRA, cues, steering, guard and draft.
        """
        kept = {name: kwargs.pop(name, None) for name in KEPT_PICTURES}
        options = {key: kwargs.pop(key) for key in MODEL_KEYWORDS if key in kwargs}
        aids = kwargs.pop("decoding_aids", True)
        settings = check_generate_kwargs(kwargs) | {"decoding_aids": aids}
        images = given_images(
            pixel_values=pixel_values,
            entity_pixel_values=entity_pixel_values,
            image_features=image_features,
            image_embeds=image_embeds,
            image_blanks=image_blanks,
            **kept,
        )
        answers, writer = self.captioner()(self.requests(images, options, settings)), LocalWriter(self)
        sequences = [torch.tensor(writer.tokens(caption)) for captions in answers for caption in captions]
        return pad_sequence(sequences, batch_first=True, padding_value=self.backbone.pad_token_id).to(self.device)


def _as_cues(given: Sequence[str | Cue]) -> tuple[Cue, ...]:
    whole = tuple(cue for cue in given if isinstance(cue, Cue))
    return whole or tuple(map(Cue, clean_names(cast(Sequence[str], given), "`cues`")))


def _by_caption(labels: torch.Tensor) -> torch.Tensor:
    """As (rows, captions, tokens)."""
    return labels[:, None] if labels.ndim == 2 else labels


def _inheriting(style: Style, parent: Style) -> Style:
    """With what a copy of the parent's prompt needs: its record, its guard, its draft and the tokens that it avoids."""
    generate_kwargs = dict(style.decoding.generate_kwargs)
    if parent.decoding.generate_kwargs.get("suppress_tokens"):
        generate_kwargs.setdefault("suppress_tokens", list(parent.decoding.generate_kwargs["suppress_tokens"]))
    return replace(
        style,
        training=parent.training,
        never_of_people=parent.never_of_people,
        rewords=None if parent.rewords_sentences or parent.continues_draft else parent.rewords,
        decoding=Decoding(generate_kwargs),
    )
