"""What becomes of a caption that a limit cut off, and of a list of keywords."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_prompt_caption.generation.decoding import Decoding
from hf_prompt_caption.generation.request import Request
from hf_prompt_caption.modeling.captioning import Caption
from hf_prompt_caption.modeling.entities import Entities
from hf_prompt_caption.text.sentences import repeats_itself
from hf_prompt_caption.text.shortening import keyword_lists
from hf_prompt_caption.text.wording import Wording


def result(captioner, text, cut_off, **wording):
    request = Request(0, "factual", wording=Wording(**wording))
    found = Caption(request, Entities([], []), captioner.model.backbone.tokenize(text), cut_off)
    return captioner.postprocess([found])[0]["generated_text"]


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
def test_a_caption_that_was_cut_off_ends_at_its_last_whole_sentence(captioner, text, kept):
    assert (result(captioner, text, True), result(captioner, text, False)) == (kept, text)


def test_keywords_are_whole_and_given_once(captioner):
    captioner.model.style_bank["factual"].decoding.keywords = True
    assert result(captioner, "dog, grass, Dogs,, red ball, dog, photo.", False) == "dog, grass, red ball, photo"
    assert result(captioner, "dog, grass, red", True) == "dog, grass"
    assert result(captioner, "dog, red ball, grass", False, max_words=3, prefix="ohwx, ") == "ohwx, dog"


@given(st.text("ab ,.", max_size=30), st.booleans())
def test_no_list_has_an_empty_or_repeated_keyword(text, cut_off):
    for listed in keyword_lists(text, cut_off):
        keywords = listed.split(", ")
        assert all(keywords)
        assert len(set(keywords)) == len(keywords)


def test_a_style_can_prefer_few_characters():
    assert [Decoding(preferred_chars=6).prefers(text) for text in ("A dog.", "A dog!!")] == [True, False]


def test_a_quotation_given_twice_is_a_repeat():
    assert [repeats_itself(f'Signs say "Open" and "{word}".') for word in ("OPEN.", "Open late")] == [True, False]
