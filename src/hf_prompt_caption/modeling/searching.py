"""Searching for captions with each row's LoRA applied."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..generation.decoder import DecoderInput
from ..generation.request import Request
from ..generation.search import search_captions
from ..generation.strength import Plain
from .backbones.base import Backbone
from .entities import Entities
from .style_lora import StyleLora, applied, grouped


class Row(NamedTuple):
    request: Request  # With its style's decoding, its cue, and the names to steer towards.
    prompt: DecoderInput
    entities: Entities
    lora: StyleLora | None
    draft: "tuple[Row, list[int]] | None" = None  # What wrote the caption that stands in for the photo, and its tokens.
    plain: "Row | None" = None  # What the style is set against, at a strength other than 1.


def search_rows(
    backbone: Backbone, rows: Sequence[Row], settings: Mapping[str, Any], aids: bool
) -> list[list[list[int]]]:
    """Each row's captions as tokens."""
    found: dict[int, list[list[int]]] = {}
    for (lora, _), own in grouped([(row.lora, row.plain is None) for row in rows]).items():
        requests, prompts, plain = [rows[i].request for i in own], [rows[i].prompt for i in own], None
        if against := [other for i in own if (other := rows[i].plain)]:
            plain = Plain([other.prompt for other in against], partial(applied, against[0].lora))
        with applied(lora):
            found.update(zip(own, search_captions(backbone, requests, prompts, settings, aids, plain), strict=True))
    return [found[i] for i in range(len(rows))]
