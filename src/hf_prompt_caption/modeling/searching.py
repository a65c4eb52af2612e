"""Searching for captions with each row's LoRA applied."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..generation.decoder import Prompt
from ..generation.request import Request
from ..generation.search import search_captions
from .backbones.base import Backbone
from .entities import Entities
from .style_lora import StyleLora, applied, rows_by_lora


class Row(NamedTuple):
    request: Request  # With its style's decoding, its cue, and the names to steer towards.
    prompt: Prompt
    entities: Entities
    lora: StyleLora | None
    draft: "tuple[Row, list[int]] | None" = None  # What wrote the caption that stands in for the photo, and its tokens.


def search_rows(
    backbone: Backbone, rows: Sequence[Row], settings: Mapping[str, Any], aids: bool
) -> list[list[list[int]]]:
    """Each row's captions as tokens."""
    found: dict[int, list[list[int]]] = {}
    for lora, own in rows_by_lora([row.lora for row in rows]).items():
        requests, prompts = [rows[i].request for i in own], [rows[i].prompt for i in own]
        with applied(lora):
            found.update(zip(own, search_captions(backbone, requests, prompts, settings, aids), strict=True))
    return [found[i] for i in range(len(rows))]
