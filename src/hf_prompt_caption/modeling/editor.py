"""The editor: a LoRA that rewords a sentence without seeing a photo.

It turns a user's sentences plain, so that a voice can learn the way back, and it fits a voice's caption to a length.
It has also learned many voices, so a new voice's LoRA starts as a copy of it.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import torch

from ..generation.decoder import DecoderInput
from ..generation.decoding import Decoding
from ..generation.request import Request
from ..generation.search import search_captions
from .backbones.base import Backbone
from .style_lora import applied

PLAIN = "plain"
VOICE_VECTORS = 8


def editing_prompt(backbone: Backbone, sentence: str, task: str, opening: Sequence[int] = ()) -> DecoderInput:
    """`task` is `PLAIN` or a length's name."""
    return DecoderInput(backbone.stand_in(sentence), None, f"Make it {task}.", [*opening])


def voice_prompt(backbone: Backbone, name: str) -> torch.Tensor:
    """The vectors with which the editor takes on a voice of this name."""
    words = backbone.tokenize(f" {name.lower().replace('_', ' ').replace('-', ' ')} voice:")
    return backbone.embed((words * VOICE_VECTORS)[:VOICE_VECTORS])


@torch.no_grad()
def plain_captions(model: Any, sentences: Sequence[str]) -> list[str]:
    """What each sentence shows, as `factual` would put it."""
    backbone, longest = model.backbone, max(len(model.backbone.tokenize(one)) for one in sentences)
    decoding = Decoding(
        {"num_beams": 1, "max_new_tokens": longest + 8, "no_repeat_ngram_size": 5}, narrowing_search=True
    )
    requests = [Request(row, None, decoding=decoding) for row in range(len(sentences))]
    with applied(model.style_bank.editor), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Passing `no_repeat_ngram_size`")  # It is meant for the new tokens alone.
        found = search_captions(
            backbone, requests, [editing_prompt(backbone, one, PLAIN) for one in sentences], {}, False
        )
    return [backbone.token_index.decode(own[0]).strip() for own in found]
