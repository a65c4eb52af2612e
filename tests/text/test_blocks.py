"""Joining the lines that OCR read into blocks, and ranking those."""

from hypothesis import given
from hypothesis import strategies as st

from hf_prompt_caption.text.layout import MAX_BLOCKS, MAX_CHARS, Box, Line, ranked_blocks


def line(text, left, top, size=0.03):
    return Line(text, 0.99, Box(left, top, left + 0.5 * size * len(text), top + size, size))


def texts(*lines):
    return [block.text for block in ranked_blocks(lines)]


def test_a_title_of_two_rows_is_one_block_and_comes_before_the_labels():
    lines = [line("Year", 0.5, 0.9), line("by region", 0.1, 0.075, 0.05), line("Rainfall", 0.1, 0.02, 0.05)]
    assert texts(*lines, line("20", 0.02, 0.5), line("40", 0.02, 0.4)) == ["Rainfall by region", "Year"]


def test_columns_stay_apart_and_the_words_of_a_row_are_joined():
    lines = [line("NO", 0.1, 0.3, 0.1), line("ENTRY", 0.22, 0.305, 0.1), line("Cafe", 0.8, 0.3, 0.1)]
    assert texts(*lines) == ["NO ENTRY", "Cafe"]


def test_a_large_number_is_kept_and_a_repeated_label_is_given_once():
    assert texts(line("Edit", 0.1, 0.5), line("edit", 0.7, 0.8), line("66", 0.4, 0.2, 0.2)) == ["66", "Edit"]


PLACES = st.floats(0, 1)


@given(st.lists(st.builds(line, st.text('ab 1"', max_size=200), PLACES, PLACES, st.floats(0.01, 0.2)), max_size=30))
def test_blocks_keep_to_their_limits_and_can_stand_between_quotation_marks(lines):
    blocks = texts(*lines)
    assert len(blocks) <= MAX_BLOCKS
    assert sum(map(len, blocks)) <= MAX_CHARS
    assert not any('"' in block for block in blocks)
