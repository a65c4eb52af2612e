"""Today's `style.json`, and the upgrade of earlier ones. `test_released.py` opens the files that releases wrote."""

import json
from dataclasses import fields

import pytest

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.generation.decoding import Decoding
from hf_prompt_caption.generation.processors.steering import Steering, VoiceWords, WordPooling
from hf_prompt_caption.hub.migrations import STYLE_VERSION, upgrade_style
from hf_prompt_caption.modeling.style import RETRY_CHECKS, Rewording, Style
from hf_prompt_caption.text.constraints import Length

KEPT_AS_THEY_WERE = {
    "name": "pirate",
    "description": "Arr.",
    "text": "Talk like a pirate.",
    "cues": {"a dog": "a scurvy cur"},
    "brief_remarks": {"a dog": "scurvy"},
    "cue_encoder": "team/encoder",
    "calibration": {"bias": 1.5},
    "fingerprint": {"backbone": "team/backbone"},
}
FLAGS_OF_VERSION_6 = {
    "generate_kwargs": {"num_beams": 2},
    "narrowing_search": True,
    "style_words": ["salty"],
    "style_word_bonus": 0.5,
    "plain_ending_penalty": 2.0,
    "never_of_people": ["ugly"],
    "entity_bonus": 9.0,
    "voice_words": {"arr": [3.0, 0.5, 1.0]},
    "voice_budget": 4.0,
    "preferred_words": [2, 4],
    "preferred_chars": 80,
    "draft_style": "factual",
    "whole_draft": True,
    "lora_drafts": False,
    "second_tries": False,
    "sure_entity": 0.9,
    "tiles": 4,
    "keywords": True,
    "blank_caption": "Naught but {}.",
}
EVERYTHING = {
    **KEPT_AS_THEY_WERE,
    "cues": {"a dog": ("a scurvy cur",)},
    "format": "keywords",
    "length": Length((2, 4), 80),
    "tiles": 4,
    "blank_caption": "Naught but {}.",
    "rewords": Rewording("factual", whole_sentence=True, from_editor=True, lends_lora=True),
    "decoding": Decoding({"num_beams": 2}, narrowing_search=True),
    "steering": Steering(9.0, WordPooling(("salty",), 0.5, 2.0), VoiceWords({"arr": [3.0, 0.5, 1.0]}, 4.0), True),
    "never_of_people": ("ugly",),
    "checks": (),
    "sure_entity": 0.9,
    "training": ({"photos": 3},),
}


def upgraded(version, **flags):
    return Style.from_dict(upgrade_style({"text": None, "decoding": flags}, version))


def test_every_field_survives_being_stored():
    newer = {"reads": ("writing",), "second_style": "factual", "choice": {"match": 2.0}, "shapes": ("after",)}
    style = Style(**EVERYTHING, **newer, lead={"bias": 1.0}, instruction="Write as a pirate would.")
    unset = [field.name for field in fields(Style) if getattr(style, field.name) == getattr(Style(), field.name)]
    assert unset == ["adapter"]  # The bank gives it.
    stored = json.loads(json.dumps(style.to_dict()))
    assert Style.from_dict(upgrade_style(stored, STYLE_VERSION)) == style


def test_every_flag_of_version_6_finds_its_field():
    stored = KEPT_AS_THEY_WERE | {"decoding": FLAGS_OF_VERSION_6, "training": [{"photos": 3}]}
    assert Style.from_dict(upgrade_style(stored, 6)) == Style(**EVERYTHING)


@pytest.mark.parametrize(
    ("version", "entity_bonus", "checks"),
    [(1, 0, ()), (2, 5, ()), (3, 5, ()), (4, 5, RETRY_CHECKS), (6, 5, RETRY_CHECKS)],
)
def test_an_earlier_style_gains_nothing_that_came_later(version, entity_bonus, checks):
    assert upgraded(version) == Style(steering=Steering(entity_bonus), checks=checks, never_of_people=())


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"luck": 1}, "luck"), ({"whole_draft": True}, "needs a draft_style"), ({"tiles": 0}, "tiles")],
)
def test_a_flag_that_never_made_sense_is_refused(flags, message):
    with pytest.raises((TypeError, ValueError), match=message):
        upgraded(6, **flags)


@pytest.mark.parametrize(
    "damage",
    [
        {"length": {"words": [1], "chars": None}},
        {"format": "poem"},
        {"rewords": {"style": 3}},
        {"steering": None},
        {"never_of_people": "ugly"},
        {"luck": 1},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_field_names_its_file(checkpoint, damage):
    path = checkpoint / "styles/factual/style.json"
    stored = json.loads(path.read_text())
    assert stored["format_version"] == STYLE_VERSION
    path.write_text(json.dumps(stored | damage))
    with pytest.raises(OSError, match=r"damaged: .*factual.style\.json"):
        PromptCaptionModel.from_pretrained(checkpoint)
