"""Reading a request from the network. A caller sends a picture's content, and can name no path, URL or writer."""

import base64
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from PIL import Image

from .captioning.options import REQUEST_KEYWORDS, check_options
from .captioning.requests import asked_styles
from .captioning.styles import Styles
from .generation.decoding import check_generate_kwargs
from .pipeline import PromptCaptionPipeline
from .processing.images import load_image

MAX_PICTURE_BYTES = 100 * 2**20
MAX_BODY_BYTES = MAX_PICTURE_BYTES * 3 // 2  # In base64, with line breaks.
MAX_JSON_VALUES = 50_000  # Once parsed, an empty list takes 25 times its size.
MAX_VOCABULARY = 1000
MAX_WORK = 8192  # In tokens over all beams and styles. One caption is about 200.
_WORK_OF_A_TILE = 64
_WORK_OF_A_NAME = 4
_LEAST_WORK_OF_A_STYLE = 100  # Its prompt is read, however few tokens follow.

LEAST_TEMPERATURE = 0.01  # Far below it, the probabilities overflow.
_SEARCH_RANGES: dict[str, tuple[type, float, float]] = {
    "max_new_tokens": (int, 1, 512),
    "max_length": (int, 1, 512),
    "min_new_tokens": (int, 0, 512),
    "min_length": (int, 0, 512),
    "num_beams": (int, 1, 16),
    "num_return_sequences": (int, 1, 16),
    "temperature": (float, LEAST_TEMPERATURE, 100),
    "top_k": (int, 0, 1_000_000),
    "top_p": (float, 0, 1),
    "typical_p": (float, 0.01, 1),
}
_SEARCH_SWITCHES = ("do_sample", "early_stopping")
_SEARCH_KEYS = (*_SEARCH_RANGES, *_SEARCH_SWITCHES)
_SEARCH_NAMES = ("generate_kwargs", "generation_parameters")  # The second is the Hub's name in its image-to-text task.
_KEYWORDS = (*REQUEST_KEYWORDS, "max_new_tokens", *_SEARCH_NAMES)
# In a query string, every value is text. These hold JSON there.
_NOT_TEXT = {
    *_SEARCH_KEYS,
    *_SEARCH_NAMES,
    *"""
    banned_words confidence entities entity_min_similarity entity_temperature entity_threshold entity_top_k facts
    max_chars max_words replace seed style_strength tiles vocabulary
    """.split(),
}


@dataclass(frozen=True)
class Parameters:
    """A request's checked parameters."""

    keywords: dict[str, Any]  # Those that each picture of a batch may have of its own.
    generate_kwargs: dict[str, Any]
    work: int


def styles_of(captioner: PromptCaptionPipeline) -> Styles:
    return Styles({name: captioner.model.style_bank[name] for name in captioner.model.styles})


def read_json(content: bytes) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a number")

    def whole_number(digits: str) -> int:
        if not -(2**63) <= int(digits) < 2**64:  # torch cannot take it.
            raise ValueError(f"a number of {len(digits)} digits is too large")
        return int(digits)

    if sum(content.count(sign) for sign in (b"[", b"{", b",")) > MAX_JSON_VALUES:
        raise ValueError(f"The request is over the limit of {MAX_JSON_VALUES:,} JSON values.")
    try:
        return json.loads(content, parse_constant=refuse, parse_int=whole_number)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The request is not JSON that can be read: {error}") from error


def read_body(content: bytes, query: Mapping[str, str]) -> dict[str, Any]:
    """`{"inputs": ..., "parameters": {...}}`, from an HTTP body that is either that or a picture's file."""
    is_json = re.match(rb"(\xef\xbb\xbf)?\s*[{\[]", content)
    request = _checked_request(read_json(content) if is_json else {"inputs": content})
    parameters = _among(request.get("parameters"), _KEYWORDS, "parameters")
    return {"inputs": request.get("inputs"), "parameters": {**query, **parameters}}


def read_picture(sent: object, field: str = "inputs", name: str = "the file") -> Image.Image:
    if isinstance(sent, Image.Image):  # An inference server has decoded the request's body.
        return load_image(sent)
    if isinstance(sent, str):
        encoded = re.sub(r"(?i)^data:[^,]*;base64,", "", sent)
        try:
            sent = base64.b64decode(encoded.encode("ascii").translate(None, b" \t\r\n"), validate=True)
        except ValueError as error:
            raise ValueError(
                f"`{field}` must be the picture itself, in base64. Paths and URLs are not read."
            ) from error
    if not isinstance(sent, bytes):
        raise ValueError(f"Send one picture, in base64, under `{field}`.")
    if len(sent) > MAX_PICTURE_BYTES:
        raise ValueError(f"The picture is over the limit of {MAX_PICTURE_BYTES >> 20} MB.")
    return load_image({"bytes": sent, "path": name})


def read_parameters(captioner: PromptCaptionPipeline, given: object) -> Parameters:
    """Raises ValueError or TypeError, with a message for the caller."""
    keywords = _among(given, _KEYWORDS, "parameters")
    generate_kwargs = _take_generate_kwargs(keywords)
    names = keywords.get("vocabulary", [])
    if not isinstance(names, list):
        raise ValueError("`vocabulary` must be a list of names. Paths and URLs are not read.")
    if len(names) > MAX_VOCABULARY:
        raise ValueError(f"The limit for vocabulary is {MAX_VOCABULARY:,}.")
    options = check_options(captioner.model.config, keywords)

    work = _WORK_OF_A_NAME * len(names)
    for style in asked_styles(options, captioner.model.config, styles_of(captioner)):
        settings = style.decoding.settings(generate_kwargs)
        searches = settings["num_beams"] * (settings["num_return_sequences"] if settings["do_sample"] else 1)
        work += max(searches * settings["max_new_tokens"], _LEAST_WORK_OF_A_STYLE)
        work += _WORK_OF_A_TILE * (options.get("tiles", style.tiles) - 1)
    if work > MAX_WORK:
        raise ValueError(
            f"The request is the work of {work:,} tokens (styles x beams x max_new_tokens), and the limit is "
            f"{MAX_WORK:,}. Ask for less, or send several requests."
        )
    return Parameters(keywords, generate_kwargs, work)


def _take_generate_kwargs(keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove the settings of the search from `keywords`, under each of their names, and check them."""
    parts = [_among(keywords.pop(name, None), _SEARCH_KEYS, name) for name in _SEARCH_NAMES]
    if "max_new_tokens" in keywords:
        parts.append({"max_new_tokens": keywords.pop("max_new_tokens")})
    settings: dict[str, Any] = {}
    for part in parts:
        for key, value in part.items():
            if key in settings:
                raise ValueError(f"{key} is given twice. Give it once.")
            settings[key] = value
    if settings.get("temperature") == 0 and not settings.get("do_sample"):  # A common way to say "do not sample".
        del settings["temperature"]
    for key, value in settings.items():
        if key in _SEARCH_RANGES:
            settings[key] = checked_number(key, value, *_SEARCH_RANGES[key])
        elif not isinstance(value, bool):
            raise ValueError(f"{key} must be true or false, not {value!r:.80}.")
    return check_generate_kwargs(settings)


def checked_number(name: str, value: object, kind: type, least: float, most: float) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float) or (kind is int and value % 1):
        raise ValueError(f"{name} must be a {'whole ' if kind is int else ''}number, not {value!r:.80}.")
    if not least <= value <= most:
        raise ValueError(f"The limit for {name} is from {least:,} to {most:,}, so it cannot be {value!r:.80}.")
    return kind(value)


def _checked_request(request: object) -> Mapping[str, Any]:
    if not isinstance(request, Mapping) or not request.keys() <= {"inputs", "parameters", "options"}:
        raise ValueError("A request has the picture under `inputs`, and any keywords under `parameters`.")
    return request


def _among(given: object, known: Collection[str], name: str) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ValueError(f"`{name}` must be an object.")
    unknown = [str(key)[:80] for key in given if key not in known]
    if unknown:
        raise ValueError(f"`{name}` cannot have {', '.join(unknown[:5])}. These exist: {', '.join(known)}.")
    return {key: _from_query(key, value) for key, value in given.items() if value is not None}


def _from_query(key: str, value: Any) -> Any:
    if key in _NOT_TEXT and isinstance(value, str):
        with suppress(ValueError):  # The keyword's own check then says what it takes.
            return read_json({"True": "true", "False": "false"}.get(value, value).encode())
    return value


def answer(captioner: PromptCaptionPipeline, request: object) -> list[dict[str, Any]]:
    """Raises ValueError, with a message for the caller, if the request is at fault."""
    checked = _checked_request(request)
    try:
        parameters = read_parameters(captioner, checked.get("parameters"))
        picture = read_picture(checked.get("inputs"))
        return list(captioner(picture, **parameters.keywords, generate_kwargs=parameters.generate_kwargs))
    except TypeError as error:
        raise ValueError(error) from error
