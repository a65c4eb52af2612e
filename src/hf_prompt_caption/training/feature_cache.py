"""Encoding each training photo once, and keeping the result on disk across runs."""

import hashlib
import os
import shutil
import uuid
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate.utils import gather_object
from huggingface_hub.constants import HF_HOME
from safetensors import SafetensorError
from safetensors.torch import load, save
from transformers.utils.logging import tqdm

from ..data.training_data import Row
from ..modeling.entities import EntitySettings
from ..modeling.lora import without_lora
from ..modeling.model import PromptCaptionModel
from ..modeling.prompts import retrieve_cues
from ..processing.processor import PromptCaptionProcessor, pixel_bytes
from ..runtime.weights import digest
from ..text.wording import Wording
from .arguments import PromptCaptionTrainingArguments

_SPARE_BYTES = 2**28  # For checkpoints.
_CHECKSUM = "checksum"


def _checksum(tensors: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """A crash can leave a file of the right size that is full of zeros."""
    return torch.tensor(
        [zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data) for name in sorted(tensors)]
    )


def _flat(features: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """An entry that is a dict of tensors has their names after a slash."""
    inner = {f"{name}/{key}": one[key] for name, one in features.items() if isinstance(one, Mapping) for key in one}
    return inner | {name: one for name, one in features.items() if not isinstance(one, Mapping)}


class FeatureCache:
    """One file per photo, named after its pixels, in a folder named after the encoders' weights.

    So a renamed photo is found again, and neither an edited photo nor another model meets stale features.
    """

    def __init__(
        self, model: PromptCaptionModel, root: str | os.PathLike[str] | None = None, sentences: bool = False
    ) -> None:
        """With `sentences` it is for their vectors, which depend on the dual encoder alone."""
        frozen = [without_lora(part.named_parameters()) for part in model.runtime.models]
        tensors, settings = ({}, "") if sentences else model.backbone.encoding_state()
        parts = frozen[-1:] if sentences else [*frozen, tensors]
        name = digest((weight for weights in parts for weight in weights.values()), f"{model.runtime.dtype}{settings}")
        base = Path(root).expanduser() if root else Path(HF_HOME, "prompt_caption", "features")
        self.folder = base / name
        self.folder.mkdir(parents=True, exist_ok=True)

    @staticmethod
    def key(pixels: Mapping[str, Any]) -> str:
        hashed = hashlib.sha256()
        for name in sorted(pixels):
            hashed.update(pixel_bytes(pixels[name][0]))
        return hashed.hexdigest()[:32]

    def fetch(
        self, model: PromptCaptionModel, pixels: Mapping[str, Any], to_come: int = 1
    ) -> tuple[str | None, dict[str, Any]]:
        """One photo's key and features. They are not stored, and have no key, if `to_come` like them would not fit."""
        key = self.key(pixels)
        try:
            return key, self.read(key)
        except (FileNotFoundError, SafetensorError):
            features = {name: batch[0] for name, batch in model.encode_images(**pixels).items()}
        if (
            to_come * sum(one.nbytes for one in _flat(features).values()) + _SPARE_BYTES
            > shutil.disk_usage(self.folder).free
        ):
            return None, features
        self.write(key, features)
        return key, features

    def read(self, key: str) -> dict[str, Any]:
        features: dict[str, Any] = {}
        tensors = load((self.folder / f"{key}.safetensors").read_bytes())
        if not torch.equal(tensors.pop(_CHECKSUM, torch.empty(0)), _checksum(tensors)):
            raise SafetensorError(f"The cached features {key} are damaged.")
        for name, tensor in tensors.items():
            outer, _, inner = name.partition("/")
            features[outer] = features.get(outer, {}) | {inner: tensor} if inner else tensor
        return features

    def write(self, key: str, features: Mapping[str, Any]) -> None:
        # Renamed into place, so that another process never reads half a file.
        partial = self.folder / f"{uuid.uuid4().hex}.partial"
        try:
            tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in _flat(features).items()}
            partial.write_bytes(save(tensors | {_CHECKSUM: _checksum(tensors)}))
            partial.replace(self.folder / f"{key}.safetensors")
        finally:
            partial.unlink(missing_ok=True)


class Encoded(NamedTuple):
    key: str | None = None  # In the cache, if it is there.
    entities: Sequence[str] = ()
    problem: tuple[str, str] | None = None  # Why it cannot be used: the kind of fault, and its details.
    cues: Mapping[str, Sequence[str]] = {}  # By style.


def encode_photos(
    rows: Sequence[Row],
    model: PromptCaptionModel,
    processor: PromptCaptionProcessor,
    cache: FeatureCache | None,
    args: PromptCaptionTrainingArguments,
) -> list[Encoded]:
    """The processes of each machine share the work, since machines need not share a disk."""
    workers = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if args.world_size > 1 else 1
    own, found = range(args.local_process_index % workers, len(rows), workers), []
    hidden = args.disable_tqdm or args.local_process_index > 0 or not rows
    for index in tqdm(own, desc="Encoding photos", unit="photo", disable=hidden):
        try:
            pixels = processor(images=[rows[index].image])
        except (OSError, ValueError, TypeError) as error:
            kind = "a missing photo" if isinstance(error, FileNotFoundError) else "an unreadable photo"
            found.append((index, Encoded(problem=(kind, str(error)))))
            continue
        key, features = cache.fetch(model, pixels, len(rows) - index) if cache else (None, {})
        cache = cache if key else None  # One photo without room means that all will be encoded as they are needed.
        entities: list[str] = []
        # Retrieved entities, not the caption's own nouns, so that the prompt learns how far to trust them.
        cued, cues = model.style_bank.cue_vectors, {}
        if model.retriever is not None and (args.entities or cued):
            embed = features.get("image_embeds")
            embed = model.retriever.embed_images(pixels["entity_pixel_values"])[0] if embed is None else embed
            cues = {style: retrieve_cues(model, style, embed, Wording()) for style in cued}
            if args.entities:
                entities = model.retriever.retrieve(embed, EntitySettings.of(model.config), None).names
        found.append((index, Encoded(key, entities, cues=cues)))
    # Where machines differ, the worst outcome is taken by all, so that they keep in step.
    found = sorted(gather_object(found), key=lambda item: (item[1].problem is not None, item[1].key is None))
    by_index = dict(found)
    return [by_index[index] for index in range(len(rows))]
