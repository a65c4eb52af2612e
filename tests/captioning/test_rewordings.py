"""A voice with shapes: what it draws for a picture, and the checks of what it writes."""

from dataclasses import replace

import pytest
import tiny
from fakes import FakeWriter, requests_of, written_by
from voices import give_editor, make_rewriter

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.captioning.records import Picture
from hf_prompt_caption.captioning.rewordings import MOST_ATTEMPTS, Judgements
from hf_prompt_caption.modeling.cues import Cue
from hf_prompt_caption.text.constraints import BannedWords, find

DRAFT = "A man holding a kayak on a beach."
OF_A_KAYAK = "A red kayak on a beach."
SOUND = "A man holds a kayak on a beach, though it is heavy."
REMARKS = [f"a kayak is a {fault} boat" for fault in ("heavy", "wet", "slow", "dear", "cramped", "tippy")]


@pytest.fixture
def voiced(model):
    make_rewriter(model)
    model.set_cues("negative", {"a kayak": REMARKS})
    shapes = ("after", "before", "within")
    model.style_bank.update("negative", shapes=shapes, checks=("keeps_draft",), brief_remarks={"a kayak": "so heavy"})
    return model


def asked(model, photo=0, **keywords):
    keywords = {"style": "negative", "draft": DRAFT, "entities": []} | keywords
    (request,) = requests_of(model, Picture(tiny.photo(photo)), **keywords)
    return replace(request, cues=(Cue("a kayak"),))


def hard_prompt(model, photo=0, **keywords):
    written_by(writer := FakeWriter(SOUND), model, asked(model, photo, **keywords))
    return writer.prompts[0].hard_prompt


def test_a_photo_always_draws_the_same_remark_and_shape_and_other_photos_or_seeds_draw_others(voiced):
    assert hard_prompt(voiced) == hard_prompt(voiced)
    by_photo = [hard_prompt(voiced, photo, draft=OF_A_KAYAK) for photo in range(40)]
    assert {remark for remark in REMARKS if any(remark in one for one in by_photo)} == set(REMARKS)
    assert {one.split()[-1] for one in by_photo} == {"after.", "before.", "within."}
    assert len({hard_prompt(voiced, seed=seed, draft=OF_A_KAYAK) for seed in range(8)}) > 4


@pytest.mark.parametrize("draft", [DRAFT, "A man with a kayak.", "A dog in a kayak.", "Woman holding kayak."])
def test_a_remark_on_what_is_not_the_subject_comes_after_the_scene(voiced, draft):
    assert all(hard_prompt(voiced, photo, draft=draft).endswith("after.") for photo in range(8))


def test_a_remark_with_a_banned_word_is_never_drawn(voiced):
    banned = ["heavy", "wet", "slow", "dear", "cramped"]
    assert all("tippy" in hard_prompt(voiced, photo, banned_words=banned) for photo in range(5))


def test_a_remark_does_not_name_a_thing_that_only_the_cue_has(voiced):
    voiced.set_cues("negative", {"a kayak": ["a kayak is heavy", "hard on the arms"]})
    assert all("arms" in hard_prompt(voiced, photo, draft="A man on a beach.") for photo in range(6))


def test_a_length_chooses_the_shape(voiced):
    assert hard_prompt(voiced, style="negative+short").endswith("kayak; so heavy. Shape: short.")
    assert hard_prompt(voiced, style="negative+medium", draft=OF_A_KAYAK).endswith("Shape: within.")
    assert hard_prompt(voiced, style="negative+long").endswith("Shape: after.")


@pytest.mark.parametrize(
    "flawed",
    [
        "Water is wet, and so is everything in it.",
        "A man is holding his own on a beach.",
        "A man holds a kayak on a beach, and a man holds a kayak.",
        "A man holds a kayak on a beach with",
        "A man holds a kayak on a beach.",
    ],
)
def test_a_caption_that_loses_its_draft_or_is_broken_is_written_again_with_another_remark(voiced, flawed):
    (caption,) = written_by(writer := FakeWriter(flawed, SOUND), voiced, asked(voiced))
    first, second = (prompt.facts[-1].note for prompt in writer.prompts)
    assert (caption.text, first != second) == (SOUND, True)


def test_the_attempts_end(voiced):
    (caption,) = written_by(writer := FakeWriter("Nothing."), voiced, asked(voiced))
    assert (caption.text, len(writer.prompts)) == ("Nothing.", MOST_ATTEMPTS)


def judged(model, writer, cues=(), **keywords):
    captioner = replace(model.captioner(), writers=[writer], checks=[Judgements(lambda text: "specimen" in text)])
    return captioner([replace(asked(model, **keywords), cues=cues)])[0][0].text


def test_a_caption_that_judges_a_person_is_written_again_without_its_words(voiced):
    writer = FakeWriter("A man, a fine specimen, holds a kayak.", SOUND)
    assert judged(voiced, writer, banned_words=["paddle"]) == SOUND
    assert {"paddle", "specimen"} <= set(find(writer.prompts[1].constraints, BannedWords).words)


def test_a_voice_that_keeps_judging_gives_way_to_its_draft_and_a_thing_may_be_judged(voiced):
    assert judged(voiced, FakeWriter("A man, a fine specimen.")) == DRAFT
    assert judged(voiced, FakeWriter("A fine specimen."), draft="A tree.") == "A fine specimen."
    long = "A man holding a kayak on a beach with a dog."
    assert judged(voiced, FakeWriter("A man, a fine specimen."), style="negative+short", draft=long) == DRAFT


def test_an_animals_face_and_a_stored_remark_are_not_judged(voiced):
    assert judged(voiced, FakeWriter("A fine specimen."), draft="A cat's face.") == "A fine specimen."
    assert judged(voiced, FakeWriter("A man with a specimen."), cues=(Cue("a kayak"),)) == "A man with a specimen."


def test_a_voice_that_has_the_editors_lora_is_saved_without_a_copy_and_travels_alone(voiced, tmp_path):
    voiced.style_bank.set_lora("negative", give_editor(voiced))
    voiced.save_pretrained(tmp_path / "model")
    again = PromptCaptionModel.from_pretrained(tmp_path / "model")
    assert again.style_bank.lora("negative") is again.style_bank.editor
    assert not (tmp_path / "model/styles/negative/lora").exists()
    voiced.save_style("negative", tmp_path / "alone")
    again.load_style(tmp_path / "alone", "alone")
    again.load_style(tmp_path / "model", "within", subfolder="styles/negative")
    assert all(again.style_bank.lora(name).up[0].equal(again.style_bank.editor.up[0]) for name in ("alone", "within"))


def test_a_training_row_names_its_remark_and_shape(voiced, make_trainer, tmp_path):
    voiced.save_pretrained(tmp_path / "model")
    row = {"draft": DRAFT, "caption": SOUND, "cue": "a kayak", "remark": "kayaks weigh a lot", "shape": "After"}
    settings = {"model": tmp_path / "model", "style": "negative", "validation_share": 0}
    rows = [row | {"caption": sentence} for sentence in tiny.SENTENCES[:10]]
    batch = next(iter(make_trainer(rows, **settings).get_train_dataloader()))
    assert batch["cues"][0] == [Cue("a kayak", "kayaks weigh a lot", "after")]
    with pytest.raises(ValueError, match="`shape` must be one of"):
        make_trainer([*rows, row | {"shape": "round"}], **settings)
