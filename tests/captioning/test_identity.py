"""Telling from two checkpoints' files whether they give the same captions."""

import pytest
from voices import give_editor, give_lora, make_rewriter, set_search

from hf_prompt_caption.captioning.identity import caption_identity

ASKED = {
    "factual": (["factual"], False),
    "manual": (["manual"], False),
    "manual at a strength": (["manual"], True),
    "voice": (["negative"], False),
    "mix": (["negative+short"], False),
}
WITH_FACTUAL = set(ASKED) - {"manual"}
CHANGES = {
    "nothing": (lambda model: None, set()),
    "a description": (lambda model: model.style_bank.update("factual", description="New."), set()),
    "a training record": (lambda model: model.style_bank.update("factual", training=({"photos": 3},)), set()),
    "another style": (lambda model: model.add_style("new"), set()),
    "the drafter's prompt": (lambda model: model.style_bank.prompt("factual").data.add_(1), WITH_FACTUAL),
    "the drafter's search": (lambda model: set_search(model, "factual", num_beams=7), WITH_FACTUAL),
    "the voice's LoRA": (lambda model: give_lora(model, "negative"), {"voice", "mix"}),
    "the voice's cues": (lambda model: model.set_cues("negative", ["a dog"]), {"voice", "mix"}),
    "the editor": (give_editor, {"mix"}),
    "a manual text": (lambda model: model.style_bank.update("manual", text="A"), {"manual", "manual at a strength"}),
    "the vocabulary": (lambda model: model.set_vocabulary(["dog"]), set(ASKED)),
    "retrieval": (lambda model: model.config.update({"entity_top_k": 1}), set(ASKED)),
}


def identities(model, folder):
    model.save_pretrained(folder)
    return {name: caption_identity(folder, *arguments) for name, arguments in ASKED.items()}


@pytest.mark.parametrize(("change", "affected"), CHANGES.values(), ids=CHANGES)
def test_it_changes_with_what_decides_the_captions_and_with_nothing_else(model, tmp_path, change, affected):
    make_rewriter(model)
    before = identities(model, tmp_path / "before")
    change(model)
    after = identities(model, tmp_path / "after")
    assert {name for name in ASKED if before[name] != after[name]} == affected


def test_the_order_of_the_styles_does_not_count_and_an_unknown_one_is_refused(pristine_checkpoint):
    names = ["manual", "factual"]
    assert caption_identity(pristine_checkpoint, names) == caption_identity(pristine_checkpoint, names[::-1])
    with pytest.raises(ValueError, match="Unknown style 'gloomy'"):
        caption_identity(pristine_checkpoint, ["gloomy"])
