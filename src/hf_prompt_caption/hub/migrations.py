"""Upgrading what earlier versions stored, once, as it is read. Nothing after this knows of a format's version."""

from typing import Any

CONFIG_VERSION = 2
PROCESSOR_VERSION = 2
STYLE_VERSION = 7


def check_version(version: object, newest: int) -> int:
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"The checkpoint is damaged: its format_version is {version!r}. Download or save it again.")
    if version > newest:
        raise ValueError(
            f"The checkpoint has format version {version}, and this release reads up to {newest}. "
            "Upgrade hf_prompt_caption to open it."
        )
    return version


def upgrade_processor(stored: dict[str, Any]) -> dict[str, Any]:
    """Version 2 of `processor_config.json`, like that of `config.json`, only added settings that may be absent."""
    check_version(stored.get("format_version"), PROCESSOR_VERSION)
    return stored | {"format_version": PROCESSOR_VERSION}


def upgrade_style(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """The content of a `style.json` in today's layout. It gives the captions that it always gave."""
    if version == STYLE_VERSION:
        return stored
    style = dict(stored)
    flags = dict(style["decoding"])
    if version == 1:
        flags.setdefault("entity_bonus", 0.0)
    if version <= 3:
        flags.setdefault("second_tries", False)

    # Up to version 6, all of these were flags in "decoding". Whatever is left there is refused as unknown.
    whole_draft = flags.pop("whole_draft", False)
    lora_drafts = flags.pop("lora_drafts", True)
    drafter = flags.pop("draft_style", None)
    if whole_draft and drafter is None:
        raise ValueError("whole_draft needs a draft_style.")
    if drafter is not None:
        style["rewords"] = {"style": drafter, "whole_sentence": whole_draft, "from_editor": not lora_drafts}
        style["rewords"]["lends_lora"] = True
    style["steering"] = {
        "entity_bonus": flags.pop("entity_bonus", 5.0),
        "word_pooling": {
            "words": flags.pop("style_words", []),
            "bonus": flags.pop("style_word_bonus", 1.0),
            "plain_ending_penalty": flags.pop("plain_ending_penalty", 0.0),
        },
        "voice_words": {"words": flags.pop("voice_words", {}), "budget": flags.pop("voice_budget", 0.0)},
        "silent_e": whole_draft and not lora_drafts,
    }
    style["checks"] = ["made_up_words", "missing_names", "rival_subject"] if flags.pop("second_tries", True) else []
    style["length"] = {"words": flags.pop("preferred_words", None), "chars": flags.pop("preferred_chars", None)}
    style["format"] = "keywords" if flags.pop("keywords", False) else "sentence"
    style["never_of_people"] = flags.pop("never_of_people", [])
    for key in ("sure_entity", "tiles", "blank_caption"):
        if key in flags:
            style[key] = flags.pop(key)
    style["decoding"] = flags
    return style
