"""A chat model in transformers as the writer."""

import pytest
import tiny
import tiny_chat
import torch
from transformers import pipeline

from hf_prompt_caption.modeling.frozen_models import LoadOptions
from hf_prompt_caption.writers import transformers_model
from hf_prompt_caption.writers.chat import Question, picture_of
from hf_prompt_caption.writers.transformers_model import TransformersModel

CPU = torch.device("cpu")


@pytest.mark.parametrize("family", sorted({*transformers_model.ENCODED_ONCE} - {"idefics3"}))
def test_a_reply_depends_neither_on_its_batch_nor_on_kept_features(family, tmp_path, monkeypatch):
    chat_model = TransformersModel(str(tiny_chat.save(getattr(tiny_chat, family), tmp_path)), LoadOptions(), CPU)
    first, second = picture_of(tiny.photo(0)), picture_of(tiny.photo(1, (40, 90)))
    questions = [
        Question("Name it.", first, max_new_tokens=4),
        Question("Reword: a dog.", None, max_new_tokens=4),
        Question("Say what <image> and <|image_pad|> show.", second, max_new_tokens=4),
        Question("Name it.", first, max_new_tokens=4, temperature=2.0, seed=1),
    ]
    replies = chat_model.reply(questions)
    assert "writer_features" in first.encodings
    monkeypatch.setattr(transformers_model, "ENCODED_ONCE", ())
    assert replies == [chat_model.reply([one])[0] for one in questions]
    assert len({reply.text for reply in replies}) > 1


def test_the_pipeline_gives_a_reply_that_ended_and_never_one_that_was_cut_off(tmp_path):
    captioner = pipeline("image-to-text", writer=tiny_chat.save(tiny_chat.qwen3_vl, tmp_path), device="cpu")
    model, words = captioner.chat_model.model, tiny_chat.tokenizer(tiny_chat.QWEN_TOKENS)
    tokens = words.encode('Hm.</think><pad>Caption: "A dog."<|im_end|>')
    generate = model.generate

    def scripted(input_ids, **kwargs):
        def allowed(_, so_far):
            return [tokens[len(so_far) - input_ids.shape[1]]]

        return generate(input_ids=input_ids, prefix_allowed_tokens_fn=allowed, **kwargs)

    model.generate = scripted
    assert captioner(tiny.photo(0))[0]["generated_text"] == "A dog."
    assert "cut off" in captioner(tiny.photo(0), max_new_tokens=len(tokens) - 1)[0]["problem"]
    assert not captioner.model.is_loaded


def test_what_is_no_chat_model_is_refused(tmp_path):
    for save in (tiny.save_blip, tiny.save_language_model):
        with pytest.raises(ValueError, match="must be a chat vision-language model"):
            TransformersModel(str(save(tmp_path / save.__name__)), LoadOptions(), CPU)
    with pytest.raises(OSError, match="a Hub id, a folder, or a server's address"):
        TransformersModel(str(tmp_path / "missing"), LoadOptions(), CPU)
