"""`PromptCaptionModel`: a style prompt and an entity prompt on a frozen captioner."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import GradientCheckpointingLayer, PreTrainedModel
from transformers.utils import ModelOutput

from .captioning.options import requests_for_rows
from .checks import check_count, check_text
from .generation.decoder import DecoderInput
from .generation.decoding import Decoding, check_generate_kwargs
from .generation.request import Request
from .hub import checkpoint as files
from .hub.atomic import writing
from .hub.frozen import FrozenSource
from .hub.remote_code import CONFIG_ENTRIES, IS_REMOTE, add_code
from .modeling.backbones import load_backbone
from .modeling.captioning import generate_captions
from .modeling.config import PromptCaptionConfig
from .modeling.cues import Cues
from .modeling.entities import ENTITY_KEYWORDS
from .modeling.export import ExportMixin
from .modeling.features import count_images, encode, encode_for, gather_images
from .modeling.loading import load_checkpoint
from .modeling.loss import caption_loss
from .modeling.prompts import build_rows
from .modeling.retriever import EntityRetriever, require_retriever
from .modeling.saving import write_checkpoint
from .modeling.style_lora import recomputing
from .modeling.styles import Style, StyleBank, StyleWeights, attach_style, fingerprint, set_cues
from .processing.vocabulary import Vocabulary, read_vocabulary
from .runtime.devices import checked_device, placement, safe_dtype
from .runtime.precision import Runtime
from .text.names import clean_names

_FROZEN_MODEL_KEYS = {"attn_implementation", "max_memory", "offload_folder", "low_cpu_mem_usage"}
_FIRST_WORDS = "Write one short, plain sentence that says what the photo shows, like a caption."


@dataclass
class PromptCaptionOutput(ModelOutput):
    """`loss` is the mean over the captions' tokens; `logits` has a row for each label that is not -100."""

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None


class PromptCaptionModel(ExportMixin, PreTrainedModel):
    """Captions images in a chosen style. Outside a trainer, only the styles' prompts are trainable."""

    config: PromptCaptionConfig
    config_class = PromptCaptionConfig
    main_input_name = "pixel_values"
    input_modalities = ("image", "text")
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = True
    _supports_sdpa = True
    _supports_flash_attn = True

    def __init__(
        self,
        config: PromptCaptionConfig,
        *,
        dtype: str | torch.dtype | None = None,
        device: str | int | torch.device | None = None,
        device_map: Any = None,
        backbone_path: str | os.PathLike[str] | None = None,
        dual_encoder_path: str | os.PathLike[str] | None = None,
        **kwargs: Any,
    ) -> None:
        """Load the frozen models that `config` names. The new model has no styles and no vocabulary."""
        if unknown := kwargs.keys() - _FROZEN_MODEL_KEYS - files.DOWNLOAD_KEYS:
            raise TypeError(f"{type(self).__name__} takes no argument {', '.join(sorted(unknown))}.")
        if device is not None and device_map is not None:
            raise ValueError("Give device or device_map, not both.")
        if dual_encoder_path is not None and config.dual_encoder is None:
            raise ValueError("dual_encoder_path was given, but this model has no dual encoder.")
        config = copy.deepcopy(config)
        if (
            is_new := not config.styles
        ):  # A new model: its checkpoints must find these folders from any working directory.
            for key in ("backbone", "dual_encoder"):
                if os.path.isdir(name := getattr(config, key) or ""):
                    setattr(config, key, os.path.abspath(name))
        config.styles, config.default_style, config.dtype = (), None, None
        config.format_version, config.included = files.FORMAT_VERSION, ()
        config.lora_rank, config.fine_tuned, config.shared_weights_id = None, False, None
        for key in CONFIG_ENTRIES.keys() & vars(config):
            delattr(config, key)
        super().__init__(config)
        # Before any weights are attached, so that it has none to initialise.
        self.post_init()

        download = {key: kwargs.pop(key) for key in files.DOWNLOAD_KEYS & kwargs.keys()}
        device_map = device_map if device is None else checked_device(device)
        source = FrozenSource("backbone", config.backbone, config.backbone_revision, backbone_path, download).pinned()
        options = placement(source.role, dtype, device_map) | kwargs
        if dtype in (None, "auto") and options["dtype"] == torch.float16:
            options["dtype"] = safe_dtype(torch.float16, source.config())
        self.backbone = load_backbone(source, config.image_size, is_new, **options)
        config.backbone_revision = source.revision
        images = {"pixel_values": self.backbone.image_settings}
        self.retriever = None
        if config.dual_encoder is not None:
            revision = config.dual_encoder_revision
            source = FrozenSource("dual_encoder", config.dual_encoder, revision, dual_encoder_path, download).pinned()
            options = placement(source.role, dtype, device_map) | kwargs
            self.retriever = EntityRetriever(source, config.vocabulary_templates, **options)
            config.dual_encoder_revision = source.revision
            images["entity_pixel_values"] = self.retriever.image_settings
        self.backbone.connect(config, self.retriever.width if self.retriever else None)
        frozen = [part.model for part in (self.backbone, self.retriever) if part is not None]
        self.runtime = Runtime(frozen, automatic=dtype in (None, "auto"), placed=device_map is not None)
        self._styles = StyleBank()

        if self.backbone.image_settings:
            config.image_size = self.backbone.image_settings["size"]
        self.processor_settings: dict[str, Any] = {
            "processor_class": "PromptCaptionProcessor",
            "format_version": files.PROCESSOR_FORMAT_VERSION if self.backbone.chat_format else 1,
            "backbone": config.backbone,
            "backbone_revision": config.backbone_revision,
            "caption_start": self.backbone.caption_start,
            "end_token_id": self.backbone.end_token_id,
            "images": {name: settings for name, settings in images.items() if settings},
        }
        # A pipeline leaves a model with this attribute where it is.
        if any(hasattr(model, "hf_device_map") or model.device != self.device for model in frozen):
            self.hf_device_map = {"backbone": self.device, "retriever": frozen[-1].device}
        self.eval()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> Self:
        """Load a checkpoint from a folder or a Hub repo.

        Takes the constructor's arguments, the usual download options, and new defaults for `default_style` and the
        `entity_*` settings. `dtype="int8"` gives a model that only captions, on the CPU. transformers' own loader is
        bypassed: it builds a model on the meta device, where frozen models loaded alongside end up with uninitialised
        buffers.
        """
        model: Self = load_checkpoint(cls, pretrained_model_name_or_path, kwargs)
        return model

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], is_main_process: bool = True, safe_serialization: bool = True
    ) -> None:
        """Write the config, the processor's settings, the vocabulary and the styles.

        A frozen model is left out, unless it was fine-tuned or the checkpoint that was loaded had it.
        """
        if not safe_serialization:
            raise ValueError("Checkpoints hold only safetensors, so safe_serialization cannot be False.")
        if is_main_process:
            with writing(save_directory) as folder:
                write_checkpoint(self, folder, self.styles, self.config.included)
                if IS_REMOTE:  # There may be no package to load it with.
                    add_code(folder)

    @property
    def style_bank(self) -> StyleBank:
        return self._styles  # Its name in users' state dicts.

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

        A learned style starts as a copy of the prompt of `init_from`, with its guard, or else as `length` (16) vectors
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
            style.decoding.draft_style = None if parent.decoding.whole_draft else parent.decoding.draft_style
            if suppressed := parent.decoding.generate_kwargs.get("suppress_tokens"):
                style.decoding.generate_kwargs.setdefault("suppress_tokens", suppressed)
        else:
            length = 16 if length is None else length
            check_count("length", length, 1)
            prompt = self.backbone.embed((self.backbone.tokenize(_FIRST_WORDS) * length)[:length])
        style.fingerprint = None if prompt is None else fingerprint(self.config)
        attach_style(self, name, style, StyleWeights(prompt))

    def set_cues(self, style: str, cues: Cues) -> None:
        """Replace a style's cues by a list of things that can be seen, or a dict of them with a remark on each."""
        set_cues(self, style, cues)

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Embed a list of names, or a file of them, and make it the vocabulary that is used and saved."""
        retriever, names = require_retriever(self), read_vocabulary(vocabulary)
        retriever.names, retriever.vectors = names, retriever.embed_names(names)

    @torch.no_grad()
    def encode_images(
        self, pixel_values: Any = None, entity_pixel_values: torch.Tensor | None = None
    ) -> dict[str, Any]:
        """Run the frozen encoders. `generate` and `forward` take the result in place of the pixels."""
        return encode(self, pixel_values, entity_pixel_values)

    def forward(
        self,
        pixel_values: Any = None,
        entity_pixel_values: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        *,
        image_features: Any = None,
        image_embeds: torch.Tensor | None = None,
        stand_ins: Sequence[Any] | None = None,
        rejected: torch.Tensor | None = None,
        cues: Sequence[Sequence[str]] | None = None,
        num_items_in_batch: torch.Tensor | int | None = None,
        **options: Any,
    ) -> PromptCaptionOutput:
        """Score `labels` from the processor. `options` are `generate`'s style and entity keywords.

        `stand_ins` has, for each row, the words or vector that take its image's place, or None for the next image.
        `rejected` is like `labels`, for worse captions to learn against. `cues` lists each row's, if known.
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
        images = gather_images(pixel_values, entity_pixel_values, image_features, image_embeds, stand_ins)
        requests = requests_for_rows(self.config, count_images(images), options)
        for name, given in {"labels": labels, "rejected": rejected, "cues": cues}.items():
            if given is not None and len(given) != len(requests):
                raise ValueError(f"Got {len(requests)} images but {name} for {len(given)}.")
        if cues is not None:
            requests = [replace(one, cues=clean_names(own, "`cues`")) for one, own in zip(requests, cues, strict=True)]
        labels = labels[:, None] if labels.ndim == 2 else labels
        rejected = rejected[:, None] if rejected is not None and rejected.ndim == 2 else rejected
        loss, logits = caption_loss(self, requests, self._prompts(requests, images), labels, rejected)
        count = len(logits) if num_items_in_batch is None else num_items_in_batch
        return PromptCaptionOutput(loss=loss / max(count, 1), logits=logits)

    def _prompts(self, requests: Sequence[Request], images: Mapping[str, Any]) -> list[DecoderInput]:
        stand_ins, training = images.get("stand_ins") or [None] * len(requests), self.training
        drafted = [
            i for i, one in enumerate(requests) if stand_ins[i] is None and self._styles[one.style].decoding.whole_draft
        ]
        encoded, recomputes = encode_for(self, requests, images), bool(drafted) and training
        if recomputes:  # A layer that recomputes its activations keeps no cache, which a draft's search needs.
            self.eval()
        try:
            return [row.prompt for row in build_rows(self, requests, encoded, drafted)]
        finally:
            if recomputes:
                self.train()

    @torch.no_grad()
    def generate(
        self,
        pixel_values: Any = None,
        entity_pixel_values: torch.Tensor | None = None,
        *,
        image_features: Any = None,
        image_embeds: torch.Tensor | None = None,
        style: str | Sequence[str] | None = None,
        entities: Sequence[str] | Sequence[Sequence[str] | None] | None = None,
        vocabulary: Vocabulary | None = None,
        prompt: str | Sequence[str | None] | None = None,
        **kwargs: Any,
    ) -> torch.Tensor:
        """Return each image's caption as tokens, for `processor.batch_decode`.

        `style`, `entities` and `prompt` take one value for all rows, or a list with one per row. `kwargs` are the
        `entity_*` settings, transformers' generation settings, and `decoding_aids=False`, which leaves the
        style's prompt alone: without its LoRA, cues, word pooling, guard, steering and draft.
        """
        options = {key: kwargs.pop(key) for key in ENTITY_KEYWORDS if key in kwargs}
        options |= {"style": style, "entities": entities, "vocabulary": vocabulary, "prompt": prompt}
        aids = kwargs.pop("decoding_aids", True)
        settings = check_generate_kwargs(kwargs)
        images = gather_images(pixel_values, entity_pixel_values, image_features, image_embeds)
        requests = requests_for_rows(self.config, count_images(images), options)
        sequences = [torch.tensor(one.tokens) for one in generate_captions(self, requests, images, settings, aids)]
        return pad_sequence(sequences, batch_first=True, padding_value=self.backbone.pad_token_id).to(self.device)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for model in self.runtime.models:
            model.eval()
        # Such a layer recomputes only while it is marked as training. Its parts, with any dropout, are not marked.
        for layer in self.backbone.model.modules():
            if isinstance(layer, GradientCheckpointingLayer) and layer.gradient_checkpointing:
                layer.training = mode
        return self

    def activation_checkpointing_enable(self, activation_checkpointing_kwargs: Any = None, **kwargs: Any) -> None:
        # The reentrant kind would give no gradient to a LoRA under a manual style, and does not work with DDP.
        settings = {"use_reentrant": False, "context_fn": recomputing, **(activation_checkpointing_kwargs or {})}
        self.backbone.model.activation_checkpointing_enable(settings, **kwargs)
        self.backbone.model.disable_input_require_grads()

    def get_input_embeddings(self) -> Any:
        return self.backbone.model.get_input_embeddings()

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        if self.runtime.is_int8 and (not (moved := fn(torch.zeros(1))).is_cpu or moved.dtype != torch.float32):
            raise ValueError("An int8 model cannot be cast or leave the CPU. Load it again with another dtype.")
        return super()._apply(fn, recurse)
