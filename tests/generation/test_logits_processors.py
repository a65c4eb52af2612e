"""The logits processors, each alone."""

import math

import pytest
import tiny
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from voices import set_steering

from hf_prompt_caption.generation.processors.guard import PersonGuard
from hf_prompt_caption.generation.processors.length_range import LengthRange
from hf_prompt_caption.generation.processors.spelling import SilentE
from hf_prompt_caption.generation.processors.steering import VoiceWords, WordPooling
from hf_prompt_caption.generation.processors.style_words import StyleWordPooling
from hf_prompt_caption.generation.processors.voice_words import VoiceSteering
from hf_prompt_caption.processing.tokens import TokenIndex
from hf_prompt_caption.text.guard import unkind_phrase

TOKENIZER = tiny.tokenizer()
INDEX = TokenIndex(TOKENIZER)


@given(st.lists(st.booleans(), min_size=5, max_size=5), st.sampled_from([" woman", " Woman"]))
def test_the_guard_holds_however_a_word_is_split(cuts, word):
    pieces = "".join(letter + "|" * cut for letter, cut in zip(word, [*cuts, False], strict=True)).split("|")
    *before, last = [token for piece in pieces for token in TOKENIZER.encode(piece)]
    guard = PersonGuard(INDEX, [["dead"], []], [TOKENIZER.encode(" A dead")] * 2)
    scores = guard(torch.tensor([before] * 4, dtype=torch.long), torch.zeros(4, len(TOKENIZER)))
    assert scores[:, last].tolist() == [-math.inf, -math.inf, 0, 0]


GUARDED_WORDS = "a the man boy she pitcher group street room is looks very and of with while ugly dirty".split()


@given(st.lists(st.sampled_from(GUARDED_WORDS), min_size=1, max_size=7))
@example(["a", "dirty", "pitcher"])
@example(["a", "dirty", "pitcher", "of", "the", "room"])
@example(["the", "boy", "is", "very", "ugly"])
def test_the_guard_judges_a_finished_caption_as_it_does_each_token(words):
    text, unkind = f" {' '.join(words)}.", frozenset({"ugly", "dirty"})
    guard, ids = PersonGuard(INDEX, [unkind], [[]]), TOKENIZER.encode(text)
    steps = [guard(torch.tensor([ids[:n]], dtype=torch.long), torch.zeros(1, len(TOKENIZER))) for n in range(len(ids))]
    can_be_written = all(scores[0, token].isfinite() for scores, token in zip(steps, ids, strict=True))
    assert can_be_written == (unkind_phrase(text, unkind) is None)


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


@pytest.mark.parametrize(("said", "may_end", "may_go_on"), [("dog", 0, 1), ("dog cat", 1, 1), ("dog cat dog", 1, 0)])
def test_a_range_rules_out_an_early_ending_and_a_late_word(model, said, may_end, may_go_on):
    index, end = model.backbone.token_index, model.backbone.end_token_id
    rule, scores = LengthRange(index, [(2, 3), None], [[], []], end), torch.zeros(2, len(model.backbone.tokenizer))
    held, free = rule(torch.tensor([index.encode(said)] * 2), scores).isfinite()
    assert (held[end], held[index.encode("dog")[0]], free.all()) == (may_end, may_go_on, True)


@pytest.mark.parametrize(
    ("word", "allowed"), [("ride", False), ("taste", False), ("be", True), ("see", True), ("rid", True)]
)
def test_a_silent_e_takes_no_ending(word, allowed):
    texts = [f" {word}", "in", " in", "a"]

    class Tokenizer(list):
        def encode(self, text, **_):
            return [self.index(text)]

        def decode(self, ids):
            return "".join(self[i] for i in ids)

        def batch_decode(self, rows):
            return [*map(self.decode, rows)]

    asked, free = SilentE(TokenIndex(Tokenizer(texts)), [True, False])(
        torch.zeros(2, 1).long(), torch.zeros(2, 4)
    ).isfinite()
    assert (asked.tolist(), free.all()) == ([True, allowed, True, True], True)


def gains(model, words, said, subject="", budget=5.0):
    index = model.backbone.token_index
    steering = VoiceSteering(index, [VoiceWords(words, budget)], [subject])
    return steering(torch.tensor([said], dtype=torch.long), torch.zeros(1, len(model.backbone.tokenizer)))[0]


@pytest.mark.parametrize(
    ("text", "total"), [("dog", 3), ("dog dog", 3), ("dog yonder", 5), ("yond tree", 0), ("dogma", 0)]
)
def test_a_word_earns_its_bonus_once_and_whole_within_the_budget(model, text, total):
    ids, words = model.backbone.token_index.encode(text), {"dog": [3, 1, 0], "yonder": [4, 1, 0]}
    assert sum(gains(model, words, ids[:n])[token] for n, token in enumerate(ids)) == pytest.approx(total, abs=1e-5)


def test_a_word_is_favoured_by_its_chance_and_otherwise_held_back(model):
    (token,) = model.backbone.token_index.encode("dog")
    drawn = [gains(model, {"dog": [3, 0.25, 2]}, [], subject=str(photo))[token].item() for photo in range(400)]
    assert set(drawn) == {3, -2}
    assert drawn.count(3) / 400 == pytest.approx(0.25, abs=0.06)


def test_frequent_words_take_turns(model):
    words = {"dog": [3, 0.5, 2], "cat": [3, 0.5, 2]}
    tokens = [model.backbone.token_index.encode(word)[0] for word in words]
    assert all(sorted(gains(model, words, [], str(photo))[tokens].tolist()) == [-2, 3] for photo in range(50))
