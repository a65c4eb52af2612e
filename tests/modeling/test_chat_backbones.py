"""Chat backbones that think, and that are run again from inside their own `generate`."""

import pytest
import tiny
import tiny_chat
import torch
from transformers import LogitsProcessorList

from hf_prompt_caption.generation.decoder import DecoderInput
from hf_prompt_caption.hub.frozen import FrozenSource
from hf_prompt_caption.modeling.backbones import load_backbone
from hf_prompt_caption.processing.chat_format import ChatFormat

PHOTO = tiny.photo(0, (90, 32))
NO_THOUGHT = "<think>\n\n</think>\n\n"
SWITCH = "enable_thinking is defined and enable_thinking is false"


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (f"{{{{ {NO_THOUGHT!r} if {SWITCH} else '<think>\\n' }}}}", NO_THOUGHT),  # As the larger Qwen3.5.
        (f"{{{{ {NO_THOUGHT!r} if {SWITCH} else '' }}}}", NO_THOUGHT),  # The model would open it itself.
        ("{{ '<think>\\n' }}", NO_THOUGHT),  # As Qwen3-VL-Thinking, which has no switch.
        ("", ""),
    ],
)
def test_a_caption_begins_after_any_thought(ending, expected):
    processor = tiny_chat.qwen3_5()[1]
    processor.chat_template = processor.chat_template.removesuffix("{%- endif %}") + ending + "{%- endif %}"
    chat = ChatFormat(processor, None)
    text = processor.tokenizer.decode(chat(PHOTO, "What is <think>")["input_ids"][0])
    assert text.endswith(f"What is <think><|im_end|>\n<|im_start|>assistant\n{expected}")
    assert chat.around_answer() == (False, processor.tokenizer.convert_tokens_to_ids("<|im_end|>"))


@pytest.mark.parametrize("family", [tiny_chat.llava, tiny_chat.qwen3_vl, tiny_chat.blip2])
@torch.no_grad()
def test_a_logits_processor_that_runs_another_style_gets_that_styles_own_logits(family, tmp_path):
    backbone = load_backbone(FrozenSource("backbone", str(tiny_chat.save(family, tmp_path))), None, False)
    (features,) = backbone.encode([backbone.chat_format(PHOTO)], None)
    vectors = torch.randn(2, 3, backbone.width, generator=torch.Generator().manual_seed(0))
    styled = DecoderInput(features, vectors[0], "", [])
    plain = [DecoderInput(features, vectors[1], "", []), DecoderInput(features, None, "A photo of a dog", [])]
    labels, found = torch.tensor([[[20, 21]]] * 2), []

    def contrast(input_ids, scores):
        found.append(backbone.caption_logits(plain, labels))
        return scores

    settings = {"max_new_tokens": 3, "min_new_tokens": 3, "num_beams": 2}
    tokens = backbone.generate([styled], logits_processor=LogitsProcessorList([contrast]), **settings)
    torch.testing.assert_close(found, [backbone.caption_logits(plain, labels)] * 3)
    assert tokens.tolist() == backbone.generate([styled], **settings).tolist()
