"""Turning checked keywords into one request for each style."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..modeling.config import PromptCaptionConfig
from ..modeling.entities import ENTITY_KEYWORDS, EntitySettings
from ..modeling.style import Style
from ..text.wording import Wording
from .records import Candidate, Picture, Request
from .styles import PLAIN_STYLE, Styles, mixed_length, prompt_alone, split_style, written_once


def requests_for(
    picture: Picture,
    options: Mapping[str, Any],
    config: PromptCaptionConfig,
    styles: Styles,
    generate_kwargs: Mapping[str, Any] | None = None,
) -> list[Request]:
    """`options` are from `check_request`. `generate_kwargs` are checked too, and may have `decoding_aids`."""
    settings = dict(generate_kwargs or {})
    aids = settings.pop("decoding_aids", True)
    draft = Candidate(options["draft"]) if options.get("draft") else None
    strength = options.get("style_strength", 1.0)
    asked = asked_styles(options, config, styles)
    if draft is not None:
        _check_draft(asked, rewording_is_off=strength == 0 or not aids)
    requests = []
    for style in asked:
        own_name = _own_name(style, options, styles)
        if strength == 0:
            style, own_name = _at_no_strength(style, styles), PLAIN_STYLE
        if not aids:
            style = prompt_alone(style)
        elif "streamer" in settings:
            style = written_once(style)
        request = Request(
            picture=picture,
            style=style,
            retrieval=EntitySettings.of(config, **{key: options.get(key) for key in ENTITY_KEYWORDS}),
            entities=tuple(options["entities"]) if "entities" in options else None,
            vocabulary=options.get("vocabulary"),
            facts=options.get("facts", {}),
            draft=draft if style.rewords else None,
            opening=options.get("prompt", ""),
            language=options.get("language", ""),
            wording=Wording.of(options),
            strength=1.0 if own_name == PLAIN_STYLE else strength,
            tiles=options.get("tiles"),
            generate_kwargs=settings,
            seed=_own_seed(options.get("seed"), picture, own_name),
            confidence=options.get("confidence", False),
        )
        requests.append(request)
    return requests


def asked_styles(options: Mapping[str, Any], config: PromptCaptionConfig, styles: Styles) -> list[Style]:
    if options.get("instruction"):
        return [styles.instructed(options["instruction"])]
    return [styles.named(name) for name in options.get("style", [config.default_style])]


def _check_draft(asked: Sequence[Style], rewording_is_off: bool) -> None:
    """Refuse a draft that nothing would read. Among several styles, those that reword nothing pass it over."""
    if not any(style.rewords for style in asked):
        raise ValueError(f"`draft` is for a voice that rewords a caption, which {asked[0].name!r} does not.")
    if rewording_is_off:
        raise ValueError("`draft` cannot be used with style_strength=0 or decoding_aids=False, which reword nothing.")


def _at_no_strength(style: Style, styles: Styles) -> Style:
    """The plain style under this one's name, and at any length that this one is mixed with."""
    length = mixed_length(style)
    plain = styles.named(f"{PLAIN_STYLE}+{length}" if length else PLAIN_STYLE)
    return replace(plain, name=style.name)


def _own_name(style: Style, options: Mapping[str, Any], styles: Styles) -> str | None:
    """The checkpoint's name for a style, without any length."""
    if options.get("instruction") or style.name is None:
        return None
    return split_style(styles.by_name, style.name)[0]


def _own_seed(seed: int | None, picture: Picture, style: str | None) -> int | None:
    """With one seed for all, every picture's captions would take the same turns."""
    return None if seed is None else zlib.crc32(f"{seed} {style}".encode(), picture.digest)
