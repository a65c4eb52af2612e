"""Noticing that steering has failed, and what to ask for in its place."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ..generation.request import Request
from ..text.names import NameFinder, is_said
from ..text.plain_words import PLAIN_SHARES
from ..text.replacing import replace_words
from ..text.sentences import quotations, split_words
from ..text.words import PERSONS
from .searching import Row

# Cosines in SigLIP. A rival is a thing of the sure name's kind, and far less like the photo.
_SAME_KIND, _FAR_LESS = 0.85, 0.06


def second_try(
    model: Any, asked: Request, row: Row, tokens: Sequence[int], image_embeds: torch.Tensor | None = None
) -> Request | None:
    """A request that should give a sounder caption than these tokens, or None if they will do."""
    decoding, text = row.request.decoding, model.backbone.token_index.decode(tokens)
    if not decoding.second_tries:
        return None
    if not asked.common_words and _dodges_a_ban(model, asked, text):
        return replace(asked, common_words=True)
    said = [name for name in asked.entities or () if is_said(name, text)]
    if decoding.entity_bonus and len(said) < len(asked.entities or ()):
        # A search that is pushed towards a name that it cannot place rambles. A text-only model needs some names.
        return replace(asked, entities=said or (None if model.backbone.reads_vectors else []))
    retrieved = asked.entities is None and asked.vocabulary is None and not asked.prompt
    if retrieved and image_embeds is not None and (rival := _rival(model, row, text, image_embeds[asked.image])):
        # The model goes on from the sure name. Steered towards it, it would keep the rival and add the name at the end.
        name, start = row.entities.names[0], re.match(rf".*?\b{re.escape(rival)}\b", text.strip(), re.IGNORECASE)
        return replace(asked, prompt=replace_words(start[0], {rival: name})) if start else None
    return None


def _dodges_a_ban(model: Any, asked: Request, text: str) -> bool:
    """Whether a word was put together to get round one, as "teddybear" and "zebradiers" are."""
    if not (banned := [word.lower() for word in asked.wording.banned_words if word.isalpha()]):
        return False
    names = model.retriever.names if model.retriever else ()
    known = NameFinder(split_words(" ".join([asked.prompt, *(asked.entities or ()), *quotations(text), *names])))
    rare = [word for word in split_words(text) if word not in PLAIN_SHARES and word not in known]
    made = [word for word in rare if len(model.backbone.token_index.encode(word)) > 1]
    # A small language model also starts on a word such as "teddy" and ends it as another.
    return any(model.backbone.reads_vectors or one in word or one[:2] == word[:2] for word in made for one in banned)


def _rival(model: Any, row: Row, text: str, image_embed: torch.Tensor) -> str | None:
    """The caption's subject, if it has taken the place of a name that retrieval is sure of: a giraffe for a cheetah."""
    (names, scores), bar, retriever = row.entities, row.request.decoding.sure_entity, model.retriever
    if bar is None or not names or scores[0] < bar or is_said(names[0], text):
        return None
    things = (name for part, name in NameFinder(retriever.names).parts(text) if name and part not in PERSONS)
    if (subject := next(things, None)) is None or is_said(subject, " ".join(names)):
        return None
    sure, rival = (retriever.vectors[retriever.names.index(name)] for name in (names[0], subject))
    return subject if sure @ rival >= _SAME_KIND and (sure - rival) @ image_embed.float().cpu() >= _FAR_LESS else None
