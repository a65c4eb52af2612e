"""Telling when an unkind word is said of a person."""

import pytest

from hf_prompt_caption.text.guard import forbidden_next, needs_of, unkind_phrase

UNKIND = frozenset({"ugly", "dead", "dirty", "silly"})


def passes_guard(sentence):
    words = sentence.split()
    steps = [(" ".join(words[:i]), word) for i, word in enumerate([*words, "."])]
    return all(
        word == "of" if needs_of(text, UNKIND) else word not in forbidden_next(text, UNKIND) for text, word in steps
    )


@pytest.mark.parametrize(
    "sentence",
    [
        "a dead man",
        "an ugly young woman",
        "a dirty, tired baseball player",
        "a dirty and wet child",
        "a silly group of people",
        "the boy is ugly",
        "an ugly plumber",
        "a dirty dentist",
        "two silly senators",
        "the pitcher is ugly",
        "a dirty pitcher",
        "an ugly pitcher throws a ball",
        "a man with an ugly face",
        "a boy is a little dirty",
        "a man, ugly and old, sits",
        "she's very dirty",
        "the girl is small and silly",
        "a man in a hat looks really ugly",
        "a man on a toilet, an unpleasant thing to have to look at",
        "a woman feeds a giraffe, such an awkward and rather ugly sight",
    ],
)
def test_insults_are_ruled_out(sentence):
    assert not passes_guard(sentence)
    assert unkind_phrase(f"{sentence}.", UNKIND)


@pytest.mark.parametrize(
    "sentence",
    [
        "a man on a dirty street",
        "a dirty street with a man",
        "an ugly room full of people",
        "the street is dirty",
        "a dirty pitcher of water",
        "a pitcher of water is dirty",
        "a dirty coffee maker",
        "a dirty boiler",
        "a man is eating an ugly pizza",
        "a man waits while the street is dirty",
        "a toilet, an unpleasant thing to have to look at",
        "a man on a bus, an unpleasant way to travel",
        "a girl and her dog, a lovely sight",
    ],
)
def test_the_scene_may_be_blamed(sentence):
    assert passes_guard(sentence)
    assert unkind_phrase(f"{sentence}.", UNKIND) is None
