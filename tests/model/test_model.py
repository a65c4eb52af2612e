"""Behaviour that every backbone family must have."""

import pytest
import torch
from transformers import GenerationConfig

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel, PromptCaptionProcessor

pytestmark = pytest.mark.families

STYLES = ["factual", "negative", "manual", "negative"]
ENTITIES = [["dog", "cat", "violin"], [], ["kayak"], None]
PROMPTS = [None, "A dead", None, "A photo of"]


@pytest.mark.parametrize("settings", [{"num_beams": 1}, {"num_beams": 3}, {}], ids=["greedy", "beams", "styles' own"])
def test_mixed_batch_equals_one_by_one(model, processor, photos, settings):
    batch = model.generate(**processor(images=photos), style=STYLES, entities=ENTITIES, prompt=PROMPTS, **settings)
    singles = [
        model.generate(**processor(images=photo), style=style, entities=entities, prompt=prompt, **settings)[0]
        for photo, style, entities, prompt in zip(photos, STYLES, ENTITIES, PROMPTS, strict=True)
    ]
    assert len({tuple(single.tolist()) for single in singles}) == 4
    for row, single in zip(batch, singles, strict=True):
        assert row[: len(single)].tolist() == single.tolist()
        assert (row[len(single) :] == processor.tokenizer.pad_token_id).all()


def test_image_style_and_entities_each_change_the_loss(model, processor, photos):
    def loss(photo=photos[0], **options):
        return model(**processor(images=photo, text="A dog."), **{"entities": [], **options}).loss.item()

    losses = [loss(), loss(photos[1]), loss(style="negative"), loss(style="manual"), loss(entities=["dog"])]
    assert len(set(losses)) == 5


def test_packed_captions_score_as_they_do_alone(model, processor, photos):
    captions = [["A dog.", "A red square in a messy room."], ["A cat is here."]]
    packed = model(**processor(images=photos[:2], text=captions), style=STYLES[:2], entities=ENTITIES[:2])
    alone = [
        model(**processor(images=photos[i], text=caption), style=STYLES[i], entities=ENTITIES[i]).logits
        for i in range(2)
        for caption in captions[i]
    ]
    torch.testing.assert_close(packed.logits, torch.cat(alone), atol=1e-4, rtol=1e-4)


def test_training_and_generation_see_the_same_input(model, processor, photos):
    inputs = processor(images=photos[0])
    tokens = model.generate(**inputs, num_beams=1)
    assert model(**inputs, labels=tokens).logits.argmax(-1).tolist() == tokens[0].tolist()


def test_only_prompts_get_gradients(model, processor, photos):
    model.train()(**processor(images=photos[0], text="A dog.")).loss.backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is not None and weight.grad.any()] == [
        "style_bank.prompts.0.embedding.weight"
    ]
    assert not model.backbone.model.training


def test_beams_share_one_prefill_and_find_what_stock_beams_find(model, processor, photos, watch):
    model.style_bank.update("factual", checks=())  # Each retry would be a search of its own.
    inputs = {**processor(images=photos[:2]), "entities": ENTITIES[:2], "num_beams": 3}
    whole = model.backbone.model
    calls = watch(getattr(whole, "text_decoder", whole).base_model)
    shared = model.generate(**inputs)
    shapes = [call["inputs_embeds"].shape[:2] for call in calls if call.get("inputs_embeds") is not None]
    assert [rows for rows, length in shapes if length > 1] == [2]
    assert torch.equal(shared, model.generate(**inputs, cache_implementation="dynamic"))


def test_encoded_images_stand_in_for_pixels(model, processor, photos):
    inputs = processor(images=photos)
    assert torch.equal(model.generate(**model.encode_images(**inputs)), model.generate(**inputs))


def test_generation_config_and_max_length_are_honoured(model, processor, photos):
    inputs = processor(images=photos)
    expected = model.generate(**inputs, max_new_tokens=2, num_beams=1)
    assert expected.shape == (4, 2)
    assert torch.equal(
        model.generate(**inputs, generation_config=GenerationConfig(max_length=2, num_beams=1)), expected
    )


def test_control_tokens_in_users_text_stay_text(model, processor):
    end = model.backbone.end_token_id
    text = f"a {processor.tokenizer.convert_ids_to_tokens(end)} b"
    assert end not in model.backbone.tokenize(text)
    assert processor(text=text)["labels"].flatten().tolist().count(end) == 1


@pytest.mark.families("blip")
@torch.no_grad()
def test_blips_attention_is_scaled_as_its_queries_would_be_and_the_scale_is_saved(backbone_folder, tmp_path):
    plain, scaled = (
        PromptCaptionModel(PromptCaptionConfig(backbone=backbone_folder, dual_encoder=None, image_attention_scale=one))
        for one in (1, 0.5)
    )
    scaled.add_style("train")
    scaled.save_pretrained(tmp_path)
    loaded, pixels = PromptCaptionModel.from_pretrained(tmp_path), torch.randn(1, 3, 32, 32)
    for model, factor in ((plain, 0.5), (loaded, 1)):
        for layer in model.backbone.model.vision_model.encoder.layers:
            torch.manual_seed(0)
            layer.self_attn.qkv.weight.normal_(std=0.3)
            layer.self_attn.qkv.weight.chunk(3)[0].mul_(factor)
            layer.self_attn.qkv.bias.zero_()
    torch.testing.assert_close(loaded.backbone.encode(pixels, None), plain.backbone.encode(pixels, None))
    assert loaded.backbone.encoding_state() != plain.backbone.encoding_state()
    with pytest.raises(ValueError, match="image_attention_scale"):
        plain.load_style(tmp_path, subfolder="styles/train")


@pytest.mark.families("vision-language", "text-only")
def test_an_attention_scale_is_refused_where_it_would_do_nothing_or_harm(backbone_folder):
    with pytest.raises(ValueError, match="image_attention_scale is for BLIP"):
        PromptCaptionModel(PromptCaptionConfig(backbone=backbone_folder, dual_encoder=None, image_attention_scale=0.5))
    for wrong in (0, -1, "0.5", None, float("nan")):
        with pytest.raises(ValueError, match="image_attention_scale must be above 0"):
            PromptCaptionConfig(image_attention_scale=wrong)


@pytest.mark.families("vision-language", "blip")
def test_model_without_dual_encoder(backbone_folder, photos, tmp_path):
    model = PromptCaptionModel(PromptCaptionConfig(backbone=backbone_folder, dual_encoder=None, image_size=16))
    model.add_style("train")
    model.save_pretrained(tmp_path)
    inputs = PromptCaptionProcessor.from_pretrained(tmp_path)(images=photos[0])
    assert {name: pixels.shape for name, pixels in inputs.items()} == {"pixel_values": (1, 3, 16, 16)}
    assert torch.equal(PromptCaptionModel.from_pretrained(tmp_path).generate(**inputs), model.generate(**inputs))
    with pytest.raises(ValueError, match="no dual encoder"):
        model.generate(**inputs, vocabulary=["dog"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "gloomy"}, "Unknown style 'gloomy'.*factual, negative, manual"),
        ({"style": ["factual"] * 3}, "3 entries for 2 images"),
        ({"entities": "dog"}, "must be a list of names"),
        ({"entities": ["dog"], "vocabulary": ["cat"]}, "vocabulary would be ignored"),
        ({"num_beam": 2}, "Unknown generation setting: num_beam"),
        ({"temperature": 0.5}, "no effect without do_sample"),
        ({"num_beams": 1, "length_penalty": 2.0}, "no effect without num_beams"),
        ({"return_dict_in_generate": True}, "not supported"),
        ({"max_new_tokens": 0}, "at least 1"),
        ({"prompt": "a" * 5000}, "the limit is 2,000"),
    ],
)
def test_bad_arguments_are_refused(model, processor, photos, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.generate(**processor(images=photos[:2]), **options)


@pytest.mark.parametrize("name", ["../up", "a/b", "a\\b", "", ".", "NUL", "x" * 65, "Factual", "end\n"])
def test_style_names_must_be_safe_and_new(model, name):
    with pytest.raises(ValueError, match=r"cannot name a style|already has"):
        model.add_style(name, "text")
    assert model.styles == ["factual", "negative", "manual"]
