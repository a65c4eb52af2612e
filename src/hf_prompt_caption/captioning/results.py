"""A caption as the pipeline returns it."""

from dataclasses import replace
from typing import Any

from ..text.names import is_said
from ..text.replacing import replace_words
from ..text.shortening import keyword_lists
from .records import Candidate, Request


def result_of(request: Request, caption: Candidate) -> dict[str, Any]:
    text = _edited(request, caption.text)
    result: dict[str, Any] = {"generated_text": text, "style": request.style.name}
    if caption.problem:
        result["problem"] = caption.problem
    if request.confidence:
        result["confidence"] = None if caption.confidence is None else round(caption.confidence, 3)
    if request.entities is None:
        result["entities"] = [fact.text for fact in caption.facts("object")]
        result["entity_scores"] = [fact.score for fact in caption.facts("object")]
    else:  # Also those that a retry gave up on.
        result["entities"] = list(request.entities)
        result["entity_scores"] = [1.0] * len(request.entities)
    if "writing" in request.style.reads:
        result["writing"] = [fact.text for fact in caption.facts("writing")]
    if request.style.cues:
        result["cues"] = [fact.text for fact in caption.facts("cue")]
    if request.entities:
        either = f"{caption.text}\n{text}"
        result["missing_entities"] = [name for name in request.entities if not is_said(name, either)]
    return result


def _edited(request: Request, text: str) -> str:
    """Keywords are edited one by one, so that a replacement leaves their commas, and none twice."""
    wording = request.wording
    if request.style.format == "keywords" and wording.replace:
        keywords = ", ".join(replace_words(keyword.strip(), wording.replace) for keyword in text.split(","))
        text, wording = next(keyword_lists(keywords, cut_off=False), ""), replace(wording, replace={})
    return wording.edit(text)
