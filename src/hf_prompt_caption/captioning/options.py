"""Checking the keywords of a call, and turning them into one request per caption."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, cast

from ..checks import check_count, check_text
from ..generation.request import Request
from ..modeling.config import PromptCaptionConfig
from ..modeling.entities import ENTITY_KEYWORDS, MAX_ENTITIES, EntitySettings
from ..modeling.mixing import split_style
from ..processing.tiles import check_tiles
from ..processing.vocabulary import read_vocabulary
from ..text.names import clean_names
from ..text.wording import WORDING_KEYWORDS, Wording, check_wording

PLAIN_STYLE = "factual"  # What a style is at strength 0.
INSTRUCTED = "instruction"  # The style of a result that an instruction asked for.
MAX_STRENGTH = 2
PIPELINE_KEYWORDS = (*WORDING_KEYWORDS, "seed", "tiles", "confidence", "style_strength", "instruction")
REQUEST_KEYWORDS = ("style", "entities", "vocabulary", "prompt", *ENTITY_KEYWORDS, *PIPELINE_KEYWORDS)
_RETRIEVAL_KEYWORDS = frozenset({"vocabulary", *ENTITY_KEYWORDS}) - {"entity_template"}


def check_options(config: PromptCaptionConfig, options: Mapping[str, Any]) -> dict[str, Any]:
    """Validate keywords that were given together, and read any vocabulary. `style` comes back as a list."""
    if unknown := sorted(map(str, options.keys() - set(REQUEST_KEYWORDS))):
        raise TypeError(f"Unknown setting: {', '.join(unknown)}. These exist: {', '.join(REQUEST_KEYWORDS)}.")
    given = {key: value for key, value in options.items() if value is not None}
    if retrieval := sorted(given.keys() & _RETRIEVAL_KEYWORDS):
        if "entities" in given:
            raise ValueError(f"`entities` replaces retrieval, so {', '.join(retrieval)} would be ignored. Give one.")
        if config.dual_encoder is None:
            raise ValueError(f"This model has no dual encoder, so {', '.join(retrieval)} cannot be used.")
    EntitySettings.of(config, **{key: given.get(key) for key in ENTITY_KEYWORDS})
    if "style" in given:
        given["style"] = list(given["style"]) if isinstance(given["style"], list | tuple) else [given["style"]]
        for name in given["style"] or [[]]:
            split_style(config.styles, name)
    if "style_strength" in given:
        given["style_strength"] = _checked_strength(config, given["style_strength"])
    if "instruction" in given:
        if not (instruction := check_text("instruction", given["instruction"])):
            raise ValueError("The instruction is empty.")
        if "style" in given:
            raise ValueError("An instruction is a style of its own, so it cannot be mixed with `style`. Give one.")
        given["instruction"] = instruction
    if "entities" in given:
        given["entities"] = clean_names(given["entities"], "`entities`")
        if len(given["entities"]) > MAX_ENTITIES:
            raise ValueError(f"`entities` takes up to {MAX_ENTITIES} names. To choose among more, use vocabulary=.")
    if "vocabulary" in given:
        given["vocabulary"] = read_vocabulary(given["vocabulary"])
    if "prompt" in given:
        given["prompt"] = check_text("prompt", given["prompt"])
    check_count("seed", given.get("seed", 0), 0)
    check_tiles(given.get("tiles", 1))
    if not isinstance(given.get("confidence", False), bool):
        raise TypeError(f"confidence must be True or False, not {given['confidence']!r:.80}.")
    given |= check_wording(given)
    Wording.of(given)
    return given


def _checked_strength(config: PromptCaptionConfig, strength: Any) -> float:
    if isinstance(strength, bool) or not isinstance(strength, Real) or not 0 <= cast(float, strength) <= MAX_STRENGTH:
        raise ValueError(f"style_strength must be a number from 0 to {MAX_STRENGTH}, not {strength!r:.80}.")
    if strength != 1 and PLAIN_STYLE not in config.styles:
        raise ValueError(f"style_strength sets a style against {PLAIN_STYLE!r}, which this model lacks.")
    return float(strength)


def requests_for_image(config: PromptCaptionConfig, image: int, *layers: Mapping[str, Any]) -> list[Request]:
    """One request per style, from checked options of which the later override the earlier."""
    options: dict[str, Any] = {} if config.dual_encoder else {"entities": []}
    for layer in layers:
        if layer.keys() & _RETRIEVAL_KEYWORDS:
            options.pop("entities", None)
        if "style" in layer:
            options.pop("instruction", None)
        options.update(layer)
    if not config.styles and config.projector is not None:
        raise ValueError("This model has no styles yet, and its projector is untrained. Train it on some sentences.")
    retrieval = {key: options[key] for key in ENTITY_KEYWORDS if key in options}
    shared = (options.get("entities"), options.get("vocabulary"), retrieval, options.get("prompt", ""))
    more = {key: options[key] for key in ("seed", "tiles", "confidence", "instruction") if key in options}
    request, strength = Request(image, None, *shared, Wording.of(options), **more), options.get("style_strength", 1.0)
    if request.instruction:
        return [_at_strength(replace(request, name=INSTRUCTED), strength)]
    requests = []
    for name in options.get("style", [config.default_style]):
        style, length = (None, None) if name is None else split_style(config.styles, name)
        requests.append(_at_strength(replace(request, style=style, length=length, name=name), strength))
    return requests


def _at_strength(request: Request, strength: float) -> Request:
    if strength == 0 or request.style == PLAIN_STYLE:
        return replace(request, style=PLAIN_STYLE, instruction="")
    return replace(request, strength=strength)


def requests_for_rows(config: PromptCaptionConfig, rows: int, options: Mapping[str, Any]) -> list[Request]:
    """The model's reading of the keywords, where a list of styles, prompts or entity lists has one per row."""
    if others := [key for key in PIPELINE_KEYWORDS if key in options]:
        raise TypeError(f"{', '.join(others)} is for the pipeline, and not for the model.")
    per_row = {
        key: values
        for key in ("style", "prompt", "entities")
        if isinstance(values := options.get(key), list | tuple)
        and (key != "entities" or not all(isinstance(name, str) for name in values))
    }
    for key, values in per_row.items():
        if len(values) != rows:
            raise ValueError(
                f"`{key}` has {len(values)} entries for {rows} images. Give one per image, or one for all."
            )
    shared = check_options(config, {key: value for key, value in options.items() if key not in per_row})
    requests = []
    for row in range(rows):
        own = check_options(config, {key: values[row] for key, values in per_row.items()})
        requests += requests_for_image(config, row, shared, own)
    if len(requests) != rows:
        raise ValueError("The model takes one style per image. The pipeline takes several.")
    return requests
