"""Checking the keywords of a call."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from ..checks import check_count, check_text
from ..modeling.config import PromptCaptionConfig
from ..modeling.entities import ENTITY_KEYWORDS, MAX_ENTITIES, EntitySettings
from ..processing.tiles import check_tiles
from ..processing.vocabulary import read_vocabulary
from ..text.names import MAX_NAME_LENGTH, clean_names
from ..text.wording import WORDING_KEYWORDS, Wording, check_wording
from .styles import PLAIN_STYLE, split_style

MAX_STRENGTH = 2
FACT_KEYS = ("subject", "place", "date", "context")
MODEL_KEYWORDS = ("style", "entities", "vocabulary", "prompt", "draft", "facts", *ENTITY_KEYWORDS)
PIPELINE_KEYWORDS = (*WORDING_KEYWORDS, "seed", "tiles", "confidence", "style_strength", "instruction", "language")
REQUEST_KEYWORDS = (*MODEL_KEYWORDS, *PIPELINE_KEYWORDS)
_RETRIEVAL_KEYWORDS = frozenset({"vocabulary", *ENTITY_KEYWORDS}) - {"entity_template"}


def check_options(config: PromptCaptionConfig, options: Mapping[str, Any]) -> dict[str, Any]:
    """Validate keywords that were given together, and read any vocabulary. `style` comes back as a list."""
    unknown = sorted(map(str, options.keys() - set(REQUEST_KEYWORDS)))
    if unknown:
        raise TypeError(f"Unknown setting: {', '.join(unknown)}. These exist: {', '.join(REQUEST_KEYWORDS)}.")
    given = {key: value for key, value in options.items() if value is not None}
    given |= _checked_entities(config, given)
    given |= _checked_style(config, given)
    for key in given.keys() & {"prompt", "draft", "language"}:
        given[key] = check_text(key, given[key])
    if "facts" in given:
        given["facts"] = _checked_facts(given["facts"])
    check_count("seed", given.get("seed", 0), 0)
    check_tiles(given.get("tiles", 1))
    if not isinstance(given.get("confidence", False), bool):
        raise TypeError(f"confidence must be True or False, not {given['confidence']!r:.80}.")
    given |= check_wording(given)
    Wording.of(given)
    return given


def _checked_entities(config: PromptCaptionConfig, given: Mapping[str, Any]) -> dict[str, Any]:
    retrieval = ", ".join(sorted(given.keys() & _RETRIEVAL_KEYWORDS))
    if retrieval and "entities" in given:
        raise ValueError(f"`entities` replaces retrieval, so {retrieval} would be ignored. Give one.")
    if retrieval and config.dual_encoder is None:
        raise ValueError(f"This model has no dual encoder, so {retrieval} cannot be used.")
    EntitySettings.of(config, **{key: given.get(key) for key in ENTITY_KEYWORDS})
    checked: dict[str, Any] = {}
    if "entities" in given:
        checked["entities"] = clean_names(given["entities"], "`entities`")
        if len(checked["entities"]) > MAX_ENTITIES:
            raise ValueError(f"`entities` takes up to {MAX_ENTITIES} names. To choose among more, use vocabulary=.")
    if "vocabulary" in given:
        checked["vocabulary"] = read_vocabulary(given["vocabulary"])
    return checked


def _checked_style(config: PromptCaptionConfig, given: Mapping[str, Any]) -> dict[str, Any]:
    checked: dict[str, Any] = {}
    if "style" in given:
        several = isinstance(given["style"], list | tuple) and given["style"]
        checked["style"] = list(given["style"]) if several else [given["style"]]
        for name in checked["style"]:
            split_style(config.styles, name)
    if "style_strength" in given:
        strength = given["style_strength"]
        if isinstance(strength, bool) or not isinstance(strength, Real) or not 0 <= float(strength) <= MAX_STRENGTH:
            raise ValueError(f"style_strength must be a number from 0 to {MAX_STRENGTH}, not {strength!r:.80}.")
        if strength != 1 and PLAIN_STYLE not in config.styles:
            raise ValueError(f"style_strength sets a style against {PLAIN_STYLE!r}, which this model lacks.")
        checked["style_strength"] = float(strength)
    if "instruction" in given:
        checked["instruction"] = check_text("instruction", given["instruction"])
        if not checked["instruction"]:
            raise ValueError("The instruction is empty.")
        if "style" in given:
            raise ValueError("An instruction is a style of its own, so it cannot be mixed with `style`. Give one.")
    return checked


def _checked_facts(facts: object) -> dict[str, str]:
    """Without those that are empty, and in the order of `FACT_KEYS`."""
    if not isinstance(facts, Mapping):
        raise TypeError(f"facts must be a dict, such as {{'place': 'Lisbon'}}, not {facts!r:.80}.")
    for key in facts:
        if key not in FACT_KEYS:
            raise ValueError(f"facts cannot have {key!r:.80}. These exist: {', '.join(FACT_KEYS)}.")
    checked = {}
    for key in FACT_KEYS:
        text = "" if facts.get(key) is None else " ".join(check_text(f"The fact {key!r}", facts[key]).split())
        if key != "context" and len(text) > MAX_NAME_LENGTH:
            raise ValueError(f"The fact {key!r} has over {MAX_NAME_LENGTH} characters. Put longer text in 'context'.")
        if text:
            checked[key] = text
    return checked


def check_request(config: PromptCaptionConfig, *layers: Mapping[str, Any]) -> dict[str, Any]:
    """Checked keywords as one dict, in which the later override the earlier. Refuses those that cannot all be met."""
    options: dict[str, Any] = {} if config.dual_encoder else {"entities": []}
    for layer in layers:
        if layer.keys() & _RETRIEVAL_KEYWORDS:
            options.pop("entities", None)
        if "style" in layer:
            options.pop("instruction", None)
        facts = options.get("facts", {}) | layer.get("facts", {})
        options |= {**layer, "facts": _checked_facts(facts)}
    if not config.styles and config.projector is not None:
        raise ValueError("This model has no styles yet, and its projector is untrained. Train it on some sentences.")
    Wording.of(options)
    return options


def options_by_row(config: PromptCaptionConfig, rows: int, options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The model's reading of the keywords, where a list of styles, prompts, drafts or entity lists has one per row."""
    others = [key for key in PIPELINE_KEYWORDS if key in options]
    if others:
        raise TypeError(f"{', '.join(others)} is for the pipeline, and not for the model.")
    per_row = {key: values for key, values in options.items() if _is_per_row(key, values)}
    for key, values in per_row.items():
        if len(values) != rows:
            raise ValueError(
                f"`{key}` has {len(values)} entries for {rows} images. Give one per image, or one for all."
            )
    shared = check_options(config, {key: value for key, value in options.items() if key not in per_row})
    by_row = []
    for row in range(rows):
        own = check_options(config, {key: values[row] for key, values in per_row.items()})
        if len(own.get("style", ())) > 1:
            raise ValueError("The model takes one style per image. The pipeline takes several.")
        by_row.append(check_request(config, shared, own))
    return by_row


def _is_per_row(key: str, values: object) -> bool:
    if not isinstance(values, list | tuple):
        return False
    if key == "entities":
        return not all(isinstance(name, str) for name in values)
    return key in ("style", "prompt", "draft", "facts")
