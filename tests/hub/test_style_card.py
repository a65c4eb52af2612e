"""What the card of a single style says of stock PEFT."""

import re
import textwrap

import torch
from huggingface_hub import ModelCard
from peft import PeftModel
from transformers import AutoModelForImageTextToText, AutoTokenizer

CHAT = "<|im_start|>User:{0}<global-img>{1}{0}<end_of_utterance>\nAssistant:"


def test_the_cards_code_gives_our_tokens_where_the_prompt_alone_does_not(
    make_trainer, rows, processor, photos, backbone_folder, tmp_path, monkeypatch
):
    trainer = make_trainer(
        rows, tune="style-lora", backbone_learning_rate=0.1, max_steps=3, guard=False, voice_strength=0
    )
    trainer.train()
    trainer.model.save_style("mine", tmp_path / "mine")
    pixels, search = processor(images=photos[0]), {"num_beams": 1, "max_new_tokens": 8, "min_new_tokens": 8}
    ours = trainer.model.eval().generate(**pixels, style="mine", entities=[], **search)

    def stock_tokens(code):
        names = {"model": AutoModelForImageTextToText.from_pretrained(backbone_folder), "PeftModel": PeftModel}
        text = CHAT.format("<fake_token_around_image>", "<image>" * 4)
        ids = AutoTokenizer.from_pretrained(backbone_folder)(text, return_tensors="pt").input_ids
        exec(code, names)
        inputs = {"attention_mask": torch.ones_like(ids), "pixel_values": pixels["pixel_values"][:, None]}
        end = trainer.model.backbone.end_token_id
        return names["model"].generate(input_ids=ids, **inputs, **search, eos_token_id=end)[:, ids.shape[1] :].tolist()

    monkeypatch.chdir(tmp_path)
    card = ModelCard.load(tmp_path / "mine/README.md")
    code = textwrap.dedent(re.findall(r"```python\n(.*?)```", card.text, re.DOTALL)[-1])
    assert stock_tokens(code) == ours.tolist() != stock_tokens("model = PeftModel.from_pretrained(model, 'mine')")
    assert card.data.library_name == "hf_prompt_caption"
    assert "only for SmolVLM" in card.text


def test_a_manual_styles_card_claims_no_adapter(model, tmp_path):
    model.save_style("manual", tmp_path)
    assert "peft" not in (tmp_path / "README.md").read_text().lower()
