"""One LoRA for several styles, the columns that a row may have, and what the trainer chooses by itself."""

from types import SimpleNamespace

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from voices import give_lora, make_rewriter

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments
from hf_prompt_caption.data.row_options import RowOptions
from hf_prompt_caption.data.training_data import read_training_data
from hf_prompt_caption.modeling.style_bank import EDITOR
from hf_prompt_caption.training.sampler import CaptionBatchSampler
from hf_prompt_caption.writers.local import LocalWriter

DRAFTED = [{"style": "negative", "draft": f"A {n} dog.", "caption": f"Ugh. A {n} dog."} for n in range(10)]
SHARED = {"style": None, "share_lora": True, "freeze_prompts": True, "keep_decoding": True, "validation_share": 0}


@pytest.fixture
def with_voice(model, tmp_path):
    give_lora(model, "factual", "negative", "manual")
    give_lora(model, EDITOR, seed=1)
    make_rewriter(model)
    model.set_cues("negative", {"a dog": "it barks", "a cat": "it sheds"})
    model.save_pretrained(tmp_path / "start")
    return tmp_path / "start"


@pytest.fixture
def prompts(monkeypatch):
    """Those that losses are computed for."""
    seen, logits = [], LocalWriter.logits
    monkeypatch.setattr(LocalWriter, "logits", lambda self, own, labels: seen.extend(own) or logits(self, own, labels))
    return seen


def test_styles_train_one_new_lora_under_fixed_prompts(make_trainer, model, rows):
    trainer = make_trainer({"factual": rows, "negative": rows}, lora_rank=3, max_steps=3, **SHARED)
    trainer.train()
    bank = trainer.model.style_bank
    assert bank.lora("factual") is bank.lora("negative")
    assert (bank.lora("factual").rank, bank.lora("manual")) == (3, None)
    assert bank.lora("factual").up[0].any()
    torch.testing.assert_close(bank.prompts.state_dict(), model.style_bank.prompts.state_dict(), atol=0, rtol=0)
    assert bank["negative"].steering == model.style_bank["negative"].steering


def test_a_voice_goes_on_from_drafts_and_cues_with_the_lora_it_shares(make_trainer, with_voice, rows, prompts):
    data = [DRAFTED[0] | {"cue": "a cat"}, *DRAFTED[1:], *(row | {"style": "factual"} for row in rows)]
    trainer = make_trainer(data, model=with_voice, num_train_epochs=1, per_device_train_batch_size=7, **SHARED)
    trainer.train()
    trainer.save_model()
    before, after = (
        PromptCaptionModel.from_pretrained(one).style_bank for one in (with_voice, trainer.args.output_dir)
    )
    assert after.lora("factual") is after.lora("negative") is after.lora("manual")
    assert not torch.equal(after.lora("manual").up[0], before.lora("manual").up[0])
    assert after["negative"].to_dict() | {"training": ()} == before["negative"].to_dict()
    reworded = {prompt.reworded: prompt.hard_prompt for prompt in prompts if prompt.reworded}
    assert reworded == {row["draft"]: "" for row in DRAFTED} | {"A 0 dog.": "Cue: a cat; it sheds."}


def test_a_lora_that_only_manual_styles_have_resumes(make_trainer, rows, tmp_path):
    def trained(resume=None):
        trainer = make_trainer({"manual": rows}, max_steps=4, save_steps=2, **SHARED)
        trainer.train(resume_from_checkpoint=resume)
        return trainer.model.style_bank.lora("manual").state_dict()

    torch.testing.assert_close(trained(), trained(tmp_path / "run" / "checkpoint-2"))


def test_a_new_style_with_drafts_rewords_whole_sentences(make_trainer):
    trainer = make_trainer([row | {"style": "mine"} for row in DRAFTED], max_steps=1)
    trainer.train()
    rewords = trainer.model.style_bank["mine"].rewords
    assert (rewords.style, rewords.whole_sentence) == ("factual", True)


def test_facts_and_tiles_reach_the_prompt_of_their_row_alone(make_trainer, tmp_path, prompts):
    tiny.photo(0).resize((300, 300)).save(tmp_path / "large.png")
    plain = {"image": str(tmp_path / "large.png"), "caption": "A dog."}
    data = [plain, plain | {"tiles": 4, "fact_place": "Lisbon", "fact_date": 2024}]
    make_trainer(data, max_steps=1, train_sampling_strategy="sequential").train()
    known = [{fact.note: fact.text for fact in prompt.facts if fact.kind == "known"} for prompt in prompts]
    assert known == [{}, {"place": "Lisbon", "date": "2024"}]
    assert [set(prompt.picture.encodings["image_features"]) for prompt in prompts] == [{"whole"}, {"whole", "2x2"}]


def test_a_table_joins_a_photos_rows_only_where_their_options_agree(photo_files, tmp_path):
    lines = ["Image,Caption,Tiles,Fact Place", *(f"photo 0.png,{cells}" for cells in ("A.,,", "B.,1,", "C.,4.0, Rome"))]
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    found = [(row.captions, row.options) for row in read_training_data(tmp_path / "rows.csv", "rows").rows]
    assert found == [(("A.", "B."), RowOptions()), (("C.",), RowOptions(tiles=4, facts=(("place", "Rome"),)))]


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        ({"tiles": "many"}, {}, "Row 0 of train_dataset: `tiles` must be a whole number"),
        ({"cue": "a dog"}, {}, "Row 0 of train_dataset: The style 'mine' has no cues"),
        ({"fact_place": "x" * 500}, {}, "Row 0 of train_dataset: The fact 'place' has over"),
        ({}, {"freeze_prompts": True}, "nothing to train"),
        ({}, {"share_lora": True, "tune": "lora"}, "share_lora has no effect"),
    ],
)
def test_what_cannot_be_done_is_refused(make_trainer, rows, cells, settings, message):
    with pytest.raises(ValueError, match=message):
        make_trainer([rows[0] | cells], **settings)


def test_styles_with_different_loras_cannot_share_one(make_trainer, model, rows, tmp_path):
    give_lora(model, "factual")
    give_lora(model, "negative", seed=1)
    model.save_pretrained(tmp_path / "start")
    with pytest.raises(ValueError, match="have 2 among them"):
        make_trainer({"factual": rows, "negative": rows}, model=tmp_path / "start", **SHARED)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=24), st.integers(1, 3), st.integers(1, 3))
def test_grouping_by_length_shows_each_row_once_in_steps_that_do_not_overlap(lengths, size, processes):
    def steps(size, processes):
        args = {"per_device_train_batch_size": size, "world_size": processes, "gradient_accumulation_steps": 1}
        args |= {"seed": 1, "data_seed": None, "dataloader_drop_last": False, "style_weights": None}
        args["train_sampling_strategy"] = "group_by_length"
        own = [
            CaptionBatchSampler(["a"] * len(lengths), SimpleNamespace(**args, process_index=rank), True, lengths)
            for rank in range(processes)
        ]
        return [[one.sample for batch in step for one in batch if not one.blank] for step in zip(*own, strict=True)]

    found = steps(size, processes)
    assert found == steps(size * processes, 1)
    assert sorted(index for step in found for index in step) == list(range(len(lengths)))
    whole = sorted([lengths[index] for index in step] for step in found if len(step) == size * processes)
    in_order = [length for step in whole for length in step]
    assert in_order == sorted(in_order)


def test_bf16_on_a_cpu_holds_the_frozen_backbone_in_it(make_trainer, rows):
    use_cpu = torch.accelerator.is_available()  # Where there is nothing else, it need not be said.
    trainer = make_trainer(rows, bf16=True, tune="style-lora", max_steps=2, use_cpu=use_cpu)
    trainer.train()
    assert {weight.dtype for weight in trainer.model.backbone.model.parameters()} == {torch.bfloat16}
    assert {weight.dtype for weight in trainer.model.style_bank.parameters()} == {torch.float32}


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        ({}, ("style-lora", 0.005, 0.0007, 6)),
        ({"learning_rate": 0.015, "global_batch_size": 2}, ("style-lora", 0.015, 0.0007, 2)),
        ({"tune": "prompts"}, ("prompts", 0.015, None, 2)),
    ],
)
def test_sentences_get_the_commands_method_by_default(with_voice, tmp_path, given, chosen):
    arguments = PromptCaptionTrainingArguments(tmp_path, style="mine", feature_cache_dir=tmp_path, **given)
    trainer = PromptCaptionTrainer(PromptCaptionModel.from_pretrained(with_voice), arguments, tiny.SENTENCES)
    args = trainer.args
    assert (args.tune, args.learning_rate, args.backbone_learning_rate, args.per_device_train_batch_size) == chosen
    assert trainer.model.style_bank["mine"].is_editors_voice == (args.tune == "style-lora")
    assert arguments.tune == "prompts"  # The caller's own can be used again, for photos.
