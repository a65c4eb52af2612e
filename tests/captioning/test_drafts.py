"""`draft`: the user's own caption, for a voice to reword."""

from dataclasses import replace

import pytest
from fakes import FakeWriter, requests_of, written_by
from PIL import Image
from transformers import TextIteratorStreamer
from voices import make_rewriter

from hf_prompt_caption.modeling.style import Rewording

DRAFT, OTHER = "A dog on a gloomy street.", "A boy in a blue kayak."


@pytest.fixture
def voiced(captioner):
    make_rewriter(captioner.model)
    return captioner


def texts(results):
    return [one["generated_text"] for own in results for one in own]


@pytest.mark.parametrize(("whole", "reworded"), [(True, DRAFT), (False, "dog, gloomy, street")])
def test_no_draft_is_written_and_the_voice_reads_the_users(model, whole, reworded):
    model.style_bank.update("negative", rewords=Rewording("factual", whole_sentence=whole))
    writer = FakeWriter("A dull dog.")
    written_by(writer, model, *requests_of(model, style="negative", draft=DRAFT))
    assert [prompt.reworded for prompt in writer.prompts] == [reworded]


def test_the_caption_follows_the_draft_and_not_the_picture(voiced, photos):
    voiced.model.style_bank.update("factual", blank_caption="A blank {} picture.")
    pictures = [*photos[:2], Image.new("RGB", (64, 48), "white")]
    (caption,) = set(texts(voiced(pictures, style="negative", draft=DRAFT, batch_size=3)))
    assert caption not in texts([voiced(photos[0], style="negative", draft=other) for other in (OTHER, None)])


def test_the_voices_own_draft_gives_its_own_caption(voiced, photos):
    (plain,) = voiced(photos[0], generate_kwargs={"num_beams": 4})
    assert voiced(photos[0], style="negative", draft=plain["generated_text"]) == voiced(photos[0], style="negative")


def test_an_image_and_a_row_can_have_their_own(voiced, processor, photos):
    drafts = [DRAFT, OTHER, None]
    alone = texts(voiced(photo, style="negative", draft=draft) for photo, draft in zip(photos, drafts, strict=False))
    inputs = [photos[0], {"image": photos[1], "draft": OTHER}, {"image": photos[2], "draft": ""}]
    assert texts(voiced(inputs, style="negative", draft=DRAFT, batch_size=3)) == alone
    tokens = voiced.model.generate(**processor(images=photos[:3]), style="negative", draft=drafts)
    assert processor.batch_decode(tokens) == alone


def test_a_mix_goes_on_from_it(voiced, photos):
    model, writer = voiced.model, FakeWriter("A dog, far too loud.")
    model.retriever.min_cue_similarity = -2.0  # Random weights find no cue likely.
    model.set_cues("negative", {"a dog": "far too loud for anyone"})
    model.style_bank.update("negative", brief_remarks={"a dog": "far too loud"})
    picture, mixes = voiced.preprocess(photos[0]).picture, ["negative+short", "negative+long"]
    draft = "A dog running on a very wide beach."
    written_by(writer, model, *requests_of(model, picture, style=mixes, draft=draft))
    assert [prompt.opening for prompt in writer.prompts] == ["A dog,", "A dog running on a very wide beach"]


def test_beside_a_plain_style_it_is_the_voices_alone_and_has_no_confidence(voiced, photos):
    plain, voice = voiced(photos[0], style=["factual", "negative"], draft=DRAFT, confidence=True)
    assert [plain] == voiced(photos[0], confidence=True)
    assert voice["confidence"] is None
    assert voice["generated_text"] == voiced(photos[0], style="negative", draft=DRAFT)[0]["generated_text"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "factual"}, "a voice that rewords a caption, which 'factual' does not"),
        ({"style": None, "instruction": "Be brief."}, "which 'instruction' does not"),
        ({"style_strength": 0}, "cannot be used with style_strength=0"),
        ({"generate_kwargs": {"decoding_aids": False}}, "decoding_aids=False"),
        ({"draft": 3}, "draft must be"),
        ({"draft": "a" * 5000}, "the limit is 2,000"),
    ],
)
def test_a_draft_that_cannot_be_used_is_refused(voiced, photos, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        voiced(photos[0], **{"style": "negative", "draft": DRAFT} | options)


@pytest.fixture
def continuing(captioner):
    captioner.model.style_bank.update("negative", rewords=Rewording("factual", continues=True))
    return captioner


@pytest.mark.parametrize(
    ("options", "opening"),
    [
        ({}, "A man riding a wave on a surfboard,"),
        ({"style": "negative+short"}, "Man riding wave,"),
        ({"max_words": 11}, "Man riding wave on surfboard,"),
    ],
)
def test_a_voice_that_continues_opens_with_as_much_of_its_draft_as_leaves_room(continuing, options, opening):
    model, writer = continuing.model, FakeWriter("A man riding a wave on a surfboard.", "A man, all wet.")
    written_by(writer, model, *requests_of(model, **{"style": "negative"} | options))
    draft, voice = writer.prompts
    assert (draft.style.name, voice.opening, voice.reworded, voice.facts) == ("factual", opening, None, ())


def test_it_leaves_the_users_opening_to_its_draft_and_is_set_against_the_same_words(continuing):
    model, writer = continuing.model, FakeWriter("Two dogs on a rug.", "Two dogs on a rug, shedding.")
    written_by(writer, model, *requests_of(model, style="negative", prompt="Two dogs", style_strength=1.5))
    draft, voice = writer.prompts
    assert (draft.opening, voice.opening, voice.plain.opening) == ("Two dogs", *["Two dogs on a rug,"] * 2)


def test_its_stream_has_the_whole_caption(continuing, photos):
    streamer = TextIteratorStreamer(continuing.model.backbone.tokenizer, skip_prompt=True, skip_special_tokens=True)
    (result,) = continuing(photos[0], style="negative", draft="A dog.", generate_kwargs={"streamer": streamer})
    assert "".join(streamer).split()[:2] == result["generated_text"].split()[:2] != []


@pytest.mark.parametrize(("agreement", "drafters"), [(0.9, ["medium"]), (0.5, ["medium", "factual"])])
def test_a_long_mix_keeps_the_longer_draft_only_if_both_models_have_its_details(voiced, agreement, drafters):
    class Agreeing(FakeWriter):
        def write(self, prompts):
            return [[replace(one, signs={"agreement": agreement})] for (one,) in super().write(prompts)]

    voiced.model.add_style("medium", length=2)
    writer = Agreeing(DRAFT)
    written_by(writer, voiced.model, *requests_of(voiced.model, style="negative+long"))
    assert [prompt.style.name for prompt in writer.prompts] == [*drafters, "negative+long"]
