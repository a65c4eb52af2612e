import random

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from voices import decoder_inputs, set_search, set_steering

from hf_prompt_caption.generation.beam_search import Search, search_candidates
from hf_prompt_caption.generation.decoder import DecoderInput
from hf_prompt_caption.generation.decoding import Decoding
from hf_prompt_caption.generation.processors.named_entities import EntitySteering
from hf_prompt_caption.generation.search import _choose
from hf_prompt_caption.processing.tokens import TokenIndex
from hf_prompt_caption.text.constraints import Length, RequiredNames
from hf_prompt_caption.text.sentences import split_words

TOKENIZER = tiny.tokenizer()
INDEX = TokenIndex(TOKENIZER)


@pytest.fixture
def narrowing(model):
    for style in model.styles:
        set_search(model, style, narrowing=True)
    return model


@pytest.fixture
def encoded(model, processor, photos):
    return model.encode_images(**processor(images=photos))


def conditions(model, encoded):
    return decoder_inputs(model, encoded, style=["factual", "negative", "manual", "factual"])


def group(rows, settings):
    return Search(rows, settings, lambda *_: True)


def candidates(model, rows, settings):
    return search_candidates(model.backbone, [group(rows, settings)])


@torch.no_grad()
@pytest.mark.families
@pytest.mark.parametrize("seed", range(3))
def test_searches_that_share_the_decoder_find_what_each_finds_alone(model, encoded, seed):
    chance, rows = random.Random(seed), conditions(model, encoded)

    def settings():
        ending = [[[model.backbone.end_token_id], chance.uniform(0, 4)]]
        sizes = {"num_beams": chance.randint(2, 6), "max_new_tokens": chance.randint(1, 12), "num_return_sequences": 2}
        return sizes | {"sequence_bias": ending, "length_penalty": chance.uniform(0, 2)}

    groups = [group(chance.sample(rows, chance.randint(1, 3)), settings()) for _ in range(4)]
    alone = [own for one in groups for own in search_candidates(model.backbone, [one])]
    for ours, theirs in zip(search_candidates(model.backbone, groups), alone, strict=True):
        assert [one.tokens for one in ours] == [one.tokens for one in theirs]
        assert [one.score for one in ours] == pytest.approx([one.score for one in theirs], abs=1e-3)


@torch.no_grad()
@pytest.mark.families
def test_each_candidate_has_the_probability_that_a_plain_pass_gives_it(model, encoded):
    rows = conditions(model, encoded)
    ending = [[[model.backbone.end_token_id], 2.0]]  # So that beams and rows end at different steps.
    settings = {"num_beams": 5, "num_return_sequences": 5, "max_new_tokens": 12, "sequence_bias": ending}
    found = candidates(model, rows, settings)
    assert len({max(len(candidate.tokens) for candidate in own) for own in found}) > 1
    for row, own in zip(rows, found, strict=True):
        assert len({tuple(candidate.tokens) for candidate in own}) == 5
        assert [candidate.score for candidate in own] == sorted((candidate.score for candidate in own), reverse=True)
        for tokens, score in own:
            labels = torch.tensor(tokens)
            total = -torch.nn.functional.cross_entropy(
                model.backbone.caption_logits([row], labels[None, None]), labels, reduction="sum"
            )
            total += 2.0 * (tokens[-1] == model.backbone.end_token_id)
            assert score == pytest.approx(total.item() / len(tokens), abs=1e-3)


@pytest.mark.families
def test_it_is_an_ordinary_beam_search_until_a_caption_ends(model, encoded):
    settings = {"num_beams": 4, "num_return_sequences": 4, "max_new_tokens": 6, "min_new_tokens": 6}
    rows = conditions(model, encoded)
    with torch.no_grad():
        ours = [c.tokens for own in candidates(model, rows, settings) for c in own]
        assert ours == model.backbone.generate(rows, **settings).tolist()


@pytest.mark.families
def test_a_batch_gives_each_photos_own_caption(narrowing, processor, encoded):
    options = {"style": "negative", "num_beams": 4, "max_new_tokens": 14, "prompt": "A man"}
    together = processor.batch_decode(narrowing.generate(**encoded, **options))
    alone = [narrowing.generate(**{k: v[i : i + 1] for k, v in encoded.items()}, **options)[0] for i in range(4)]
    assert together == processor.batch_decode(alone)


def test_greedy_decoding_gives_transformers_captions_by_the_same_search(narrowing, encoded):
    decoding = narrowing.style_bank["factual"].decoding
    assert decoding.narrows(decoding.settings({"num_beams": 1}))
    ours = narrowing.generate(**encoded, style="factual", num_beams=1, max_new_tokens=12)
    set_search(narrowing, "factual", narrowing=False)
    assert torch.equal(ours, narrowing.generate(**encoded, style="factual", num_beams=1, max_new_tokens=12))


@pytest.mark.parametrize(
    "settings", [{"num_beams": 1, "repetition_penalty": 1.2}, {"do_sample": True}, {"early_stopping": True}]
)
def test_other_searches_are_left_to_transformers(settings):
    decoding = Decoding(narrowing_search=True)
    assert decoding.narrows(decoding.settings({"repetition_penalty": 1.2}))
    assert not decoding.narrows(decoding.settings(settings))


def test_generation_settings_reach_the_search(narrowing, encoded):
    first = narrowing.generate(**encoded, num_return_sequences=3)
    assert len(first) == 12
    banned = first[:, 0].unique().tolist()
    again = narrowing.generate(**encoded, bad_words_ids=[[token] for token in banned], max_new_tokens=3)
    assert again.shape[1] == 3
    assert not set(again.flatten().tolist()) & set(banned)


def test_a_preferred_length_picks_among_the_captions_found(narrowing, processor, encoded):
    def captions(**options):
        one = {name: tensor[:1] for name, tensor in encoded.items()}
        return processor.batch_decode(narrowing.generate(**one, num_beams=8, min_new_tokens=8, **options))

    found = captions(num_return_sequences=8)
    other = next(text for text in found if len(split_words(text)) != len(split_words(found[0])))
    narrowing.style_bank.update("factual", length=Length(words=(len(split_words(other)),) * 2))
    assert captions() == [other]
    assert captions(decoding_aids=False) == found[:1]


def test_a_whole_sentence_comes_before_a_likelier_broken_one(model):
    end = [model.backbone.end_token_id]
    texts = {"A dog in the": end, "A dog": [], "A red dog is a red dog is here.": end, "A dog.": end}
    found = [model.backbone.tokenize(text) + ending for text, ending in texts.items()]
    search = group([DecoderInput(None, None, "", [])], {"num_return_sequences": 2})
    assert _choose(model.backbone, search, 0, found) == [found[3], found[0]]


def steered(text, name):
    """What steering adds to the score of `text`, once its bonus has grown whole."""
    steering = EntitySteering(INDEX, [RequiredNames((name,), bonus=3)], [[]], 6)
    ids = TOKENIZER.encode(" A" * 10 + text)
    zeros = torch.zeros(1, len(TOKENIZER))
    return sum(steering(torch.tensor([ids[:i]]), zeros)[0, ids[i]].item() for i in range(10, len(ids)))


@given(st.lists(st.sampled_from([" red", " square", " dog", " blue"]), max_size=8))
def test_a_name_earns_its_bonus_once_and_only_when_finished(words):
    text = "".join(words) + " here."
    assert steered(text, "red square") == pytest.approx(3 if "red square" in text else -6)


@pytest.mark.families
def test_named_entities_are_steered_and_retrieved_ones_are_not(captioner, photos):
    captioner.model.style_bank.update("factual", checks=())  # A random model may run the name into a word.

    def caption(bonus, **options):
        set_steering(captioner.model, "factual", entity_bonus=bonus)
        return captioner(photos[0], **options)[0]["generated_text"]

    assert "violin" in caption(60, entities=["violin"])
    assert "violin" not in caption(0, entities=["violin"])
    assert "violin" not in caption(60, entities=["violin"], generate_kwargs={"decoding_aids": False})
    assert caption(60, vocabulary=["violin"]) == caption(0, vocabulary=["violin"])
