"""The one pass over the training photos: checking them, finding their entities, and caching their features."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from accelerate.utils import gather_object
from transformers.utils.logging import tqdm

from ..data.training_data import Row
from ..modeling.entities import EntitySettings
from ..modeling.model import PromptCaptionModel
from ..processing.processor import PromptCaptionProcessor
from .arguments import PromptCaptionTrainingArguments
from .feature_cache import FeatureCache


class Encoded(NamedTuple):
    key: str | None = None  # In the cache, if it is there.
    entities: Sequence[str] = ()
    problem: tuple[str, str] | None = None  # Why it cannot be used: the kind of fault, and its details.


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
        if model.retriever is not None and args.entities:
            embed = features.get("image_embeds")
            embed = model.retriever.embed_images(pixels["entity_pixel_values"])[0] if embed is None else embed
            entities = model.retriever.retrieve(embed, EntitySettings.of(model.config), None).names
        found.append((index, Encoded(key, entities)))
    # Where machines differ, the worst outcome is taken by all, so that they keep in step.
    found = sorted(gather_object(found), key=lambda item: (item[1].problem is not None, item[1].key is None))
    by_index = dict(found)
    return [by_index[index] for index in range(len(rows))]
