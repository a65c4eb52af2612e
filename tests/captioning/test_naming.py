"""What the user knows is in the caption, spelled as given."""

import pytest
from fakes import FakeWriter, requests_of, written_by
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from voices import give_lora

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.captioning.naming import Naming
from hf_prompt_caption.captioning.records import Candidate
from hf_prompt_caption.modeling.style_bank import NAMER

FACTS = {"subject": "Maria Keller", "place": "Lisbon"}
CAPTION = "A woman holds a red umbrella."
PASTED = "Maria Keller, Lisbon: A woman holds a red umbrella."


def named(model, writer, text=CAPTION, **keywords):
    (request,) = requests_of(model, **keywords)
    return Naming(writer, ["kayak"])(request, [Candidate(text)])[0].text


@pytest.mark.parametrize(
    ("reworded", "kept"),
    [
        ("Maria Keller holds a red umbrella in Lisbon.", True),
        ("Maria Kellers holds a red umbrella in Lisbon.", False),
        ("maria keller holds a red umbrella in Lisbon.", False),
        ("Maria Keller holds a red umbrella.", False),
        ("Maria Keller in Lisbon.", False),
        ("Maria Keller holds a red umbrella on a rainy street in Lisbon.", False),
    ],
    ids=["sound", "misspelt", "letter case", "a name lost", "details lost", "details invented"],
)
def test_a_rewording_is_kept_only_if_it_is_faithful(model, reworded, kept):
    assert named(model, FakeWriter(reworded), facts=FACTS) == (reworded if kept else PASTED)


def test_only_the_first_sentence_is_reworded_and_only_for_what_is_missing(model):
    writer = FakeWriter('Maria Keller holds a sign that says "Stop. Look."')
    text = named(model, writer, 'A woman holds a sign that says "Stop. Look." Lisbon lies behind.', facts=FACTS)
    assert text == 'Maria Keller holds a sign that says "Stop. Look." Lisbon lies behind.'
    assert writer.prompts[0].hard_prompt == "Subject: Maria Keller"


def test_context_is_never_pasted_and_keywords_get_the_names_as_keywords(model):
    assert named(model, None, facts={"context": "Describe this image."}) == CAPTION
    model.style_bank.update("factual", format="keywords")
    assert named(model, None, "woman, umbrella", facts=FACTS) == "Maria Keller, Lisbon, woman, umbrella"


def test_within_a_limit_the_caption_gives_way_to_the_names(model):
    writer = FakeWriter("Maria Keller holds an umbrella in Lisbon.")
    text = named(model, writer, "A woman holds an umbrella on a wide street with trees.", facts=FACTS, max_words=10)
    assert (writer.prompts[0].reworded, text) == ("A woman holds an umbrella.", writer.texts[0])


def test_a_proper_name_in_entities_goes_to_the_namer_and_a_thing_is_steered(model):
    model.style_bank.set_lora(NAMER, give_lora(model))
    writer = FakeWriter("A woman in a kayak.")
    (caption,) = written_by(writer, model, *requests_of(model, entities=["Maria Keller", "Kayak"]))
    assert [prompt.hard_prompt for prompt in writer.prompts] == ["There are Kayak in the image."]
    assert "Maria Keller" in caption.text


def test_a_banned_word_in_a_fact_is_refused(captioner, photos):
    with pytest.raises(ValueError, match="banned_words"):
        captioner(photos[0], facts=FACTS, banned_words=["lisbon"])


@pytest.mark.families
def test_every_checkpoint_style_and_mix_has_the_facts(captioner, photos):
    results = captioner(photos[0], style=["factual", "negative+short", "manual"], facts=FACTS, prompt="A dog")
    assert all("Maria Keller, Lisbon" in result["generated_text"] for result in results)


def test_the_namer_is_saved_with_the_model(model, tmp_path):
    model.style_bank.set_lora(NAMER, give_lora(model))
    model.save_pretrained(tmp_path)
    assert PromptCaptionModel.from_pretrained(tmp_path).style_bank.lora(NAMER).rank == 2


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("aZé 東.,(\\1", min_size=1, max_size=12).filter(str.strip), st.text("aZé .", max_size=20))
def test_any_name_is_in_the_caption_whatever_the_namer_writes(model, name, reworded):
    assert " ".join(name.split()) in named(model, FakeWriter(reworded), facts={"subject": name})
