"""Writing that names another thing than the picture shows."""

import pytest
import torch
from fakes import FakeWriter, requests_of, written_by

from hf_prompt_caption.captioning.records import Picture
from hf_prompt_caption.text.constraints import BannedWords, find
from hf_prompt_caption.text.layout import Block


@pytest.fixture
def caption_of(model):
    """The picture shows a cat, and a dog is a thing of its kind."""
    model.style_bank.update("factual", checks=("false_labels",))
    retriever = model.retriever
    retriever.vectors = torch.eye(len(retriever.names), retriever.vectors.shape[1])
    dog, cat = retriever.names.index("dog"), retriever.names.index("cat")
    retriever.vectors[dog] = 0.9 * retriever.vectors[cat] + 0.4 * retriever.vectors[dog]

    def caption(first, writing):
        picture = Picture(encodings={"image_embeds": retriever.vectors[cat], "writing": [Block(writing, 1.0)]})
        (written,) = written_by(
            writer := FakeWriter(first, "A cat."), model, *requests_of(model, picture, entity_top_k=1)
        )
        return written.text, find(writer.prompts[-1].constraints, BannedWords)

    return caption


def test_a_label_that_is_stated_as_fact_is_banned_in_a_retry(caption_of):
    assert caption_of("A photo of a dog on a beach.", "A dog on a beach") == ("A cat.", BannedWords(("dog", "beach")))


@pytest.mark.parametrize(
    ("first", "writing"),
    [
        ('A cat under the words "A dog on a beach".', "A dog on a beach"),
        ("A cat on a beach.", "A cat on a beach"),
        ("A dog on a beach.", "No dog allowed"),
        ("A dog on a beach.", "A dog on a beach with a cat"),
    ],
)
def test_a_quotation_a_true_label_and_a_chance_word_stay(caption_of, first, writing):
    assert caption_of(first, writing) == (first, None)
