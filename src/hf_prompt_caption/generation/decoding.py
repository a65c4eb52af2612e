"""A style's decoding defaults, and how a call's arguments combine with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from transformers import GenerationConfig

from ..checks import check_count

_BASE = {"max_new_tokens": 40, "num_beams": 3, "num_return_sequences": 1, "do_sample": False}
_CALLABLES = {"logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn", "streamer"}
_BEAM_ONLY = {"length_penalty", "early_stopping"}
_SAMPLING_ONLY = {"temperature", "top_k", "top_p", "min_p", "typical_p"}
_NARROWING_KEYS = {
    *_BASE,
    *_CALLABLES - {"streamer"},
    *"""
    bad_words_ids begin_suppress_tokens length_penalty max_time min_new_tokens no_repeat_ngram_size repetition_penalty
    sequence_bias stop_strings suppress_tokens
    """.split(),
}
# Rows are decoded in groups of which only the tokens are merged, and the prefix has no tokens to work on.
_OUTPUTS = {f"output_{kind}" for kind in ("scores", "logits", "attentions", "hidden_states")}
_UNSUPPORTED = {"guidance_scale", "token_healing", "return_dict_in_generate", *_OUTPUTS}
_KNOWN = {key for key in vars(GenerationConfig()) if not key.startswith("_")} - {"transformers_version"} | _CALLABLES


@dataclass(frozen=True)
class Decoding:
    """How one style is searched for unless a call says otherwise."""

    generate_kwargs: Mapping[str, Any] = field(default_factory=dict)
    narrowing_search: bool = False  # See `search_candidates`.

    def __post_init__(self) -> None:
        object.__setattr__(self, "generate_kwargs", check_generate_kwargs(self.generate_kwargs))
        self.settings(self.generate_kwargs)  # Refuses a default that could have no effect.

    def narrows(self, settings: Mapping[str, Any]) -> bool:
        """Whether the package's own beam search is to be used. It leaves what it cannot honour to transformers'."""
        # transformers' greedy search applies these two to logits, where a beam search has log-probabilities.
        alike = settings["num_beams"] > 1 or not settings.keys() & {"repetition_penalty", "logits_processor"}
        return self.narrowing_search and alike and not settings["do_sample"] and settings.keys() <= _NARROWING_KEYS

    def settings(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments for transformers' `generate`: the call's, else the style's, else the package's."""
        settings = {**_BASE, **self.generate_kwargs, **overrides}
        if "num_beams" not in overrides:
            samples = overrides.get("do_sample") or (settings["do_sample"] and "num_beams" not in self.generate_kwargs)
            if samples or "streamer" in overrides:
                settings["num_beams"] = 1
            elif not settings["do_sample"]:
                settings["num_beams"] = max(settings["num_beams"], settings["num_return_sequences"])
        idle = _idle_keys(settings)
        for key in sorted(idle & overrides.keys()):
            need = "num_beams above 1" if key in _BEAM_ONLY else "do_sample=True"
            raise ValueError(f"{key} has no effect without {need}.")
        return {key: value for key, value in settings.items() if key not in idle}


def _idle_keys(settings: Mapping[str, Any]) -> set[str]:
    beam = _BEAM_ONLY if settings.get("num_beams") == 1 else set()
    return beam | (_SAMPLING_ONLY if settings.get("do_sample") is False else set())


def override(defaults: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `settings` over `defaults`, less the defaults of a search that `settings` turn off."""
    idle = _idle_keys(settings)
    return {**{key: value for key, value in defaults.items() if key not in idle}, **settings}


def check_generate_kwargs(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse what `generate` would not honour, and return the rest in one spelling."""
    if not isinstance(kwargs, Mapping):
        raise TypeError(f"generate_kwargs must be a dict, not {kwargs!r:.80}.")
    given = {key: value for key, value in kwargs.items() if value is not None}
    if config := given.pop("generation_config", None):
        if isinstance(config, GenerationConfig):
            config = {key: value for key, value in config.to_diff_dict().items() if key in _KNOWN}
        given = {**config, **given}
    if given.get("temperature") == 0 and not given.get("do_sample"):  # A common way to say "do not sample".
        del given["temperature"]
    if "labels" in given:
        raise TypeError("The processor's `text` is for training. To set a caption's opening words, pass prompt=.")
    # transformers would count the prefix's hundred positions, which are none of the caller's concern.
    for total, new in (("max_length", "max_new_tokens"), ("min_length", "min_new_tokens")):
        if total in given:
            if new in given:
                raise ValueError(f"Give {new} or {total}, not both.")
            given[new] = given.pop(total)
    if unknown := sorted(given.keys() - _KNOWN):
        raise TypeError(f"Unknown generation setting: {', '.join(unknown)}. See transformers.GenerationConfig.")
    if unsupported := sorted(key for key in _UNSUPPORTED if given.get(key)):
        raise ValueError(f"{', '.join(unsupported)} is not supported by this model's generate.")
    if given.get("use_cache") is False:
        raise ValueError("use_cache=False is not supported: the prefix is only kept in the cache.")
    for key in ("max_new_tokens", "num_beams", "num_return_sequences"):
        check_count(key, given.get(key, 1), 1)
    return given
