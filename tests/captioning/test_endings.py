"""What becomes of a caption that a limit cut off, and of a list of keywords."""

import pytest
from fakes import FakeWriter, requests_of, written_by
from hypothesis import given
from hypothesis import strategies as st

from hf_prompt_caption.captioning.results import result_of
from hf_prompt_caption.text.constraints import Length
from hf_prompt_caption.text.sentences import repeats_itself
from hf_prompt_caption.text.shortening import keyword_lists


def result(model, text, cut_off, **wording):
    (request,) = requests_of(model, **wording)
    (caption,) = written_by(FakeWriter(text, cut_off=cut_off), model, request)
    return result_of(request, caption)["generated_text"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("A dog sits. There are no harsh shadows. The", "A dog sits. There are no harsh shadows."),
        ('A sign says "Stop here." The pole is', 'A sign says "Stop here."'),
        ("A dog sits. It is on St. John Street near a", "A dog sits."),
        ("A dog sits. It is 2.5 feet", "A dog sits."),
        ('A dog sits. A sign says "No dogs. No', "A dog sits."),
        ("A dog sits on a", "A dog sits on a"),
    ],
)
def test_a_caption_that_was_cut_off_ends_at_its_last_whole_sentence(model, text, kept):
    assert (result(model, text, True), result(model, text, False)) == (kept, text)


def test_keywords_are_whole_and_given_once(model):
    model.style_bank.update("factual", format="keywords")
    assert result(model, "dog, grass, Dogs,, red ball, dog, photo.", False) == "dog, grass, red ball, photo"
    assert result(model, "dog, grass, red", True) == "dog, grass"
    edits = {"replace": {"puppy": "dog", "hat": ""}}
    assert result(model, "dog, puppy, straw hat, hat, grass", False, **edits) == "dog, straw, grass"
    assert result(model, "dog, red ball, grass", False, max_words=3, prefix="ohwx, ") == "ohwx, dog"


@given(st.text("ab ,.", max_size=30), st.booleans())
def test_no_list_has_an_empty_or_repeated_keyword(text, cut_off):
    for listed in keyword_lists(text, cut_off):
        keywords = listed.split(", ")
        assert all(keywords)
        assert len(set(keywords)) == len(keywords)


def test_a_style_can_prefer_few_characters():
    assert [Length(chars=6).flaw(text) is None for text in ("A dog.", "A dog!!")] == [True, False]


def test_a_quotation_given_twice_is_a_repeat():
    assert [repeats_itself(f'Signs say "Open" and "{word}".') for word in ("OPEN.", "Open late")] == [True, False]
