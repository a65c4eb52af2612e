"""What a new voice takes from the editor, a LoRA that rewords a sentence without seeing a photo.

The editor turns a user's sentences plain, so that the voice can learn the way back. It has also learned many voices,
so the voice's LoRA starts as a copy of it.
"""

from collections.abc import Sequence

import torch

from ..captioning.records import Picture, Prompt
from ..captioning.styles import editing_text
from ..generation.decoding import Decoding
from ..generation.rows import SearchSettings
from ..modeling.backbones.base import Backbone
from ..modeling.style import Adapter
from ..modeling.style_bank import EDITOR
from ..modeling.weights import CaptionWeights
from ..writers.local import LocalWriter

PLAIN = "plain"
VOICE_VECTORS = 8


def voice_prompt(backbone: Backbone, name: str) -> torch.Tensor:
    """The vectors with which the editor takes on a voice of this name."""
    words = backbone.tokenize(f" {name.lower().replace('_', ' ').replace('-', ' ')} voice:")
    return backbone.embed((words * VOICE_VECTORS)[:VOICE_VECTORS])


def plain_captions(model: CaptionWeights, sentences: Sequence[str]) -> list[str]:
    """What each sentence shows, as `factual` would put it."""
    longest = max(len(model.backbone.tokenize(sentence)) for sentence in sentences)
    decoding = Decoding({"num_beams": 1, "max_new_tokens": longest + 8, "no_repeat_ngram_size": 5})
    settings = SearchSettings(decoding.settings({}), narrowing=True)
    prompts = [
        Prompt(Picture(), settings, Adapter(lora=EDITOR), editing_text(PLAIN), reworded=sentence)
        for sentence in sentences
    ]
    return [candidates[0].text for candidates in LocalWriter(model).write(prompts)]
