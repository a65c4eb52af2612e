"""Encoding each training photo once, and keeping the result on disk across runs."""

import hashlib
import os
import shutil
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate.utils import gather_object
from huggingface_hub.constants import HF_HOME
from safetensors import SafetensorError
from safetensors.torch import load, save
from transformers.utils.logging import tqdm

from ..captioning.readers import cue_likeness
from ..data.training_data import Row
from ..files import replacing
from ..model import PromptCaptionModel
from ..modeling.cues import best_cues
from ..modeling.entities import EntitySettings
from ..modeling.lora import without_lora
from ..processing.kept_pictures import KEPT_PICTURES
from ..processing.processor import PromptCaptionProcessor, pixel_bytes, stack_images
from ..runtime.weights import digest
from ..text.wording import Wording
from .arguments import PromptCaptionTrainingArguments

_SPARE_BYTES = 2**28  # For checkpoints.
_CHECKSUM = "checksum"
_GPU_BATCH = 16  # One photo keeps a CPU busy.
Fetched = tuple[str | None, dict[str, Any]]


def _checksum(tensors: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """A crash can leave a file of the right size that is full of zeros."""
    return torch.tensor(
        [zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data) for name in sorted(tensors)]
    )


def _flat(features: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """An entry that is a dict of tensors has their names after a slash."""
    flat: dict[str, torch.Tensor] = {}
    for name, entry in features.items():
        if isinstance(entry, Mapping):
            flat |= {f"{name}/{key}": tensor for key, tensor in entry.items()}
        else:
            flat[name] = entry
    return flat


def _encode(model: PromptCaptionModel, photos: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    if not photos:
        return []
    names = photos[0].keys() - KEPT_PICTURES
    encoded = model.encode_images(**{name: stack_images([own[name][0] for own in photos]) for name in names})
    del encoded["image_blanks"]  # A blank is trained on like any picture.
    return [{name: batch[row] for name, batch in encoded.items()} for row in range(len(photos))]


class FeatureCache:
    """One file per photo, named after its pixels, in a folder named after the encoders' weights.

    So a renamed photo is found again, and neither an edited photo nor another model meets stale features.
    """

    def __init__(
        self, model: PromptCaptionModel, root: str | os.PathLike[str] | None = None, sentences: bool = False
    ) -> None:
        """With `sentences` it is for their vectors, which depend on the dual encoder alone."""
        frozen = [without_lora(part.named_parameters()) for part in model.runtime.models]
        if sentences:
            parts, settings = frozen[-1:], ""
        else:
            tensors, settings = model.backbone.encoding_state()
            parts = [*frozen, dict(tensors)]
        name = digest((weight for weights in parts for weight in weights.values()), f"{model.runtime.dtype}{settings}")
        base = Path(root).expanduser() if root else Path(HF_HOME, "prompt_caption", "features")
        self.folder = base / name
        self.folder.mkdir(parents=True, exist_ok=True)

    @staticmethod
    def key(pixels: Mapping[str, Any]) -> str:
        hashed = hashlib.sha256()
        for name in sorted(pixels.keys() - KEPT_PICTURES):
            hashed.update(pixel_bytes(pixels[name][0]))
        return hashed.hexdigest()[:32]

    def fetch(self, model: PromptCaptionModel, pixels: Mapping[str, Any], to_come: int = 1) -> Fetched:
        """One photo's key and features. They are not stored, and have no key, if `to_come` like them would not fit."""
        return self.fetch_all(model, [pixels], to_come)[0]

    def fetch_all(self, model: PromptCaptionModel, photos: Sequence[Mapping[str, Any]], to_come: int) -> list[Fetched]:
        """The same for several photos, of which the new ones are encoded together."""
        keys = [self.key(pixels) for pixels in photos]
        found: dict[str, Fetched] = {}
        for key in keys:
            with suppress(FileNotFoundError, SafetensorError):
                found[key] = (key, self.read(key))
        new = {key: pixels for key, pixels in zip(keys, photos, strict=True) if key not in found}
        for key, features in zip(new, _encode(model, [*new.values()]), strict=True):
            needed = to_come * sum(one.nbytes for one in _flat(features).values()) + _SPARE_BYTES
            fits = needed <= shutil.disk_usage(self.folder).free
            if fits:
                self.write(key, features)
            found[key] = (key if fits else None, features)
        return [found[key] for key in keys]

    def read(self, key: str) -> dict[str, Any]:
        features: dict[str, Any] = {}
        tensors = load((self.folder / f"{key}.safetensors").read_bytes())
        if not torch.equal(tensors.pop(_CHECKSUM, torch.empty(0)), _checksum(tensors)):
            raise SafetensorError(f"The cached features {key} are damaged.")
        for name, tensor in tensors.items():
            outer, _, inner = name.partition("/")
            if inner:
                features.setdefault(outer, {})[inner] = tensor
            else:
                features[outer] = tensor
        return features

    def write(self, key: str, features: Mapping[str, Any]) -> None:
        tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in _flat(features).items()}
        with replacing(self.folder / f"{key}.safetensors", shared=True) as file:
            file.write(save(tensors | {_CHECKSUM: _checksum(tensors)}))


class Encoded(NamedTuple):
    key: str | None = None  # In the cache, if it is there.
    entities: Sequence[str] = ()
    problem: tuple[str, str] | None = None  # Why it cannot be used: the kind of fault, and its details.
    cues: Mapping[str, Sequence[str]] = {}  # By style.


def _retrieved(model: PromptCaptionModel, key: str | None, photo: Mapping[str, Any], entities: bool) -> Encoded:
    """Retrieved entities, not the caption's own nouns, so that the prompt learns how far to trust them."""
    cued = model.style_bank.cue_vectors
    if model.retriever is None or not (entities or cued):
        return Encoded(key)
    embed = photo.get("image_embeds")
    if embed is None:
        embed = model.retriever.embed_images(photo["entity_pixel_values"])[0]
    cues = {
        name: best_cues(model.style_bank[name].cues, cue_likeness(model, name, embed), Wording().is_banned)[:1]
        for name in cued
    }
    names = model.retriever.retrieve(embed, EntitySettings.of(model.config), None).names if entities else []
    return Encoded(key, names, cues=cues)


def encode_photos(
    rows: Sequence[Row],
    model: PromptCaptionModel,
    processor: PromptCaptionProcessor,
    cache: FeatureCache | None,
    args: PromptCaptionTrainingArguments,
) -> list[Encoded]:
    """The processes of each machine share the work, since machines need not share a disk."""
    workers = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if args.world_size > 1 else 1
    own = range(args.local_process_index % workers, len(rows), workers)
    batch_size = 1 if model.device.type == "cpu" else _GPU_BATCH
    found = []
    hidden = args.disable_tqdm or args.local_process_index > 0 or not rows
    indices = iter(tqdm(own, desc="Encoding photos", unit="photo", disable=hidden))
    while batch := list(islice(indices, batch_size)):
        photos = {}
        for index in batch:
            try:
                photos[index] = processor(images=[rows[index].image], tiles=rows[index].options.tiles)
            except (OSError, ValueError, TypeError) as error:
                kind = "a missing photo" if isinstance(error, FileNotFoundError) else "an unreadable photo"
                found.append((index, Encoded(problem=(kind, str(error)))))
        uncached: list[Fetched] = [(None, {})] * len(photos)
        fetched = cache.fetch_all(model, [*photos.values()], len(rows) - batch[0]) if cache else uncached
        for index, (key, features) in zip(photos, fetched, strict=True):
            cache = cache if key else None  # One photo without room means that all will be encoded as they are needed.
            found.append((index, _retrieved(model, key, {**photos[index], **features}, args.entities)))
    # Where machines differ, the worst outcome is taken by all, so that they keep in step.
    found = sorted(gather_object(found), key=lambda item: (item[1].problem is not None, item[1].key is None))
    by_index = dict(found)
    return [by_index[index] for index in range(len(rows))]
