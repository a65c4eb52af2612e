import datasets
import pytest
import tiny
import torch
from PIL import Image
from transformers import TrainerCallback, pipeline

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments


@pytest.fixture
def rows(photo_files):
    captions = [["A dog."], ["A red square.", "A cat."], ["A tree in a room."], ["A blue kayak."]]
    return [{"image": str(path), "captions": own} for path, own in zip(photo_files, captions, strict=True)]


@pytest.fixture
def make_trainer(pristine_checkpoint, tmp_path):
    def make(rows, eval_rows=None, **settings):
        defaults = {"output_dir": tmp_path / "run", "feature_cache_dir": tmp_path / "cache", "style": "mine"}
        arguments = PromptCaptionTrainingArguments(**defaults | settings, use_cpu=True, disable_tqdm=True)
        return PromptCaptionTrainer(PromptCaptionModel.from_pretrained(pristine_checkpoint), arguments, rows, eval_rows)

    return make


def trained(trainer, **options):
    trainer.train(**options)
    return trainer.model._styles.prompt("mine").detach()


def test_training_lowers_the_loss_and_touches_nothing_else(make_trainer, rows, photos, tmp_path):
    trainer = make_trainer(rows, rows, num_train_epochs=20, learning_rate=0.05, weight_decay=0.1)
    before = {name: weight.clone() for name, weight in trainer.model.state_dict().items()}
    loss = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < 0.9 * loss
    changed = [name for name, weight in trainer.model.state_dict().items() if not torch.equal(weight, before[name])]
    assert changed == ["_styles.prompts.2.embedding.weight"]

    trainer.save_model(tmp_path / "out")
    assert not list((tmp_path / "out").glob("*.bin"))
    saved, live = (pipeline("image-to-text", model=model, style="mine") for model in (tmp_path / "out", trainer.model))
    assert saved(photos) == live(photos)


def test_each_photo_is_encoded_once_across_runs(make_trainer, rows, watch, tmp_path):
    def photos_encoded():
        trainer = make_trainer(rows + rows, rows)
        calls = watch(trainer.model.backbone.model.base_model.vision_model)
        trainer.train()
        return len(calls)

    assert [photos_encoded(), photos_encoded()] == [4, 0]
    next((tmp_path / "cache").rglob("*.safetensors")).write_bytes(b"damaged")
    assert photos_encoded() == 1
    tiny.photo(99).save(rows[0]["image"])
    assert photos_encoded() == 1


def test_other_weights_get_another_cache(make_trainer, model, rows, tmp_path):
    trainer = make_trainer(rows)
    other = PromptCaptionModel(model.config, backbone_path=tiny.save_vision_language(tmp_path / "other", seed=1))
    assert PromptCaptionTrainer(other, trainer.args, rows)._cache.folder != trainer._cache.folder


def test_a_dataset_trains_as_a_list_does_with_our_image_loader(make_trainer, rows):
    Image.new("RGBA", (9, 9), (255, 0, 0, 0)).save(rows[0]["image"])
    dataset = datasets.Dataset.from_list(rows).cast_column("image", datasets.Image(mode="RGB"))
    assert torch.equal(trained(make_trainer(dataset)), trained(make_trainer(rows)))


def test_accumulated_steps_equal_one_large_batch(make_trainer, rows):
    settings = {"optim": "sgd", "max_grad_norm": 0.0, "warmup_steps": 0}
    large = trained(make_trainer(rows, per_device_train_batch_size=4, **settings))
    small = trained(make_trainer(rows, per_device_train_batch_size=1, gradient_accumulation_steps=4, **settings))
    torch.testing.assert_close(small, large)


def test_the_reported_loss_is_the_mean_over_caption_tokens(make_trainer, rows):
    trainer = make_trainer(rows, rows, per_device_train_batch_size=4, max_steps=1, entity_dropout=0.0)
    expected = trainer.model(**next(iter(trainer.get_eval_dataloader()))).loss.item()
    assert trainer.train().training_loss == pytest.approx(expected, rel=1e-4)


def test_a_resumed_run_ends_as_an_unbroken_one(make_trainer, rows, tmp_path):
    class Stop(TrainerCallback):
        def on_save(self, args, state, control, **kwargs):
            control.should_training_stop = True

    unbroken = trained(make_trainer(rows, num_train_epochs=3, output_dir=tmp_path / "unbroken"))
    first = make_trainer(rows, num_train_epochs=3, save_steps=3)
    first.add_callback(Stop())
    assert not torch.equal(trained(first), unbroken)
    assert torch.equal(trained(make_trainer(rows, num_train_epochs=3), resume_from_checkpoint=True), unbroken)


def test_the_best_checkpoint_is_really_loaded(make_trainer, rows):
    every_epoch = {"eval_strategy": "epoch", "save_strategy": "epoch", "num_train_epochs": 4}
    trainer = make_trainer(rows, rows, load_best_model_at_end=True, greater_is_better=True, **every_epoch)
    trainer.train()
    assert trainer.state.best_global_step < trainer.state.global_step
    assert trainer.evaluate()["eval_loss"] == pytest.approx(trainer.state.best_metric)


def test_rows_may_name_their_styles(make_trainer, model, rows):
    rows[0]["style"] = "negative"
    trainer = make_trainer(rows)
    trainer.train()
    assert not torch.equal(trainer.model._styles.prompt("negative"), model._styles.prompt("negative"))
    assert [trainer.model._styles[name].training[-1]["photos"] for name in ("negative", "mine")] == [1, 3]


def test_a_datasets_transform_and_class_labels_are_honoured(make_trainer, rows):
    def add_caption(batch):
        return batch | {"caption": ["A dog."] * len(batch["image"])}

    columns = {"image": [row["image"] for row in rows], "style": [0] * 4}
    features = datasets.Features(image=datasets.Image(), style=datasets.ClassLabel(names=["mine"]))
    dataset = datasets.Dataset.from_dict(columns, features).with_transform(add_caption)
    plain = [{"image": row["image"], "caption": "A dog."} for row in rows]
    assert torch.equal(trained(make_trainer(dataset, style=None)), trained(make_trainer(plain)))


def test_other_styles_stay_trainable_and_runs_are_recorded(make_trainer, rows):
    trainer = make_trainer(rows)
    trainer.train()
    PromptCaptionTrainer(trainer.model, trainer.args, rows[:2]).train()
    assert all(weight.requires_grad for weight in trainer.model._styles.parameters())
    assert [run["photos"] for run in trainer.model._styles["mine"].training] == [4, 2]


def test_entities_are_dropped_at_the_set_rate(make_trainer, rows):
    pairs, kept = make_trainer(rows).get_train_dataloader().dataset, []
    for epoch in range(100):
        pairs.epoch = epoch
        kept += [len(pairs[i]["entities"]) / 3 for i in range(4)]
    assert sum(kept) / len(kept) == pytest.approx(0.6, abs=0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": "gone.jpg"}, r"Row 2 of train_dataset: No such image file: .*gone\.jpg"),
        ({"image": None}, "Row 2 .* needs `image`"),
        ({"captions": [" "]}, "Row 2 .* at least one word"),
        ({"captions": []}, "Row 2 .* at least one caption"),
        ({"captions": ["dog " * 300]}, "Row 2 .* the limit is 256"),
        ({"style": "manual"}, "manual style"),
        ({"style": "../x"}, "cannot name a style"),
    ],
)
def test_bad_rows_are_named(make_trainer, rows, change, message):
    rows[2] |= change
    with pytest.raises((ValueError, OSError), match=message):
        make_trainer(rows).train()


def test_data_and_style_are_required(make_trainer, rows):
    with pytest.raises(ValueError, match="is empty"):
        make_trainer([])
    with pytest.raises(ValueError, match="Row 0 of eval_dataset: the style 'other'"):
        make_trainer(rows, [rows[0] | {"style": "other"}])
    with pytest.raises(ValueError, match="names no style"):
        make_trainer(rows, style=None)
