"""`image-to-text` with checkpoints that are not ours, as programs for transformers 4 use it."""

import sys

import pytest
import tiny
import tiny_chat
import torch
import transformers as tf

PIXELS = {"size": {"height": 32, "width": 32}}
LARGE = {"initializer_range": 0.25}


def blip(folder):
    tiny.save_blip(folder)
    return tf.BlipImageProcessorPil(**PIXELS), tf.BlipForConditionalGeneration.from_pretrained(folder)


def git(folder):
    words, ids = tiny.word_pieces(), {"bos_token_id": 2, "eos_token_id": 3, "pad_token_id": 0}
    words.save_pretrained(folder)
    config = tf.GitConfig(vision_config=tiny.VISION | LARGE, vocab_size=len(words), **tiny.LAYERS, **ids, **LARGE)
    return tf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32), tf.GitForCausalLM(config)


def vit_gpt2(folder):
    decoder = tf.AutoConfig.from_pretrained(tiny.save_language_model(folder))
    (folder / "generation_config.json").unlink()
    config = tf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(tf.ViTConfig(**tiny.VISION, **LARGE), decoder)
    model = tf.VisionEncoderDecoderModel(config)
    model.generation_config.update(decoder_start_token_id=1, pad_token_id=2, eos_token_id=6)
    return tf.ViTImageProcessorPil(**PIXELS), model


@pytest.fixture(scope="module", params=[blip, git, vit_gpt2])
def plain(request, tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("plain")
    pixels, model = request.param(folder)
    model.save_pretrained(folder)
    pixels.save_pretrained(folder)
    return folder, model.eval(), pixels


def own_captions(plain, photos, **settings):
    folder, model, pixels = plain
    tokens = [model.generate(**pixels(images=photo, return_tensors="pt"), **settings)[0] for photo in photos]
    return tf.AutoTokenizer.from_pretrained(folder).batch_decode(tokens, skip_special_tokens=True)


def test_it_gives_the_checkpoints_own_captions(plain, photos, photo_files):
    captioner = tf.pipeline("image-to-text", model=plain[0], device="cpu", max_new_tokens=6)
    expected = [[{"generated_text": text}] for text in own_captions(plain, photos, max_new_tokens=6)]
    assert len({str(one) for one in expected}) > 1
    assert captioner(photo_files[0]) == expected[0]
    assert captioner(photos) == captioner(photos, batch_size=3) == list(captioner(iter(photos))) == expected


def test_generation_settings_reach_it(plain, photos):
    settings = {"num_beams": 3, "max_new_tokens": 4}
    captioner = tf.pipeline("image-to-text", model=plain[0], device="cpu")
    results = captioner(photos, generate_kwargs=settings | {"num_return_sequences": 2}, batch_size=2)
    assert [len(own) for own in results] == [2] * 4
    assert [own[0]["generated_text"] for own in results] == own_captions(plain, photos, **settings)


def test_a_prompt_opens_the_caption_where_the_model_takes_one(plain, photos):
    captioner = tf.pipeline("image-to-text", model=plain[0], device="cpu", max_new_tokens=3, prompt="A photo of")
    if plain[1].config.is_encoder_decoder:
        with pytest.raises(ValueError, match="takes no prompt"):
            captioner(photos[0])
    else:
        assert captioner(photos[0])[0]["generated_text"].startswith("A photo of")


@pytest.mark.parametrize("options", [{"style": "negative"}, {"entities": ["dog"]}, {"banned_words": ["dog"]}])
def test_what_it_cannot_have_is_refused(plain, photos, options):
    with pytest.raises(ValueError, match="no styles or entities"):
        tf.pipeline("image-to-text", model=plain[0], **options)
    with pytest.raises(ValueError, match="no styles or entities"):
        tf.pipeline("image-to-text", model=plain[0])(photos[0], **options)


def test_a_model_that_cannot_caption_is_refused(tmp_path):
    with pytest.raises(ValueError, match="needs a captioning model"):
        tf.pipeline("image-to-text", model=tiny.save_language_model(tmp_path))


@pytest.mark.parametrize(
    ("family", "prompt"), [(tiny_chat.llava, "USER: <image>\nA photo? ASSISTANT:"), (tiny_chat.blip2, "A photo")]
)
def test_a_whole_prompt_comes_back_with_its_answer(family, prompt, photos, tmp_path):
    model = tf.AutoModelForImageTextToText.from_pretrained(tiny_chat.save(family, tmp_path))
    processor = tf.AutoProcessor.from_pretrained(tmp_path)
    tokens = model.generate(**processor(images=photos[0], text=prompt, return_tensors="pt"), max_new_tokens=4)
    captioner = tf.pipeline("image-to-text", model=tmp_path, max_new_tokens=4)
    assert (
        captioner(photos[0], prompt=prompt)[0]["generated_text"].strip()
        == processor.decode(tokens[0], skip_special_tokens=True).strip()
    )


def test_a_question_goes_through_the_chat_template(photos, tmp_path):
    captioner = tf.pipeline("image-to-text", model=tiny_chat.save(tiny_chat.llava, tmp_path), max_new_tokens=4)
    (whole,), (answer,) = (
        captioner(photos[0], prompt=one) for one in ("USER: <image>\nA photo? ASSISTANT:", "A photo?")
    )
    assert whole["generated_text"].partition("ASSISTANT:")[2].strip() == answer["generated_text"] != ""


def test_pix2struct_gets_its_prompt_as_a_header(photos, tmp_path, monkeypatch):
    words, sizes = tiny.tokenizer(), {"hidden_size": 32, "d_kv": 8, "d_ff": 48}
    text = sizes | {"num_layers": 1, "num_heads": 4, "vocab_size": len(words)}
    config = tf.Pix2StructConfig(
        text_config=text, vision_config=sizes | {"num_hidden_layers": 1, "num_attention_heads": 4}
    )
    model, pixels = (
        tf.Pix2StructForConditionalGeneration(config).eval(),
        tf.Pix2StructImageProcessorPil(is_vqa=True, max_patches=16),
    )
    for part in (model, words, pixels):
        part.save_pretrained(tmp_path)
    headers, module = [], sys.modules[type(pixels).__module__]
    # The real one downloads a font.
    monkeypatch.setattr(module, "render_text", lambda text, **_: headers.append(text) or tiny.photo(9))
    tokens = model.generate(**pixels(images=photos[0], header_text="What?", return_tensors="pt"), max_new_tokens=4)
    captioner = tf.pipeline("image-to-text", model=tmp_path, image_processor=pixels, max_new_tokens=4)
    assert captioner(photos[0], prompt="What?") == [
        {"generated_text": words.decode(tokens[0], skip_special_tokens=True)}
    ]
    assert headers == ["What?"] * 2
