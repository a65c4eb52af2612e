"""Answering a request from the network. A caller sends a picture's content, and can name no path and no URL."""

import base64
import binascii
import re
from collections.abc import Iterator, Mapping
from typing import Any

from PIL import Image

from .captioning.options import REQUEST_KEYWORDS
from .pipeline import PromptCaptionPipeline
from .processing.images import load_image

MAX_PICTURE_BYTES = 100 * 2**20
# So that one request cannot take the server for long.
_MOST = {"styles": 32, "vocabulary": 1000, "max_new_tokens": 512, "num_beams": 16, "num_return_sequences": 16}
_SEARCH = "max_new_tokens min_new_tokens num_beams num_return_sequences do_sample temperature top_k top_p".split()
_KEYWORDS = (*REQUEST_KEYWORDS, "max_new_tokens", "generate_kwargs")


def read_picture(sent: Any) -> Image.Image:
    if isinstance(sent, Image.Image):  # An Inference Endpoint has decoded the request's body.
        return load_image(sent)
    if not isinstance(sent, str | bytes):
        raise ValueError("Send one picture, in base64, under `inputs`.")
    if len(sent) > MAX_PICTURE_BYTES * (1 if isinstance(sent, bytes) else 1.4):
        raise ValueError(f"The picture is over the limit of {MAX_PICTURE_BYTES >> 20} MB.")
    try:
        if isinstance(sent, str):
            sent = base64.b64decode("".join(re.sub(r"^data:[^,]*;base64,", "", sent).split()), validate=True)
    except (binascii.Error, ValueError) as error:
        raise ValueError("`inputs` must be the picture itself, in base64. Paths and URLs are not read.") from error
    return load_image({"bytes": sent, "path": "the file"})


def read_request(request: Any) -> tuple[Image.Image, dict[str, Any]]:
    """The picture and the pipeline's keywords, from `{"inputs": ..., "parameters": {...}}`."""
    if not isinstance(request, Mapping) or not request.keys() <= {"inputs", "parameters", "options"}:
        raise ValueError("A request has the picture under `inputs`, and any keywords under `parameters`.")
    keywords = _among(request.get("parameters"), _KEYWORDS, "parameters")
    search = _among(keywords.get("generate_kwargs"), _SEARCH, "generate_kwargs")
    if not isinstance(names := keywords.get("vocabulary", []), list):
        raise ValueError("`vocabulary` must be a list of names. Paths and URLs are not read.")
    styles = len(chosen) if isinstance(chosen := keywords.get("style"), list) else 1
    for key, size in [*keywords.items(), *search.items(), ("styles", styles), ("vocabulary", len(names))]:
        if key in _MOST and isinstance(size, int | float) and size > _MOST[key]:
            raise ValueError(f"The limit for {key} is {_MOST[key]:,}.")
    return read_picture(request.get("inputs")), keywords


def _among(given: Any, known: Any, name: str) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise ValueError(f"`{name}` must be an object.")
    if unknown := [str(key)[:80] for key in given or {} if key not in known]:
        raise ValueError(f"`{name}` cannot have {', '.join(unknown[:5])}. These exist: {', '.join(known)}.")
    return {key: value for key, value in (given or {}).items() if value is not None}


def answer(captioner: PromptCaptionPipeline, request: Any) -> list[dict[str, Any]]:
    """Raises ValueError, with a message for the caller, if the request is at fault."""
    picture, keywords = read_request(request)
    try:
        return list(captioner(picture, **keywords))
    except TypeError as error:
        raise ValueError(error) from error


def answer_by_style(
    captioner: PromptCaptionPipeline, picture: Image.Image, keywords: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """Each style's result as soon as it is made. The picture is encoded once."""
    prepared = captioner.preprocess({"image": picture, **keywords})
    each = [{"style": [style]} for style in prepared.options.get("style", ())]
    for own in each or [{}]:
        (answers,) = captioner.forward([prepared._replace(options=prepared.options | own)])
        yield from captioner.postprocess(answers)
