"""Tiny random models in the real ones' formats, built without a network."""

import json
import string

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    BertTokenizer,
    BlipConfig,
    BlipForConditionalGeneration,
    CLIPConfig,
    CLIPModel,
    GPT2Config,
    GPT2LMHeadModel,
    Idefics3Config,
    Idefics3ForConditionalGeneration,
    PreTrainedTokenizerFast,
    SiglipConfig,
    SiglipModel,
)

SPECIAL = [
    "<unk>",
    "<|im_start|>",
    "<pad>",
    "<fake_token_around_image>",
    "<global-img>",
    "<image>",
    "<end_of_utterance>",
]
TEXT = (
    "User: Assistant: There are dog, cat, kayak, violin, tree in the image. A photo of a red square. A blue square. "
    "The man is ugly. A dead woman on a gloomy street in a messy room. A boy looks dirty and a girl is here."
)
NAMES = ["dog", "cat", "kayak", "violin", "tree"]
SENTENCES = [
    f"Arr, the {name} be {doing} on yonder {place}."
    for name in NAMES
    for doing, place in (("resting", "deck"), ("waiting", "shore"), ("sitting", "plank"), ("lying", "isle"))
]
LAYERS = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
VISION = {**LAYERS, "image_size": 32, "patch_size": 8}


def photo(seed, size=(48, 40)):
    blocks = np.random.default_rng(seed).integers(0, 256, (3, 3, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.NEAREST)


def tokenizer(add_end=False):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False)
    core.train_from_iterator([TEXT], trainer)
    if add_end:
        core.post_processor = processors.TemplateProcessing(f"$A {SPECIAL[6]}", special_tokens=[(SPECIAL[6], 6)])
    return PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", eos_token=SPECIAL[6], extra_special_tokens=SPECIAL
    )


def word_pieces():
    """As BLIP's and GIT's, but it keeps letter case, so that the tests' captions come back as they were given."""
    letters = string.ascii_letters + string.digits
    words = sorted({word.strip(".:,") for word in TEXT.split()})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[DEC]", *string.punctuation, *letters, *words]
    pieces = dict.fromkeys([*pieces, *(f"##{letter}" for letter in letters)])
    vocab = {piece: i for i, piece in enumerate(pieces)}
    return BertTokenizer(vocab, do_lower_case=False, extra_special_tokens=["[DEC]"])


def _save(folder, model, words):
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    pixels = {"resample": 3, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(pixels))
    return folder


def save_vision_language(folder, seed=0):
    torch.manual_seed(seed)
    words = tokenizer()
    # Large weights, so that the image, the style and the entities each change the caption.
    text = {**LAYERS, "model_type": "llama", "num_key_value_heads": 2, "vocab_size": len(words), "pad_token_id": 2}
    config = Idefics3Config(
        vision_config=VISION,
        text_config={**text, "initializer_range": 0.25},
        image_token_id=5,
        pad_token_id=2,
        scale_factor=2,
        initializer_range=0.25,
    )
    model = Idefics3ForConditionalGeneration(config)
    with torch.no_grad():
        model.lm_head.weight[6] *= 2  # So that some captions end early, and rows differ in length.
    return _save(folder, model, words)


def save_blip(folder):
    torch.manual_seed(0)
    words, large = word_pieces(), {"initializer_range": 0.25}
    ids = {"pad_token_id": 0, "bos_token_id": 5, "sep_token_id": 3, "eos_token_id": 2}
    config = BlipConfig(
        text_config={**LAYERS, **ids, **large, "vocab_size": len(words)}, vision_config=VISION | large, **large
    )
    model = BlipForConditionalGeneration(config)
    with torch.no_grad():
        model.text_decoder.cls.predictions.bias[3] += 2
    return _save(folder, model, words)


def save_language_model(folder):
    torch.manual_seed(0)
    words = tokenizer()
    ids = {"bos_token_id": 1, "eos_token_id": 6, "vocab_size": len(words)}
    config = GPT2Config(n_embd=32, n_layer=2, n_head=4, initializer_range=0.25, tie_word_embeddings=False, **ids)
    model = GPT2LMHeadModel(config)
    with torch.no_grad():
        model.lm_head.weight[6] *= 2
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return folder


def save_dual_encoder(folder, kind):
    torch.manual_seed(0)
    words = tokenizer(add_end=True)
    ids = {"pad_token_id": 2, "bos_token_id": 1, "eos_token_id": 6}
    text = {**LAYERS, **ids, "vocab_size": len(words), "max_position_embeddings": 32}
    if kind == "clip":
        model = CLIPModel(CLIPConfig(text_config=text, vision_config=VISION, projection_dim=16))
    else:
        model = SiglipModel(SiglipConfig(text_config=text, vision_config=VISION))
    return _save(folder, model, words)


BACKBONES = {"vision-language": save_vision_language, "blip": save_blip, "text-only": save_language_model}
