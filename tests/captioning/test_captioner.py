"""The stages, and what a contributor can add to them."""

from dataclasses import replace

import pytest
from fakes import FakeWriter, requests_of, written_by
from voices import give_editor, give_lora, make_rewriter, set_search

from hf_prompt_caption.captioning.captioner import MAX_TRIES, Captioner
from hf_prompt_caption.captioning.checks import with_flaw
from hf_prompt_caption.captioning.records import Fact, Flaw
from hf_prompt_caption.modeling.style_bank import EDITOR
from hf_prompt_caption.text.constraints import Length
from hf_prompt_caption.text.sentences import LENGTHS


def test_a_reader_a_check_and_a_writer_can_be_added(captioner, photos):
    def read_signs(requests):
        return [[Fact("writing", "OPEN")] for _ in requests]

    class GermanWriter:
        supports = frozenset({"adapters", "opening", "language"})

        def write(self, prompts):
            signs = [fact.text for prompt in prompts for fact in prompt.facts if fact.kind == "writing"]
            texts = [f"{prompt.opening or 'Schild'}: {sign}." for prompt, sign in zip(prompts, signs, strict=True)]
            return FakeWriter(*texts).write(prompts)

    def needs_an_article(request, candidates):
        if not request.language or candidates[0].text.startswith("Ein "):
            return list(candidates)
        return with_flaw(candidates, Flaw("It has no article.", retry=replace(request, opening="Ein Schild")))

    model, picture = captioner.model, captioner.preprocess(photos[0]).picture
    (english,), (german,) = requests_of(model, picture), requests_of(model, picture, language="de")
    stock = model.captioner()
    with pytest.raises(ValueError, match="`language` needs writer="):
        stock([german])
    extended = Captioner(
        stock.styles,
        readers=[*stock.readers, read_signs],
        writers=[*stock.writers, GermanWriter()],
        checks=[*stock.checks, needs_an_article],
        final_checks=stock.final_checks,
    )
    texts = [captions[0].text for captions in extended([english, german])]
    assert texts == [captioner(photos[0])[0]["generated_text"], "Ein Schild: OPEN."]


def test_a_check_that_is_never_satisfied_gets_a_limited_number_of_tries(model):
    def one_word_more(request, candidates):
        return with_flaw(candidates, Flaw("No.", replace(request, opening=f"{request.opening}a ")))

    writer = FakeWriter("A dog.")
    ((caption,),) = replace(model.captioner(), writers=[writer], checks=[one_word_more])(requests_of(model))
    assert (len(writer.prompts), caption.text, caption.flaws[0].problem) == (MAX_TRIES, "A dog.", "No.")


@pytest.fixture
def like_default(model):
    """A voice that shares its LoRA with the style that drafts for it."""
    give_lora(model, "factual", "negative")
    make_rewriter(model)
    set_search(model, "factual", num_beams=4)
    return model


@pytest.mark.parametrize("styles", [["factual", "negative"], ["negative", "factual"]])
def test_a_caption_that_is_also_a_draft_is_written_once(like_default, styles):
    writer = FakeWriter("A dog.", "A dull dog.")
    captions = written_by(writer, like_default, *requests_of(like_default, style=styles))
    assert [prompt.reworded for prompt in writer.prompts] == [None, "A dog."]
    assert {caption.prompt.style.name: caption.text for caption in captions} == {
        "factual": "A dog.",
        "negative": "A dull dog.",
    }


def test_a_caption_that_is_searched_for_otherwise_than_the_draft_is_written_apart(like_default):
    writer, styles = FakeWriter("A dog."), ["factual", "negative"]
    written_by(writer, like_default, *requests_of(like_default, style=styles, prompt="A"))
    assert [(prompt.reworded, prompt.opening) for prompt in writer.prompts] == [
        (None, ""),
        (None, "A"),
        ("A dog.", "A"),
    ]


@pytest.mark.parametrize(("seed", "searches"), [({}, 2), ({"seed": 0}, 1)])
def test_samples_are_drawn_anew_unless_they_are_seeded(model, seed, searches):
    writer = FakeWriter("A dog.")
    written_by(writer, model, *requests_of(model, generate_kwargs={"do_sample": True}, style=["factual"] * 2, **seed))
    assert len(writer.prompts) == searches


def test_a_mix_that_misses_its_length_goes_to_the_editor(like_default):
    give_editor(like_default)
    wordy = "A dog lies on a rug that is far too small for it."
    writer = FakeWriter("A dog on a rug.", wordy, "A dog on a tiny rug.")
    (caption,) = written_by(writer, like_default, *requests_of(like_default, style="negative+short"))
    _, voice, editor = writer.prompts
    short = Length(LENGTHS["short"], required=True)
    assert (voice.reworded, short in voice.constraints) == ("A dog on a rug.", False)
    assert (editor.reworded, editor.adapter.lora, editor.hard_prompt) == (wordy, EDITOR, "Make it short.")
    assert short in editor.constraints
    assert caption.text == "A dog on a tiny rug."
