"""What is trained: new prompts, sentences, several styles, a LoRA, the whole backbone, and ConCap's settings."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import pipeline

from hf_prompt_caption import CONCAP_PROMPTS, PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments
from hf_prompt_caption.training.presets import split_captions
from hf_prompt_caption.training.sampler import CaptionBatchSampler
from hf_prompt_caption.training.voice import Voice


def weights(model):
    return {name: weight.detach().clone() for name, weight in model.named_parameters()}


def test_sentences_alone_teach_a_style_with_no_image(make_trainer, watch):
    trainer = make_trainer(tiny.SENTENCES, num_train_epochs=5, learning_rate=0.05)
    seen = watch(trainer.model.backbone.model.base_model.vision_model)
    before, loss = weights(trainer.model), trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < loss
    changed = [name for name, weight in weights(trainer.model).items() if not torch.equal(weight, before[name])]
    assert (changed, seen) == (["style_bank.prompts.2.embedding.weight"], [])
    assert trainer.model.style_bank["mine"].training[-1]["sentences"] == 19


@given(st.sampled_from(tiny.SENTENCES), st.integers())
def test_a_stand_in_has_the_things_and_not_the_voice(sentence, seed):
    words, entities = Voice(tiny.SENTENCES, tiny.NAMES).stand_in(sentence, random.Random(seed))
    name = sentence.split()[2]
    assert entities == [name]
    assert set(words.split(", ")) - {"sitting"} == {name}  # Plain captions have "sitting" too.


def test_styles_train_jointly_from_mixed_data_with_weights(make_trainer, rows):
    trainer = make_trainer(
        {"pirate": tiny.SENTENCES, "negative": rows}, style=None, style_weights={"negative": 2.5}, validation_share=0
    )
    shown = Counter(style for batch in trainer.get_train_dataloader() for style in batch["style"])
    before = weights(trainer.model.style_bank)
    trainer.train()
    assert shown == {"pirate": 20, "negative": 10}
    assert [torch.equal(one, before[name]) for name, one in weights(trainer.model.style_bank).items()] == [
        True,
        False,
        False,
    ]


@given(
    st.lists(st.sampled_from("ab"), min_size=1, max_size=30), st.integers(1, 3), st.integers(1, 4), st.floats(0.1, 3)
)
def test_a_step_holds_the_same_lessons_on_any_number_of_processes(styles, size, processes, weight):
    def steps(size, processes):
        shared = {"per_device_train_batch_size": size, "world_size": processes, "style_weights": {"a": weight}}
        shared |= {"seed": 1, "data_seed": None, "dataloader_drop_last": False, "train_sampling_strategy": "random"}
        own = [
            CaptionBatchSampler(styles, SimpleNamespace(**shared, process_index=rank), True)
            for rank in range(processes)
        ]
        return [[turn for batch in step for turn in batch if not turn.blank] for step in zip(*own, strict=True)]

    assert steps(size, processes) == steps(size * processes, 1)
    turns = [turn for step in steps(size, processes) for turn in step]
    assert len(set(turns)) == len(turns)


def test_prompt_settings_start_a_style_anew(make_trainer, rows):
    def start(**settings):
        return make_trainer(rows, style="negative", **settings).model.style_bank.prompt("negative")

    model = make_trainer(rows).model
    assert torch.equal(start(), model.style_bank.prompt("negative"))
    assert torch.equal(
        start(prompt_init_text=" dog", prompt_length=3), model.backbone.embed(model.backbone.tokenize(" dog") * 3)
    )
    assert torch.equal(start(prompt_init="random"), start(prompt_init="random"))
    assert not torch.equal(start(prompt_init="random"), start(prompt_init="random", seed=1))


def test_a_new_style_may_write_as_long_as_its_captions(make_trainer, rows):
    rows[0]["captions"] = ["dog " * 70]
    assert make_trainer(rows).model.style_bank["mine"].decoding.generate_kwargs["max_new_tokens"] > 70


@pytest.mark.parametrize("tune", ["lora", "full"])
@pytest.mark.families
def test_shared_weights_are_trained_saved_and_outdate_other_styles(
    make_trainer, model, rows, photos, tmp_path, capsys, tune
):
    trainer = make_trainer(rows, tune=tune, backbone_learning_rate=0.01)
    before = weights(trainer.model.backbone)
    trainer.train()
    changed = [
        name for name, weight in weights(trainer.model.backbone).items() if not torch.equal(weight, before[name])
    ]
    assert changed and all(".lora_" in name or "projector" in name for name in changed) == (tune == "lora")
    assert all(name in changed for name in before if "projector" in name)
    if not model.backbone.reads_vectors:
        assert any("vision_model" in name for name in changed) == (tune == "full") != (tmp_path / "cache").exists()
    assert "dropped: factual, negative" in capsys.readouterr().err

    trainer.save_model(tmp_path / "out")
    saved, live = (pipeline("image-to-text", model=one) for one in (tmp_path / "out", trainer.model))
    assert (saved.model.styles, saved(photos)) == (["manual", "mine"], live(photos, style="mine"))
    saved.model.save_style("mine", tmp_path / "style")
    with pytest.raises(ValueError, match="shared_weights"):
        model.load_style(tmp_path / "style")

    further = make_trainer(rows, model=tmp_path / "out", style="other")
    further.train()
    further.save_model(tmp_path / "out")
    again = pipeline("image-to-text", model=tmp_path / "out")
    assert (again.model.styles, again(photos)) == (["manual", "mine", "other"], saved(photos))


@pytest.mark.parametrize("tune", ["style-lora", "lora", "full"])
@pytest.mark.families
def test_shared_weights_resume(make_trainer, rows, tmp_path, tune):
    settings = {"tune": tune, "backbone_learning_rate": 0.01, "save_steps": 3}
    unbroken, resumed = make_trainer(rows, **settings), make_trainer(rows, **settings)
    unbroken.train()
    resumed.train(resume_from_checkpoint=tmp_path / "run/checkpoint-3")
    torch.testing.assert_close(weights(resumed.model), weights(unbroken.model), rtol=0, atol=0)
    assert resumed.model.config.shared_weights_id == unbroken.model.config.shared_weights_id


@pytest.mark.parametrize("tune", ["prompts", "style-lora", "lora", "full"])
def test_checkpointing_recomputes_and_changes_nothing(make_trainer, rows, watch, tune):
    results = []
    for checkpointing in (False, True):
        trainer = make_trainer(rows, tune=tune, activation_checkpointing=checkpointing)
        calls = watch(trainer.model.backbone.model.base_model.text_model.layers[0].mlp)
        trainer.train()
        results.append((weights(trainer.model), len(calls)))
    torch.testing.assert_close(results[0][0], results[1][0])
    assert results[1][1] == 2 * results[0][1]


@pytest.mark.parametrize(
    ("caption", "styles"),
    [
        ("dog " * 9, "short"),
        ("dog " * 10, "medium"),
        ("dog " * 15, "medium"),
        ("dog " * 16, "long"),
        ("A Cute dog, in a dirty yard.", "short positive negative"),
        ("They play badminton with goodwill.", "short"),
    ],
)
def test_concaps_splits(caption, styles):
    assert split_captions([caption]) == dict.fromkeys(["factual", *styles.split()], (caption,))


@pytest.mark.parametrize("init", ["random", "manual"])
@pytest.mark.families
def test_concaps_preset_has_no_entities_and_no_guard(model, rows, photos, tmp_path, init):
    rows[0]["captions"] = ["An ugly dog."]
    arguments = PromptCaptionTrainingArguments.from_preset(
        "concap", output_dir=tmp_path, prompt_init=init, num_train_epochs=1, use_cpu=True, disable_tqdm=True
    )
    trainer = PromptCaptionTrainer(model, arguments, rows)
    assert arguments.per_device_train_batch_size * arguments.gradient_accumulation_steps == 256
    assert not any(names for batch in trainer.get_train_dataloader() for names in batch["entities"])
    trainer.train()
    trainer.save_model()
    saved = PromptCaptionModel.from_pretrained(tmp_path)
    assert saved.styles == ["manual", "factual", "short", "negative"]
    assert saved.style_bank["negative"].never_of_people == ()
    assert saved.style_bank["negative"].text == (CONCAP_PROMPTS["negative"] if init == "manual" else None)
    assert pipeline("image-to-text", model=saved)(photos[0])[0]["entities"] == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tune": "all"}, "prompts or style-lora or lora or full"),
        ({"lora_rank": 4}, "no effect without tune='lora'"),
        ({"prompt_length": 0}, "at least 1"),
        ({"style_weights": {"other": 2}}, "weight for 'other'"),
        ({"style_weights": {"mine": float("nan")}}, "above 0"),
        ({"global_batch_size": 8, "gradient_accumulation_steps": 3}, "Give one"),
        ({"prompt_init": "manual", "tune": "lora"}, "no manual prompt for 'mine'"),
    ],
)
def test_settings_that_cannot_work_are_refused(make_trainer, rows, settings, message):
    with pytest.raises(ValueError, match=message):
        make_trainer(rows, **settings)
