"""A style's decoding defaults, and how a call's arguments combine with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from transformers import GenerationConfig

_BASE = {"max_new_tokens": 40, "num_beams": 3, "num_return_sequences": 1, "do_sample": False}
_CALLABLES = {"logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn", "streamer"}
_BEAM_ONLY = {"length_penalty", "early_stopping"}
_SAMPLING_ONLY = {"temperature", "top_k", "top_p", "min_p", "typical_p"}
# Their results would be lost, because rows are decoded in groups and only the tokens are merged.
_UNSUPPORTED = {
    "return_dict_in_generate",
    "output_scores",
    "output_logits",
    "output_attentions",
    "output_hidden_states",
}
_KNOWN = {key for key in vars(GenerationConfig()) if not key.startswith("_")} - {"transformers_version"} | _CALLABLES


@dataclass
class Decoding:
    """How one style is decoded unless a call says otherwise."""

    generate_kwargs: dict[str, Any] = field(default_factory=dict)
    style_words: list[str] = field(default_factory=list)  # See `StyleWordPooling`.
    style_word_bonus: float = 1.0
    never_of_people: list[str] = field(default_factory=list)  # See `PersonGuard`.

    def __post_init__(self) -> None:
        self.generate_kwargs = check_generate_kwargs(self.generate_kwargs)
        for words in (self.style_words, self.never_of_people):
            if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
                raise TypeError(f"Expected a list of words, not {words!r:.80}.")

    def settings(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments for transformers' `generate`: the call's, else the style's, else the package's."""
        settings = {**_BASE, **self.generate_kwargs, **overrides}
        if "num_beams" not in overrides:
            if overrides.get("do_sample") or "streamer" in overrides:
                settings["num_beams"] = 1
            elif not settings["do_sample"]:
                settings["num_beams"] = max(settings["num_beams"], settings["num_return_sequences"])
        idle = (_BEAM_ONLY if settings["num_beams"] == 1 else set()) | (
            set() if settings["do_sample"] else _SAMPLING_ONLY
        )
        for key in sorted(idle & overrides.keys()):
            need = "num_beams above 1" if key in _BEAM_ONLY else "do_sample=True"
            raise ValueError(f"{key} has no effect without {need}.")
        return {key: value for key, value in settings.items() if key not in idle}


def check_generate_kwargs(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse what `generate` would not honour, and return the rest in one spelling."""
    if not isinstance(kwargs, Mapping):
        raise TypeError(f"generate_kwargs must be a dict, not {kwargs!r:.80}.")
    given = {key: value for key, value in kwargs.items() if value is not None}
    if config := given.pop("generation_config", None):
        given = {**{key: value for key, value in config.to_diff_dict().items() if key in _KNOWN}, **given}
    # transformers would count the prefix's hundred positions, which are none of the caller's concern.
    for total, new in (("max_length", "max_new_tokens"), ("min_length", "min_new_tokens")):
        if total in given:
            if new in given:
                raise ValueError(f"Give {new} or {total}, not both.")
            given[new] = given.pop(total)
    if unknown := sorted(given.keys() - _KNOWN):
        raise TypeError(f"Unknown generation setting: {', '.join(unknown)}. See transformers.GenerationConfig.")
    if unsupported := sorted(key for key in _UNSUPPORTED if given.get(key)):
        raise ValueError(f"{', '.join(unsupported)} is not supported: generation returns tokens only.")
    if given.get("use_cache") is False:
        raise ValueError("use_cache=False is not supported: the prefix is only kept in the cache.")
    for key in ("max_new_tokens", "num_beams", "num_return_sequences"):
        check_count(key, given.get(key, 1), 1)
    return given


def check_count(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r:.80}.")
