"""Each constraint's verdict on a finished caption."""

import pytest

from hf_prompt_caption.text.constraints import BannedWords, CommonWords, Guard, Length, Limits, RequiredNames, find
from hf_prompt_caption.text.wording import Wording


@pytest.mark.parametrize(
    ("constraint", "sound", "flawed", "flaw"),
    [
        (Length(words=(2, 3)), "A dog.", "Dog.", "It has 1 words, and must have 2 to 3."),
        (Length(words=(2, 3)), "A red dog.", "A big red dog.", "It has 4 words, and must have 2 to 3."),
        (Length(chars=6), "A dog.", "A lamb.", "It has 7 characters, and may have at most 6."),
        (Limits(Wording(max_words=3, prefix="ohwx, ")), "A dog.", "A red dog.", "It is too long."),
        (BannedWords(("man",)), "A woman.", "A tall Man.", 'It has the banned word "man".'),
        (BannedWords(("dog",)), "A dogma.", "Two dogs.", 'It has the banned word "dogs".'),
        (Guard(("Ugly",)), "An ugly room.", "An UGLY man sits.", 'It is unkind to a person: "an ugly man".'),
        (RequiredNames(("dog", "red kayak")), "Dogs in a red kayak.", "A dog in a kayak.", "It lacks: red kayak."),
        (CommonWords(), "A dog on a bed.", "A teddydog on a bed.", "It has uncommon words: teddydog."),
    ],
)
def test_a_flaw_says_what_is_wrong(constraint, sound, flawed, flaw):
    assert (constraint.flaw(sound), constraint.flaw(flawed)) == (None, flaw)


@pytest.mark.parametrize("constraint", [Length(), Limits(Wording()), BannedWords(()), Guard(()), RequiredNames()])
def test_an_empty_constraint_finds_none(constraint):
    assert constraint.flaw("An ugly man with a dog.") is None


def test_a_constraint_is_found_by_its_kind():
    constraints = [Length(chars=6), Guard(("ugly",))]
    assert (find(constraints, Guard), find(constraints, BannedWords)) == (constraints[1], None)
