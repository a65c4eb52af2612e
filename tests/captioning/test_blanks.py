"""A picture that shows nothing is called blank."""

import io

import pytest
import tiny
import torch
from PIL import Image
from servers import data_url, running, send
from voices import make_rewriter

from hf_prompt_caption import evaluate_captions
from hf_prompt_caption.modeling.style import Rewording
from hf_prompt_caption.web.app import build

WHITE = Image.new("RGB", (64, 48), "white")


@pytest.mark.families
def test_a_style_with_a_blank_caption_gives_it(captioner, photos):
    def texts(*arguments, **options):
        return [one["generated_text"].replace(" .", ".") for one in captioner(*arguments, **options)]

    before = [captioner(photos[0]), captioner(WHITE, style="manual"), captioner(WHITE, entities=["cat"])]
    captioner.model.style_bank.update("factual", blank_caption="A blank {} picture.")
    (blank,), other = captioner([WHITE, photos[0]], batch_size=2)
    assert (texts(WHITE), blank["entities"]) == (["A blank white picture."], [])
    assert [other, captioner(WHITE, style="manual"), captioner(WHITE, entities=["cat"])] == before
    assert texts(WHITE, banned_words=["white"], prefix="ohwx, ") == ["ohwx, A blank picture."]
    assert len(captioner(WHITE, generate_kwargs={"num_return_sequences": 2})) == 2
    rows = [{"image": WHITE, "caption": "A blank white picture."}, {"image": tiny.photo(0), "caption": "Qq"}]
    assert evaluate_captions(rows, model=captioner.model, clip_score=False)["factual"]["rouge_l"] == pytest.approx(50)


def test_a_voice_has_its_drafters(captioner):
    captioner.model.style_bank.update("factual", blank_caption="A blank {} picture.")
    captioner.model.style_bank.update("negative", rewords=Rewording("factual"))
    (result,) = captioner(WHITE, style="negative", confidence=True)
    assert (result["generated_text"], result["confidence"]) == ("A blank white picture.", 1.0)


@pytest.mark.families
def test_it_is_still_blank_once_encoded(captioner, processor, photos):
    model = captioner.model
    model.style_bank.update("factual", blank_caption="A blank {} picture.")
    pixels = processor(images=[WHITE, photos[0]])
    tokens = model.generate(**model.encode_images(**pixels))
    assert processor.decode(tokens[0]).replace(" .", ".") == "A blank white picture."
    assert torch.equal(tokens, model.generate(**pixels))


def test_the_demo_calls_it_blank_in_every_style(captioner):
    captioner.model.style_bank.update("factual", blank_caption="A blank {} picture.")
    make_rewriter(captioner.model)
    WHITE.save(file := io.BytesIO(), "PNG")
    request = {"inputs": data_url(file.getvalue()), "parameters": {"style": ["factual", "negative"]}}
    with running(build(captioner, with_demo=True)) as url:
        _, results, _ = send(url, "/caption", request, {"Content-Type": "application/json"})
    assert [result["generated_text"] for result in results] == ["A blank white picture."] * 2
