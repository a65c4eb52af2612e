"""Image-text-to-text models as backbones, each against its own processor, `forward` and `generate`."""

import pickle
import shutil
from functools import partial

import pytest
import tiny
import tiny_chat
import torch
import transformers as tf
from datasets.fingerprint import Hasher
from outside import run_outside
from torch.nn.utils.rnn import pad_sequence
from voices import set_search, set_steering

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel, PromptCaptionProcessor
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.hub.frozen import FrozenSource
from hf_prompt_caption.modeling.backbones import PaliGemmaBackbone
from hf_prompt_caption.modeling.backbones.image_text import ImageTextBackbone
from hf_prompt_caption.runtime import devices, precision

PHOTOS = [tiny.photo(0, (90, 32)), tiny.photo(1, (36, 70))]
ENTITIES = [["dog", "kayak"], []]
QUESTIONS = ["There are dog, kayak in the image. A photo of", "A photo of"]
CAPTIONS = ["A red square in a room.", "A cat."]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    class Folders(dict):
        def __missing__(self, family):
            return self.setdefault(family, tiny_chat.save(family, tmp_path_factory.mktemp(family.__name__)))

    return Folders()


@pytest.fixture(params=tiny_chat.NAMED + tiny_chat.OTHERS)
def folder(request, folders):
    return folders[request.param]


def build(folder, dual_encoder=None, **settings):
    config = PromptCaptionConfig(backbone=folder, dual_encoder=dual_encoder, entity_min_similarity=-1.0, **settings)
    model = PromptCaptionModel(config)
    model.add_style("manual", "A photo of", generate_kwargs={"max_new_tokens": 6})
    model.add_style("learned", length=3, generate_kwargs={"max_new_tokens": 6})
    with torch.no_grad():
        model.style_bank.prompt("learned").normal_(generator=torch.Generator().manual_seed(1))
    return model, PromptCaptionProcessor.from_model(model)


def stock(folder):
    return tf.AutoModelForImageTextToText.from_pretrained(folder), FrozenSource("backbone", str(folder)).processor()


def stock_inputs(processor, photo, question, **options):
    if not processor.chat_template:
        start = "<image>" * isinstance(processor, tf.PaliGemmaProcessor)
        return processor(images=photo, text=start + question, return_tensors="pt", **options)
    turn = {"role": "user", "content": [{"type": "image", "image": photo}, {"type": "text", "text": question}]}
    return processor.apply_chat_template(
        [turn], add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )


@pytest.mark.parametrize("beams", [1, 3])
def test_a_manual_style_gives_the_tokens_of_its_own_generate(folder, beams):
    (model, processor), (own, own_processor) = build(folder), stock(folder)
    expected = []
    for photo, question in zip(PHOTOS, QUESTIONS, strict=True):
        inputs = stock_inputs(own_processor, photo, question)
        inputs.pop("labels", None)
        expected.append(own.generate(**inputs, num_beams=beams, max_new_tokens=6)[0, inputs["input_ids"].shape[1] :])
    ours = model.generate(**processor(images=PHOTOS), entities=ENTITIES, num_beams=beams, decoding_aids=False)
    assert ours.tolist() == pad_sequence(expected, batch_first=True).tolist()


def test_the_loss_is_its_own(folder):
    (model, processor), (own, own_processor) = build(folder), stock(folder)
    batch, total = processor(images=PHOTOS, text=CAPTIONS), 0
    for photo, question, caption, labels in zip(PHOTOS, QUESTIONS, CAPTIONS, batch["labels"], strict=True):
        ids = labels[labels >= 0][None]
        if own.config.model_type == "paligemma":
            inputs = stock_inputs(own_processor, photo, question, suffix=caption)
        else:
            inputs = stock_inputs(own_processor, photo, question)
            inputs["labels"] = torch.cat([torch.full_like(inputs["input_ids"], -100), ids], dim=1)
            rest = {
                "input_ids": ids,
                "attention_mask": ids * 0 + 1,
                "token_type_ids": ids * 0,
                "mm_token_type_ids": ids * 0,
            }
            inputs.update({key: torch.cat([inputs[key], rest[key]], dim=1) for key in rest if key in inputs})
        total += own(**inputs).loss.item() * ids.shape[1]
    assert model(**batch, entities=ENTITIES).loss.item() == pytest.approx(
        total / (batch["labels"] >= 0).sum().item(), rel=1e-4
    )


def test_a_caption_is_taught_and_steered_as_the_chat_template_writes_it(folders):
    llava, qwen = (build(folders[family]) for family in (tiny_chat.llava, tiny_chat.qwen3_vl))
    taught = [
        own.tokenizer.convert_ids_to_tokens(own(text="A cat")["labels"][0, 0].tolist()) for _, own in (llava, qwen)
    ]
    assert ["".join(tokens) for tokens in taught] == ["▁A▁cat</s>", "AĠcat<|im_end|>"]
    assert llava[1].tokenizer.convert_ids_to_tokens(llava[0].backbone.token_index.encode("photo")) == ["▁photo"]


def test_running_changes_neither_its_pickle_nor_its_captions(folder):
    captioner = tf.pipeline("image-to-text", model=build(folder)[0])
    before, results = Hasher.hash(captioner), captioner(PHOTOS)
    assert Hasher.hash(captioner) == before
    assert pickle.loads(pickle.dumps(captioner))(PHOTOS) == captioner(PHOTOS) == results


def test_samples_differ_though_its_own_settings_are_greedy(folders):
    model, processor = build(folders[tiny_chat.qwen2_5_vl])
    model.backbone.model.generation_config.update(do_sample=True, top_k=1, top_p=0.001, temperature=1e-6)
    torch.manual_seed(0)
    assert len(model.generate(**processor(images=PHOTOS[0]), do_sample=True, num_return_sequences=4).unique(dim=0)) > 1


@pytest.mark.parametrize(("family", "dtype"), [(tiny_chat.blip2, torch.float16), (tiny_chat.gemma3, torch.float32)])
def test_on_a_card_without_bfloat16_what_overflows_stays_float32(folders, monkeypatch, family, dtype):
    moved = build(folders[family])[0]
    for module in (devices, precision):
        monkeypatch.setattr(module, "default_dtype", lambda device: torch.float16)
    models = [tf.pipeline("image-to-text", model=model).model for model in (moved, build(folders[family])[0])]
    assert [model.runtime.dtype for model in models] == [dtype] * 2
    assert len({tuple(one.dtype for one in model.parameters()) for model in models}) == 1
    assert len(tf.pipeline("image-to-text", model=moved, dtype=dtype)(PHOTOS)) == 2


def test_a_mixed_batch_equals_one_by_one_and_training_sees_what_generation_does(folder):
    model, processor = build(folder)
    options = {"style": ["learned", "manual"], "entities": ENTITIES, "prompt": [None, "A red"]}
    batch = model.generate(**processor(images=PHOTOS), **options, num_beams=2)
    alone = [
        model.generate(**processor(images=photo), **{key: own[i] for key, own in options.items()}, num_beams=2)[0]
        for i, photo in enumerate(PHOTOS)
    ]
    assert batch.tolist() == pad_sequence(alone, batch_first=True).tolist()
    given = {**processor(images=PHOTOS[0]), "style": "learned"}
    tokens = model.generate(**given, num_beams=1)
    assert model(**given, labels=tokens).logits.argmax(-1).tolist() == tokens[0].tolist()


def test_the_photo_the_vectors_and_the_entities_each_change_the_loss(folder):
    model, processor = build(folder)

    def loss(photo=PHOTOS[0], **options):
        return model(**processor(images=photo, text="A dog."), style="learned", **options).loss.item()

    losses = [loss(), loss(tiny.photo(5, PHOTOS[0].size)), loss(entities=["dog"])]
    with torch.no_grad():
        model.style_bank.prompt("learned")[0].neg_()
    assert len({*losses, loss()}) == 4


@pytest.mark.parametrize("tune", ["prompts", "lora"])
def test_a_learned_style_trains_from_photos_and_sentences_and_loads_again(folder, make_trainer, tmp_path, watch, tune):
    build(folder)[0].save_pretrained(tmp_path / "start")
    rows = [{"image": photo, "captions": CAPTIONS[i:]} for i, photo in enumerate(PHOTOS)]
    settings = {"model": tmp_path / "start", "tune": tune, "max_steps": 3, "per_device_train_batch_size": 12}
    trainer = make_trainer({"mine": rows, "pirate": tiny.SENTENCES[:10]}, {"mine": rows}, **settings)
    before = trainer.evaluate()["eval_loss"]
    encoded = []
    trainer.model.backbone.encode = lambda *given, encode=trainer.model.backbone.encode: (
        encoded.append(1) or encode(*given)
    )
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before
    assert not encoded  # The features came from the cache.
    assert any(one.any() for name, one in trainer.model.named_parameters() if "lora_B" in name) == (tune == "lora")
    trainer.save_model(tmp_path / "done")
    options = {"style": ["mine", "pirate"], "max_new_tokens": 4, "batch_size": 2}
    ours, again = (
        tf.pipeline("image-to-text", model=one, **options) for one in (trainer.model.eval(), tmp_path / "done")
    )
    assert again(PHOTOS) == ours(PHOTOS)


def test_every_family_exports_and_captions_without_the_package(folders, siglip_folder, tmp_path):
    paths, exports, expected = [tmp_path / "0.png", tmp_path / "1.png"], [], []
    for photo, path in zip(PHOTOS, paths, strict=True):
        photo.save(path)
    for family in tiny_chat.NAMED:
        model, _ = build(folders[family], siglip_folder)
        model.set_vocabulary(tiny.NAMES)
        model.export(folder := tmp_path / family.__name__)
        exports.append(folder)
        expected.append(tf.pipeline("image-to-text", model=model)(paths, style=model.styles, batch_size=2))
    program = """
from transformers import pipeline
captioners = (pipeline("image-to-text", model=folder, trust_remote_code=True) for folder in sys.argv[3:])
print(json.dumps([one(sys.argv[1:3], style=["manual", "learned"], batch_size=2) for one in captioners]))
"""
    assert run_outside(program, *paths, *exports, home=tmp_path / "home", HF_HUB_OFFLINE="1") == expected
    assert PromptCaptionProcessor.from_pretrained(exports[1])(images=PHOTOS).keys() == {
        "pixel_values",
        "entity_pixel_values",
    }


def test_the_command_trains_all_of_one_with_a_limit_on_the_photos_size(folders, tmp_path):
    for i, photo in enumerate(PHOTOS):
        photo.save(tmp_path / f"{i}.png")
        (tmp_path / f"{i}.txt").write_text(CAPTIONS[i])
    flags = "--tune full --no-entities --image-size 48 --max-steps 2 --gradient-checkpointing --device cpu".split()
    backbone = ["--backbone", str(folders[tiny_chat.qwen3_vl])]
    assert main(["train", *backbone, "--style", f"mine={tmp_path}", "--output", str(tmp_path / "out"), *flags]) == 0
    captioner = tf.pipeline("image-to-text", model=tmp_path / "out", max_new_tokens=3)
    assert captioner.processor(images=tiny.photo(0, (640, 640)))["pixel_values"][0]["image_grid_thw"].tolist() == [
        [1, 6, 6]
    ]
    assert pickle.loads(pickle.dumps(captioner))(PHOTOS) == captioner(PHOTOS)


def test_the_words_of_a_caption_can_be_steered_and_banned(folders):
    model, _ = build(folders[tiny_chat.qwen2_5_vl])
    set_steering(model, "manual", entity_bonus=60)
    captioner = tf.pipeline("image-to-text", model=model, max_new_tokens=12)
    assert "violin" in captioner(PHOTOS[0], entities=["violin"])[0]["generated_text"]
    keen = {"generate_kwargs": {"sequence_bias": [[model.backbone.tokenize(" dog"), 99.0]]}}
    assert "dog" in captioner(PHOTOS[0], **keen)[0]["generated_text"].split()
    assert "dog" not in captioner(PHOTOS[0], banned_words=["dog"], **keen)[0]["generated_text"].split()


def test_control_tokens_in_users_text_stay_text(folder):
    backbone = build(folder)[0].backbone
    controls = [(number, one) for number, one in backbone.tokenizer.added_tokens_decoder.items() if one.special]
    plain, typed = (
        backbone.chat_format(PHOTOS[0], text)["input_ids"] for text in ("a", "".join(str(one) for _, one in controls))
    )
    assert [(typed == number).sum() for number, _ in controls] == [(plain == number).sum() for number, _ in controls]


def test_a_shape_that_its_processor_refuses_is_one_photos_failure(folders, tmp_path, capsys):
    model, _ = build(folders[tiny_chat.qwen2_5_vl])
    set_search(model, "manual", sequence_bias=[[model.backbone.tokenize(" dog"), 99.0]])
    model.save_pretrained(tmp_path / "model")
    tiny.photo(0, (900, 2)).save(tmp_path / "line.png")
    PHOTOS[0].save(tmp_path / "photo.png")
    assert (
        main(["caption", str(tmp_path / "line.png"), str(tmp_path / "photo.png"), "--model", str(tmp_path / "model")])
        == 1
    )
    assert "line.png" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        (partial(tf.Blip2Config, text_config={"model_type": "t5"}), "blip-2 model.*encoder-decoder"),
        (tf.Pix2StructConfig, "pix2struct model.*encoder-decoder"),
        (tf.GitConfig, "git model.*image tokens"),
        (tf.MllamaConfig, "mllama model.*image tokens"),
        (tf.ViTConfig, "vit model.*neither"),
    ],
)
def test_what_cannot_work_is_refused_by_name_before_its_weights_are_read(tmp_path, config, reason):
    config().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=reason):
        PromptCaptionModel(PromptCaptionConfig(backbone=tmp_path, dual_encoder=None))


def test_an_untested_type_that_would_train_on_a_wrong_loss_is_refused(folders, monkeypatch):
    monkeypatch.setattr(PaliGemmaBackbone, "model_types", ())
    with pytest.raises(ValueError, match=r"paligemma model, which cannot be a backbone.*trial"):
        build(folders[tiny_chat.paligemma])
    monkeypatch.setattr(ImageTextBackbone, "model_types", ())
    assert build(folders[tiny_chat.gemma3])[0].styles == ["manual", "learned"]


def test_a_backbone_with_idle_generation_settings_can_be_saved_in_full(folders, tmp_path):
    folder = shutil.copytree(folders[tiny_chat.llava], tmp_path / "published")
    (folder / "generation_config.json").write_text('{"temperature": 0.5, "eos_token_id": 2}')
    model, _ = build(folder)
    model.config.fine_tuned = True
    model.save_pretrained(tmp_path / "saved")
    assert PromptCaptionModel.from_pretrained(tmp_path / "saved").backbone.model.generation_config.temperature == 0.5
