"""Tiny random image-text-to-text checkpoints, each with its own processor and a chat template in its family's form."""

import string

import tiny
import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

LARGE = {"initializer_range": 0.25}
VISION = tiny.VISION | LARGE
SQUARE = {"size": {"height": 32, "width": 32}}
CONTENT = "{%- for part in turn.content %}{{ part.text if part.type == 'text' else IMAGE }}{%- endfor %}"
CHATML = (
    "{%- for turn in messages %}{{ '<|im_start|>' + turn.role + '\\n' }}CONTENT{{ '<|im_end|>\\n' }}{%- endfor %}"
    "{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{%- endif %}"
)
VICUNA = (
    "{%- for turn in messages %}{{ turn.role | upper + ': ' }}CONTENT{{ ' ' }}{%- endfor %}"
    "{%- if add_generation_prompt %}ASSISTANT:{%- endif %}"
)
GEMMA = "{{ bos_token }}" + CHATML.replace("assistant", "model").replace(
    "turn.role", "turn.role.replace('assistant', 'model')"
)
QWEN_TOKENS = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]


def template(frame, image):
    return frame.replace("CONTENT", CONTENT.replace("IMAGE", repr(image)))


def tokenizer(others=(), add_start=False, as_llama=False, **named):
    special = ["<pad>", "<s>", "</s>", "<|im_start|>", "<|im_end|>", *others, *named.values()]
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    if as_llama:  # It puts a space before any text that it is given.
        core.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        core.pre_tokenizer, alphabet = pre_tokenizers.Split("▁", "merged_with_next"), list(string.printable)
        core.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.Fuse(), decoders.Strip(" ", 1)])
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    core.train_from_iterator([tiny.TEXT, "user\nassistant\nmodel\nUSER: ASSISTANT:"], trainer)
    if add_start:
        core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    ends = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    return tf.PreTrainedTokenizerFast(tokenizer_object=core, extra_special_tokens=named, **ends)


def text(words, model_type, **more):
    ids = {"vocab_size": len(words), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return {**tiny.LAYERS, **LARGE, **ids, "model_type": model_type, "num_key_value_heads": 2, **more}


def without_videos(kind, *parts, **settings):
    """A video processor needs torchvision."""
    for_photos = type(
        kind.__name__, (kind,), {"get_attributes": classmethod(lambda _: ["image_processor", "tokenizer"])}
    )
    return for_photos(*parts, **settings)


def llava():
    words = tokenizer(add_start=True, as_llama=True, image_token="<image>")
    pixels = tf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    counts = {"patch_size": 8, "num_additional_image_tokens": 1, "vision_feature_select_strategy": "default"}
    vision = VISION | {"model_type": "clip_vision_model"}
    config = tf.LlavaConfig(vision_config=vision, text_config=text(words, "llama"), image_token_index=5)
    return config, tf.LlavaProcessor(pixels, words, chat_template=template(VICUNA, "<image>\n"), **counts)


def llava_next():
    config, processor = llava()
    grids = {"image_grid_pinpoints": [[32, 64], [64, 32], [32, 96]]}
    pixels = tf.LlavaNextImageProcessorPil(size={"shortest_edge": 32}, crop_size=32, **grids)
    parts = {"vision_config": config.vision_config, "text_config": config.text_config, "image_token_index": 5}
    counts = {"patch_size": 8, "num_additional_image_tokens": 1, "vision_feature_select_strategy": "default"}
    processor = tf.LlavaNextProcessor(pixels, processor.tokenizer, chat_template=processor.chat_template, **counts)
    return tf.LlavaNextConfig(**parts, **grids), processor


def _qwen(config, processor, vision, model_type, **more):
    words = tokenizer(QWEN_TOKENS)
    ids = dict(zip(("vision_start", "vision_end", "image", "video"), range(5, 9), strict=True))
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1], "partial_rotary_factor": 1.0}
    vision |= {"depth": 2, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2, "out_hidden_size": 32}
    pixels = tf.Qwen2VLImageProcessorPil(patch_size=8, size={"shortest_edge": 32 * 32, "longest_edge": 64 * 64})
    return config(
        vision_config=vision | LARGE | {"patch_size": 8},
        text_config=text(words, model_type, rope_parameters=rope, **more),
        **{f"{name}_token_id": number for name, number in ids.items()},
    ), without_videos(
        processor, pixels, words, chat_template=template(CHATML, "<|vision_start|><|image_pad|><|vision_end|>")
    )


def qwen2_5_vl():
    vision = {"window_size": 32, "fullatt_block_indexes": [1]}
    return _qwen(tf.Qwen2_5_VLConfig, tf.Qwen2_5_VLProcessor, vision, "qwen2_5_vl_text")


def qwen3_vl():
    vision = {"deepstack_visual_indexes": [0, 1], "num_position_embeddings": 16}
    return _qwen(tf.Qwen3VLConfig, tf.Qwen3VLProcessor, vision, "qwen3_vl_text", head_dim=8)


def qwen3_5():
    linear = {f"linear_{name}": 4 for name in ("num_key_heads", "num_value_heads", "key_head_dim", "value_head_dim")}
    layers = {"layer_types": ["linear_attention", "full_attention"], "head_dim": 8, **linear}
    return _qwen(tf.Qwen3_5Config, tf.Qwen3VLProcessor, {"num_position_embeddings": 16}, "qwen3_5_text", **layers)


def gemma3():
    named = {"image_token": "<image_soft_token>", "boi_token": "<start_of_image>", "eoi_token": "<end_of_image>"}
    words, ids = (
        tokenizer(add_start=True, **named),
        {"image_token_index": 5, "boi_token_index": 6, "eoi_token_index": 7},
    )
    layers = {"head_dim": 8, "sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}
    config = tf.Gemma3Config(
        vision_config=VISION, text_config=text(words, "gemma3_text", **layers), mm_tokens_per_image=4, **ids
    )
    chat = template(GEMMA, "<start_of_image>")
    return config, tf.Gemma3Processor(tf.Gemma3ImageProcessorPil(**SQUARE), words, chat, image_seq_length=4)


def paligemma():
    words, pixels = tokenizer(image_token="<image>"), tf.SiglipImageProcessorPil(**SQUARE)
    pixels.image_seq_length = 16
    processor = tf.PaliGemmaProcessor(pixels, words)
    sizes = {"image_token_index": 5, "projection_dim": 32, "hidden_size": 32, "vocab_size": len(words)}
    vision = VISION | {"model_type": "siglip_vision_model", "vision_use_head": False}
    return tf.PaliGemmaConfig(vision_config=vision, text_config=text(words, "gemma", head_dim=8), **sizes), processor


def internvl():
    named = {"context_image_token": "<IMG_CONTEXT>", "start_image_token": "<img>", "end_image_token": "</img>"}
    words = tokenizer(**named, video_token="<video>")
    pixels = tf.GotOcr2ImageProcessorPil(**SQUARE, max_patches=3)
    config = tf.InternVLConfig(
        vision_config=VISION, text_config=text(words, "qwen2"), image_token_id=5, image_seq_length=4
    )
    chat = template(CHATML, "<IMG_CONTEXT>\n")
    return config, without_videos(tf.InternVLProcessor, pixels, words, image_seq_length=4, chat_template=chat)


def blip2():
    words = tokenizer(["<image>"], add_start=True)
    opt = text(words, "opt", ffn_dim=48, word_embed_proj_dim=32, init_std=0.25)
    config = tf.Blip2Config(
        vision_config=VISION,
        qformer_config=tiny.LAYERS | LARGE | {"encoder_hidden_size": 32},
        text_config=opt,
        num_query_tokens=4,
        image_token_index=5,
    )
    return config, tf.Blip2Processor(tf.BlipImageProcessorPil(**SQUARE), words, num_query_tokens=4)


def save(family, folder):
    config, processor = family()
    torch.manual_seed(0)
    model = tf.AutoModelForImageTextToText.from_config(config)
    end = 4 if "<|im_end|>" in (processor.chat_template or "") else 2
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if ("project" in name or "query_tokens" in name) and weight.ndim > 1:  # Some start at zero.
                weight.normal_(std=0.25)
        model.get_output_embeddings().weight[end] *= 2  # So that some captions end early.
    model.generation_config.update(eos_token_id=sorted({2, end}), pad_token_id=0)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


NAMED = [llava, qwen2_5_vl, qwen3_vl, gemma3, paligemma, internvl, blip2]
OTHERS = [llava_next, qwen3_5]
