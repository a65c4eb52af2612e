"""A voice that learns from sentences to reword a plain caption."""

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from launching import launch
from result_files import everything
from two_processes import __file__ as script
from voices import give_editor, texts

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.training import voice_trial
from hf_prompt_caption.training.editor import plain_captions
from hf_prompt_caption.training.rewriting import without_frame

PLAIN = [f"{start} {name} by the sea." for start in ("A", "The old", "One") for name in tiny.NAMES]


@pytest.fixture
def with_editor(model, tmp_path):
    editor = give_editor(model)
    for up in editor.up:
        up.data /= 10
    model.save_pretrained(tmp_path / "start")
    return tmp_path / "start"


@pytest.fixture
def command(with_editor, tmp_path):
    (tmp_path / "lines.txt").write_text("\n".join(tiny.SENTENCES))

    def arguments(output, *flags):
        data = ["--style", f"pirate={tmp_path / 'lines.txt'}", "--model", with_editor, "--output", tmp_path / output]
        return ["train", *map(str, [*data, "--feature-cache-dir", tmp_path / "cache", "--device", "cpu", *flags])]

    return arguments


@given(st.sampled_from(["", "Look: ", "Breaking news, folks: "]), st.sampled_from(["", " Amen.", " More at ten."]))
def test_a_fixed_opening_and_ending_are_not_part_of_the_plain_side(opening, ending):
    sentences = [*PLAIN[:5], "One red kayak floats by a pier.", "The cat is asleep in here.", "Dogs run in a park."]
    assert without_frame([opening + sentence + ending for sentence in sentences]) == sentences


def test_it_learns_each_sentence_from_the_editors_plain_version(make_trainer, with_editor):
    trainer = make_trainer(PLAIN[:10] + tiny.SENTENCES[:4], model=with_editor, tune="style-lora", validation_share=0)
    data = trainer.get_train_dataloader().dataset
    sentences = [sample.captions[0] for sample in data.samples]
    assert [data[row]["stand_in"] for row in range(len(data))] == plain_captions(trainer.model, sentences)
    bank = trainer.model.style_bank
    assert bank.lora("mine") is not bank.editor
    torch.testing.assert_close(bank.lora("mine").state_dict(), bank.editor.state_dict())


def test_the_command_picks_a_lora_unless_told_otherwise_and_changes_nothing_else(
    command, with_editor, photos, tmp_path
):
    assert main(command("best", "--max-steps", 3)) == main(command("old", "--max-steps", 3, "--tune", "prompts")) == 0
    best, old, start = map(PromptCaptionModel.from_pretrained, (tmp_path / "best", tmp_path / "old", with_editor))
    own, steered = (model.style_bank["pirate"] for model in (best, old))
    assert (own.rewords_sentences, old.style_bank.lora("pirate")) == (True, None)
    assert 0 < own.steering.voice_words.words["arr"][0] < steered.steering.voice_words.words["arr"][0] / 2
    for part in ("styles", "editor"):
        assert everything(tmp_path / "best" / part).items() >= everything(with_editor / part).items()
    both = texts(best, photos, ["negative", "pirate"])
    assert [own[:1] for own in both] == texts(start, photos, "negative")
    best.save_style("pirate", tmp_path / "style")
    start.load_style(tmp_path / "style")
    assert texts(start, photos, ["negative", "pirate"]) == both


def test_two_processes_that_are_killed_resume_to_the_weights_of_one(command, tmp_path):
    flags = ["--epochs", 2, "--global-batch-size", 4, "--save-steps", 3]
    assert launch(script, "train_until_killed", *command("broken", *flags)).returncode != 0
    resumed = launch("-m", "hf_prompt_caption", *command("broken", *flags))
    assert (resumed.returncode, "checkpoint-6" in resumed.stderr) == (0, True), resumed.stderr
    assert main(command("unbroken", *flags)) == 0
    banks = [PromptCaptionModel.from_pretrained(tmp_path / run).style_bank for run in ("broken", "unbroken")]
    torch.testing.assert_close(*(bank.state_dict() for bank in banks), atol=1e-4, rtol=0)
    assert not torch.equal(banks[0].lora("pirate").up[0], banks[0].editor.up[0])


@pytest.mark.parametrize(
    ("form", "fault"),
    [("Arr, yonder be {}", None), ("{}", "8 are plain"), ("Arr, yonder be gold.", "8 lose the subject")],
)
def test_a_voice_that_was_not_learned_is_named(form, fault):
    told = voice_trial.complaint("pirate", tiny.SENTENCES, [form.format(one) for one in voice_trial.DRAFTS.values()])
    assert told is None if fault is None else fault in told


def test_the_command_says_so(command, capsys):
    assert main(command("out", "--max-steps", 1)) == 0
    assert "The voice 'pirate' was not learned" in capsys.readouterr().err
