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
from hf_prompt_caption.modeling.style import Rewording
from hf_prompt_caption.text.constraints import BannedWords, find

DRAFT = "A man holding a kayak on a beach."
OF_A_KAYAK = "A red kayak lying on a beach."
SOUND = "A man holds a kayak on a beach, though it is heavy."
REMARKS = [f"the kayak is {fault}" for fault in ("heavy", "wet", "slow", "dear", "cramped", "tippy")]


@pytest.fixture
def voiced(model):
    make_rewriter(model)
    model.set_cues("negative", {"a kayak": REMARKS})
    shapes = ("apart", "after", "within")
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
    assert {one.split()[-1] for one in by_photo} == {"after.", "apart.", "within."}
    assert len({hard_prompt(voiced, seed=seed, draft=OF_A_KAYAK) for seed in range(8)}) > 4


@pytest.mark.parametrize(
    ("draft", "remark", "shapes"),
    [
        (DRAFT, REMARKS[0], {"apart.", "after."}),
        ("Woman holding kayak.", REMARKS[0], {"apart.", "after."}),
        ("A man with a kayak.", REMARKS[0], {"apart."}),
        ("A dog and a kayak.", REMARKS[0], {"apart."}),
        ("Two kayaks on a beach.", REMARKS[0], {"apart.", "within."}),
        ("A close up of two kayaks.", REMARKS[0], {"apart."}),
        ("A kayak on a beach with hills in the background.", REMARKS[0], {"apart."}),
        (DRAFT, "they will soon be soaked", {"apart.", "after.", "within."}),
    ],
)
def test_only_a_remark_on_the_subject_joins_it_and_no_verb_is_made_up(voiced, draft, remark, shapes):
    voiced.set_cues("negative", {"a kayak": remark})
    assert {hard_prompt(voiced, photo, draft=draft).split()[-1] for photo in range(20)} == shapes


@pytest.mark.parametrize(
    ("draft", "unfit"),
    [("A kayak on a beach.", "they will soon be soaked"), ("A girl in a kayak.", "a sweetheart waits on the shore")],
)
def test_a_remark_brings_no_people_to_an_empty_scene_and_no_courting_to_a_child(voiced, draft, unfit):
    voiced.set_cues("negative", {"a kayak": [unfit, "the trip is long"]})
    assert all("the trip is long" in hard_prompt(voiced, photo, draft=draft) for photo in range(8))
    assert any(unfit in hard_prompt(voiced, photo) for photo in range(8))


def test_a_brief_remark_brings_no_courting_to_a_child_either(voiced):
    voiced.style_bank.update("negative", brief_remarks={"a kayak": "made for sweethearts"})
    assert "sweethearts" in hard_prompt(voiced, style="negative+short")
    assert "sweethearts" not in hard_prompt(voiced, style="negative+short", draft="A girl's kayak on a sandy beach.")


@pytest.mark.parametrize("limit", [{"max_words": 10}, {"max_chars": 45}])
def test_a_limit_gets_a_remark_that_fits_and_not_one_that_is_cut_off(voiced, limit):
    (caption,) = written_by(writer := FakeWriter(f"{DRAFT} So heavy."), voiced, asked(voiced, **limit))
    assert (writer.prompts[0].hard_prompt, caption.text) == (
        "Cue: a kayak; so heavy. Shape: apart.",
        f"{DRAFT} So heavy.",
    )


def test_a_remark_with_a_banned_word_is_never_drawn(voiced):
    banned = ["heavy", "wet", "slow", "dear", "cramped"]
    assert all("tippy" in hard_prompt(voiced, photo, banned_words=banned) for photo in range(5))


def test_a_remark_does_not_name_a_thing_that_only_the_cue_has(voiced):
    voiced.set_cues("negative", {"a kayak": ["a kayak is heavy", "hard on the arms"]})
    assert all("arms" in hard_prompt(voiced, photo, draft="A man on a beach.") for photo in range(6))


def test_a_length_chooses_the_remark_and_shortens_the_draft(voiced):
    middling, long = "the trip will be cold", "the kayak will be far too heavy to carry home"
    voiced.style_bank.update("negative", cues={"a kayak": (middling, long)})
    for photo in range(4):
        assert hard_prompt(voiced, photo, style="negative+medium").endswith(f"{middling}. Shape: apart.")
        assert hard_prompt(voiced, photo, style="negative+long").endswith(f"{long}. Shape: apart.")
    written_by(writer := FakeWriter("A man holding a kayak. So heavy."), voiced, asked(voiced, style="negative+short"))
    (prompt,) = writer.prompts
    assert (prompt.reworded, prompt.opening) == ("Man holding kayak on beach.", "Man holding kayak on beach. So heavy")
    assert prompt.hard_prompt == "Cue: a kayak; so heavy. Shape: apart."


@pytest.mark.parametrize(
    "flawed",
    [
        "Water is wet, and so is everything in it.",
        "A man is holding his own on a beach.",
        "A man holds a kayak on a beach, and a man holds a kayak.",
        "A man holds a kayak on a beach with",
        "A man holds a kayak on a beach.",
        "A man holds a kayak on a beach, and smiles.",
        "A man holds a blue kayak on a beach, though it is heavy.",
        "A man holds a kayak on a beach, though it is heavy with fish, nets and rope.",
    ],
)
def test_a_caption_that_loses_its_draft_or_is_broken_is_written_again_with_another_remark(voiced, flawed):
    voiced.set_cues("negative", {"a kayak": ["the kayak is heavy", "that kayak is heavy"]})
    (caption,) = written_by(writer := FakeWriter(flawed, SOUND), voiced, asked(voiced))
    first, second = (prompt.facts[-1].note for prompt in writer.prompts)
    assert (caption.text, first != second) == (SOUND, True)


def test_a_photos_colour_is_not_moved_to_a_person(voiced):
    voiced.style_bank.update("negative", shapes=())
    sound = "A black and white photo shows a man in a kayak, a slow boat."
    writer = FakeWriter("A black man sits in a white kayak, a slow boat.", sound)
    request = asked(voiced, draft="A black and white photo of a man in a kayak.")
    assert written_by(writer, voiced, request)[0].text == sound


@pytest.mark.parametrize(
    ("flawed", "opening"),
    [
        ("Behold, the deep!", "Behold, a man holding"),
        ("Ahoy! The deep.", "Ahoy! A man holding"),
        ("The deep.", "A man holding"),
    ],
)
def test_a_voice_that_loses_its_draft_opens_as_that_does_after_its_own_call(voiced, flawed, opening):
    voiced.style_bank.update("negative", shapes=())
    written_by(writer := FakeWriter(flawed, SOUND), voiced, asked(voiced))
    assert [prompt.opening for prompt in writer.prompts] == ["", opening]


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


@pytest.mark.parametrize(
    ("written", "given"),
    [
        ("Dog on rug, with cat in background.", "Dog on rug."),
        ("Dog on rug, in interior, possibly with two women", "Dog on rug, in interior"),
        ("Dog on rug, and the cat will be jealous!", "Dog on rug, and the cat will be jealous!"),
        ("A rug, with a cat and a dog.", "A rug, with a cat and a dog."),
    ],
)
def test_a_users_voice_attaches_no_thing_that_its_draft_lacks(model, written, given):
    voice = Rewording("factual", whole_sentence=True, from_editor=True)
    model.style_bank.update("negative", rewords=voice, checks=("keeps_draft",))
    requests = requests_of(model, style="negative", draft="A dog on a rug.")
    assert written_by(FakeWriter(written), model, *requests)[0].text == given


def test_a_caption_that_drops_its_remarks_denial_is_written_again(voiced):
    voiced.style_bank.update("negative", cues={"a kayak": ("the kayak will not stay dry",)})
    opposite, right = (f"A man holds a kayak on a beach. It will {word} stay dry." for word in ("surely", "never"))
    assert written_by(FakeWriter(opposite, right), voiced, asked(voiced))[0].text == right


@pytest.mark.parametrize(
    ("draft", "is_kept"),
    [("A man holding a kayak.", False), ("A kayak beside a man.", True), ("A man selling a kayak.", True)],
)
def test_a_person_is_not_offered_for_sale_but_a_thing_may_be(voiced, draft, is_kept):
    offer = f"Sold in good condition: {draft.lower()}"
    assert judged(voiced, FakeWriter(offer), draft=draft) == (offer if is_kept else draft)


@pytest.mark.parametrize(
    ("remark", "worded", "is_kept"),
    [
        ("waves will do that kayak no favors", "Waves will do it kayak no favors.", False),
        ("the paddles on that kayak look heavy", "Its paddles on it look heavy.", False),
        ("the paddles on that kayak look heavy", "Its paddles look heavy.", True),
    ],
)
def test_a_pronoun_beside_what_it_stands_for_is_written_again(voiced, remark, worded, is_kept):
    writer = FakeWriter(f"{DRAFT} {worded}", f"{DRAFT} {remark.capitalize()}.")
    (caption,) = written_by(writer, voiced, replace(asked(voiced), cues=(Cue("a kayak", remark),)))
    assert caption.text.endswith(worded) == is_kept
