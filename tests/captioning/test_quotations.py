"""Styles that read writing: what they are told, and what they may quote."""

from dataclasses import replace

import pytest
import tiny
import torch
from fakes import FakeWriter, requests_of
from PIL import Image, ImageDraw

from hf_prompt_caption.captioning.quotations import Quotations
from hf_prompt_caption.captioning.records import Picture
from hf_prompt_caption.generation.processors.quotations import QuotationsAsRead
from hf_prompt_caption.processing.tokens import TokenIndex
from hf_prompt_caption.text.constraints import QuotedWords, find
from hf_prompt_caption.text.layout import Block

TOKENIZER = tiny.tokenizer()
INDEX = TokenIndex(TOKENIZER)
READ = QuotedWords(QuotedWords.words_of(["Red Kayak", "DOGHOUSE"]))


@pytest.fixture
def reading(model):
    model.style_bank.update("factual", reads=("writing", "context"), checks=("quotations",))
    return model


def penalty(text, row=READ, sure=False):
    """What the processor takes from the score of this text, each token of which is the likeliest at its step."""
    ids, lost = TOKENIZER.encode(text), 0.0
    for step, token in enumerate(ids):
        scores = torch.zeros(1, len(TOKENIZER))
        scores[0, token] = 20.0 if sure else 1.0
        said = torch.tensor([ids[:step]], dtype=torch.long)
        lost += (scores - QuotationsAsRead(INDEX, [row], [[]])(said, scores))[0, token].item()
    return lost


@pytest.mark.parametrize("text", ['A sign says "red kayak" by a cat.', 'A "Red", "house" tree.', "A cat in a tree."])
def test_words_that_were_read_and_words_outside_quotations_are_free(text):
    assert penalty(text) == 0
    assert READ.flaw(text) is None


@pytest.mark.parametrize("text", ['A sign says "blue kayak".', 'It says "Re Kayak".', 'It says "Red Kayaks".'])
def test_another_word_is_penalised_unless_the_backbone_is_sure_of_it(text):
    assert penalty(text) > 10
    assert penalty(text, sure=True) == 0
    assert "not in the picture" in READ.flaw(text)


def test_a_retry_can_rule_out_every_quotation():
    assert penalty('A "red kayak".', QuotedWords(allowed=False), sure=True) == torch.inf


@pytest.mark.parametrize(("unsure", "kept"), [({"wagstaff"}, "A bakery."), ({"sign"}, 'A sign says "Wagstaff".')])
def test_a_caption_with_an_unsure_word_that_was_not_read_is_written_again(reading, unsure, kept):
    picture = Picture(encodings={"writing": [Block("Wagtail Bakery", 0.99)]})
    writer = FakeWriter('A sign says "Wagstaff".', "A bakery.")
    captioner = replace(reading.captioner(), writers=[writer], checks=[Quotations(lambda *_: unsure)])
    ((caption,),) = captioner(requests_of(reading, picture, entities=[], facts={"context": "Our shop"}))
    assert caption.text == kept
    assert writer.prompts[0].hard_prompt == 'Writing: "Wagtail Bakery". Context: Our shop'
    assert find(writer.prompts[-1].constraints, QuotedWords).allowed == (kept != "A bakery.")


def test_only_a_style_that_reads_writing_runs_ocr_and_lists_it(captioner, photos):
    captioner.model.style_bank.update("factual", reads=("writing",), checks=("quotations",))
    ImageDraw.Draw(sign := Image.new("RGB", (400, 160), "white")).text((30, 30), "HARBOUR", "black", font_size=70)
    prepared = captioner.preprocess({"image": sign, "style": "manual"})
    (other,) = captioner.postprocess(captioner.forward([prepared])[0])
    assert "writing" not in other and "writing" not in prepared.picture.encodings
    assert [own[0]["writing"] for own in captioner([sign, photos[0]])] == [["HARBOUR"], []]


def test_the_trainer_gives_such_a_style_the_writing_of_its_rows_or_reads_it(make_trainer, reading, tmp_path):
    ImageDraw.Draw(sign := Image.new("RGB", (400, 160), "white")).text((30, 30), "HARBOUR", "black", font_size=70)
    sign.save(path := tmp_path / "sign.png")
    reading.save_pretrained(tmp_path / "reading")
    rows = [{"image": str(path), "caption": "A sign."}, {"image": str(path), "caption": "A dog.", "writing": ["DOG"]}]
    trainer = make_trainer(rows, model=tmp_path / "reading", style="factual")
    (batch,) = trainer.get_train_dataloader()
    assert sorted(batch["writing"]) == [("DOG",), ("HARBOUR",)]
    assert trainer.model(**batch).loss != trainer.model(**batch | {"writing": None}).loss
