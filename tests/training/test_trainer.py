import pickle
import shutil
import weakref
from types import SimpleNamespace

import datasets
import pytest
import tiny
import torch
from PIL import Image
from transformers import TrainerCallback, pipeline

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer


def trained(trainer, **options):
    trainer.train(**options)
    return trainer.model.style_bank.prompt("mine").detach()


@pytest.mark.families
def test_training_lowers_the_loss_and_touches_nothing_else(make_trainer, rows, photos, tmp_path):
    trainer = make_trainer(rows, rows, num_train_epochs=20, learning_rate=0.05, weight_decay=0.1)
    before = {name: weight.clone() for name, weight in trainer.model.state_dict().items()}
    loss = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < 0.9 * loss
    changed = [name for name, weight in trainer.model.state_dict().items() if not torch.equal(weight, before[name])]
    assert changed == ["style_bank.prompts.2.embedding.weight"]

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


@pytest.mark.families
def test_accumulated_steps_equal_one_large_batch(make_trainer, rows):
    settings = {"optim": "sgd", "max_grad_norm": 0.0, "warmup_steps": 0}
    large = trained(make_trainer(rows, per_device_train_batch_size=4, **settings))
    small = trained(make_trainer(rows, per_device_train_batch_size=1, gradient_accumulation_steps=4, **settings))
    torch.testing.assert_close(small, large)


def test_the_reported_loss_is_the_mean_over_caption_tokens(make_trainer, rows):
    trainer = make_trainer(rows, rows, per_device_train_batch_size=4, max_steps=1, entity_dropout=0.0)
    expected = trainer.model(**next(iter(trainer.get_eval_dataloader()))).loss.item()
    assert trainer.train().training_loss == pytest.approx(expected, rel=1e-4)


@pytest.mark.families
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
    assert not torch.equal(trainer.model.style_bank.prompt("negative"), model.style_bank.prompt("negative"))
    assert [trainer.model.style_bank[name].training[-1]["photos"] for name in ("negative", "mine")] == [1, 3]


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
    assert all(weight.requires_grad for weight in trainer.model.style_bank.parameters())
    assert [run["photos"] for run in trainer.model.style_bank["mine"].training] == [4, 2]


def test_entities_are_dropped_at_the_set_rate(make_trainer, rows):
    loader, kept = make_trainer(rows).get_train_dataloader(), []
    for epoch in range(100):
        loader.batch_sampler.set_epoch(epoch)
        kept += [len(names) / 3 for batch in loader for names in batch["entities"]]
    assert sum(kept) / len(kept) == pytest.approx(0.6, abs=0.05)


@pytest.mark.parametrize(
    ("change", "report"),
    [
        ({"image": "gone.jpg"}, "1 for a missing photo (row 2: No such image file: 'gone.jpg')"),
        ({"image": None}, "1 for a missing photo (row 2)"),
        ({"image": b"not a photo"}, "1 for an unreadable photo (row 2: "),
        ({"captions": [" "]}, "1 for no caption (row 2)"),
        ({"captions": []}, "1 for no caption (row 2)"),
        ({"captions": ["dog " * 300]}, "1 for a caption over 256 tokens (row 2)"),
    ],
)
def test_unusable_rows_are_reported_and_too_many_are_an_error(make_trainer, rows, capsys, change, report):
    rows[2] |= change
    assert torch.equal(trained(make_trainer(rows)), trained(make_trainer(rows[:2] + rows[3:])))
    assert f"Of 4 rows in train_dataset, left out: {report}" in capsys.readouterr().err
    with pytest.raises(ValueError, match="Most of the data cannot be used"):
        make_trainer([rows[0], *(row | change for row in rows[1:])]).train()


@pytest.mark.parametrize(
    ("style", "message"), [("manual", "manual style"), ("../x", "cannot name a style"), ("Negative", "letter case")]
)
def test_a_style_that_cannot_be_trained_is_refused(make_trainer, rows, style, message):
    rows[2]["style"] = style
    with pytest.raises(ValueError, match=message):
        make_trainer(rows)


def test_a_half_written_checkpoint_is_passed_over(make_trainer, rows, tmp_path):
    unbroken = trained(make_trainer(rows, save_steps=1))
    (tmp_path / "run/checkpoint-4/trainer_state.json").write_text('{"glo')
    (tmp_path / "run/checkpoint-4/optimizer.pt").write_bytes(b"")
    assert torch.equal(trained(make_trainer(rows), resume_from_checkpoint=True), unbroken)


@pytest.mark.families
def test_a_full_disk_bypasses_the_cache_with_the_same_result(make_trainer, rows, monkeypatch, capsys, tmp_path):
    cached = trained(make_trainer(rows))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**6))
    torch.testing.assert_close(
        trained(make_trainer(rows, feature_cache_dir=tmp_path / "small")), cached, atol=1e-4, rtol=0
    )
    assert "too little room" in capsys.readouterr().err
    assert not list((tmp_path / "small").rglob("*.safetensors"))


def test_no_image_is_kept_in_memory(make_trainer):
    alive = weakref.WeakValueDictionary()

    class Photos(torch.utils.data.Dataset):
        most = 0

        def __len__(self):
            return 40

        def __getitem__(self, index):
            alive[object()] = image = tiny.photo(index)
            self.most = max(self.most, len(alive))
            return {"image": image, "caption": "A dog."}

    make_trainer(photos := Photos(), num_train_epochs=1).train()
    assert 0 < photos.most <= 3


def test_it_shows_the_validation_loss_and_samples(make_trainer, rows, capsys):
    trainer = make_trainer(rows, validation_share=0.25, disable_tqdm=False, sample_photos=[rows[0]["image"]])
    trainer.train()
    loss, shown = trainer.evaluate()["eval_loss"], capsys.readouterr().err
    (after,) = pipeline("image-to-text", model=trainer.model, style="mine")(rows[0]["image"])
    assert f"before, {loss:.3f} after" in shown
    assert f"after:  {after['generated_text']}" in shown
    assert trainer.model.style_bank["mine"].training[-1]["photos"] == 3


@pytest.mark.families
def test_bf16_trains_a_float32_prompt(make_trainer, rows):
    trainer = make_trainer(rows, rows, bf16=True, num_train_epochs=10)
    loss = trainer.evaluate()["eval_loss"]
    assert trained(trainer).dtype == torch.float32
    assert trainer.evaluate()["eval_loss"] < loss


def test_data_and_style_are_required(make_trainer, rows):
    with pytest.raises(ValueError, match="is empty"):
        make_trainer([])
    with pytest.raises(ValueError, match="Row 0 of eval_dataset: the style 'other'"):
        make_trainer(rows, [rows[0] | {"style": "other"}])
    with pytest.raises(ValueError, match="names no style"):
        make_trainer(rows, style=None)


def test_a_spawned_worker_reads_the_same_rows(make_trainer, photos):
    trainer = make_trainer([{"image": photo, "caption": "A dog."} for photo in photos])
    dataset = trainer.get_train_dataloader().dataset
    copy = pickle.loads(pickle.dumps(dataset))  # Which is how spawning hands it over.
    for index in range(len(photos)):
        assert torch.equal(copy[index]["image_features"], dataset[index]["image_features"])
