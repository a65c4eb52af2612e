"""Giving a checkpoint's styles what is chosen or measured, and not learned."""

from collections.abc import Mapping
from typing import Any

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.modeling.backbones.base import Backbone
from hf_prompt_caption.modeling.cues import Cues, check_cues
from hf_prompt_caption.modeling.style import Style
from recipes.photos import DATA, RESULTS, read_cues, read_json

STYLES = read_json(DATA / "styles.json")
BLANK_CAPTION = "A blank {} picture."
_NOT_FIELDS = ("generate_kwargs", "word_bias", "mark_bias", "ending_bias", "test_set", "data")


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Dicts within are merged too."""
    both = dict(base)
    for key, value in changes.items():
        is_nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        both[key] = merged(base[key], value) if is_nested else value
    return both


def prompt_only_recipe(name: str, own: Mapping[str, Any]) -> dict[str, Any]:
    """`default`'s description and length, for a style of another checkpoint."""
    recipe = {key: value for key, value in STYLES["styles"][name].items() if key in ("description", "length")}
    return merged(recipe, own)


def finished(style: Style, recipe: Mapping[str, Any], biases: list[Any]) -> Style:
    """`recipe` has fields of `style.json`, and `generate_kwargs`."""
    search = {"max_new_tokens": 40, **recipe["generate_kwargs"]}
    if biases:
        search["sequence_bias"] = biases
    stored = style.to_dict() | {
        "blank_caption": BLANK_CAPTION,
        "never_of_people": STYLES["never_of_people"],
        "decoding": {"generate_kwargs": search, "narrowing_search": True},
    }
    return Style.from_dict(merged(stored, {key: value for key, value in recipe.items() if key not in _NOT_FIELDS}))


def _token_biases(backbone: Backbone, recipe: Mapping[str, Any]) -> list[Any]:
    biases = [[backbone.token_index.encode(word), bias] for word, bias in recipe.get("word_bias", {}).items()]
    biases += [[backbone.tokenize(mark), bias] for mark, bias in recipe.get("mark_bias", {}).items()]
    if "ending_bias" in recipe:  # So that fewer beams are spent on captions that end too soon.
        biases.append([[backbone.end_token_id], recipe["ending_bias"]])
    return biases


def finish_style(model: PromptCaptionModel, name: str, recipe: Mapping[str, Any], figures: Any) -> None:
    """`figures` are the style's in `results`, if it has been measured."""
    style = finished(model.style_bank[name], recipe, _token_biases(model.backbone, recipe))
    *earlier, last = style.training
    if "data" in recipe:
        last = {**last, "data": recipe["data"]}
    if figures:
        metrics = {key: figures[key] for key in ("cider", "bleu_4", "style_rate")}
        metrics["on"] = f"{figures['photos']} {recipe.get('test_set', 'COCO test photos')}"
        last = {**last, "metrics": metrics}
    fields = {key: value for key, value in vars(style).items() if key != "name"}
    model.style_bank.update(name, **fields | {"training": (*earlier, last)})


def put_in_order(model: PromptCaptionModel, names: list[str]) -> None:
    """The order in which they are listed to users. The first is the default."""
    for name in names:
        style, weights = model.style_bank[name], model.style_bank.weights(name)
        model.detach_style(name)
        model.attach_style(name, style, weights)
    model.config.default_style = names[0]


def measured(name: str) -> dict[str, Any]:
    path = RESULTS / f"{name}.json"
    return dict(read_json(path)) if path.exists() else {}


def give_cues(model: PromptCaptionModel, by_voice: Mapping[str, Cues]) -> None:
    brief_remarks = read_cues("brief_remarks")
    for voice, cues in by_voice.items():
        if list(model.style_bank[voice].cues) != list(cues):
            model.set_cues(voice, cues)
        brief = {seen: brief_remarks[voice][seen] for seen in cues}
        model.style_bank.update(voice, cues=check_cues(cues), brief_remarks=brief)
