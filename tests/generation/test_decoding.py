import math

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from voices import set_steering

from hf_prompt_caption.generation.processors.guard import PersonGuard
from hf_prompt_caption.generation.processors.steering import WordPooling
from hf_prompt_caption.generation.processors.style_words import StyleWordPooling
from hf_prompt_caption.processing.tokens import TokenIndex
from hf_prompt_caption.text.guard import forbidden_next, needs_of

TOKENIZER = tiny.tokenizer()
INDEX = TokenIndex(TOKENIZER)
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
    ],
)
def test_insults_are_ruled_out(sentence):
    assert not passes_guard(sentence)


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
    ],
)
def test_the_scene_may_be_blamed(sentence):
    assert passes_guard(sentence)


@given(st.lists(st.booleans(), min_size=5, max_size=5), st.sampled_from([" woman", " Woman"]))
def test_the_guard_holds_however_a_word_is_split(cuts, word):
    pieces = "".join(letter + "|" * cut for letter, cut in zip(word, [*cuts, False], strict=True)).split("|")
    *before, last = [token for piece in pieces for token in TOKENIZER.encode(piece)]
    guard = PersonGuard(INDEX, [["dead"], []], [TOKENIZER.encode(" A dead")] * 2)
    scores = guard(torch.tensor([before] * 4, dtype=torch.long), torch.zeros(4, len(TOKENIZER)))
    assert scores[:, last].tolist() == [-math.inf, -math.inf, 0, 0]


def test_only_of_may_follow_a_dirty_pitcher():
    guard = PersonGuard(INDEX, [["dirty"]], [TOKENIZER.encode(" A dirty pitcher")])
    scores = guard(torch.empty(1, 0, dtype=torch.long), torch.zeros(1, len(TOKENIZER)))
    assert scores[0].isfinite().nonzero().flatten().tolist() == TOKENIZER.encode(" of")


def test_pooling_lifts_the_best_style_word_until_one_is_used():
    (gloomy,), (messy,) = TOKENIZER.encode(" gloomy"), TOKENIZER.encode(" messy")
    scores = torch.full((2, len(TOKENIZER)), -9.0)
    scores[:, gloomy], scores[:, messy] = math.log(0.1), math.log(0.2)
    pool = WordPooling(("gloomy", "messy"), bonus=0.5, plain_ending_penalty=2)
    pooling = StyleWordPooling(INDEX, [pool] * 2, [TOKENIZER.encode(" A"), TOKENIZER.encode(" A gloomy")])
    expected = scores.clone()
    expected[0, messy] = math.log(0.3) + 0.5
    expected[0, TOKENIZER.encode(".")] -= 2
    expected[1, gloomy] = -math.inf
    torch.testing.assert_close(pooling(torch.empty(2, 0, dtype=torch.long), scores), expected)


@pytest.mark.parametrize(("word", "possible"), [("gloomy", [False, True, True]), ("gloomyx", [True, False, False])])
def test_a_favoured_token_becomes_a_style_word_and_no_other(word, possible):
    pooling = StyleWordPooling(INDEX, [WordPooling((word,))], [[]])
    scores = pooling(torch.tensor([TOKENIZER.encode(" A gloomy")]), torch.zeros(1, len(TOKENIZER)))
    assert [bool(scores[0, TOKENIZER.encode(text)].isfinite()) for text in ("x", " room", ".")] == possible


def test_aids_can_be_turned_off(captioner, photos):
    set_steering(captioner.model, "negative", word_pooling=WordPooling(("gloomy", "messy"), bonus=50.0))
    words = [
        captioner(photos[0], style="negative", generate_kwargs={"decoding_aids": aids})[0]["generated_text"]
        for aids in (True, False)
    ]
    assert [text.startswith(("gloomy", "messy")) for text in words] == [True, False]
