import math

import evaluate
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_prompt_caption import Bleu, CiderD, RougeL
from hf_prompt_caption.evaluation import scores
from hf_prompt_caption.evaluation.scores import tokenize

PREDICTIONS = ["A dog runs on the beach.", "Two men play tennis tennis.", "a bowl of fruit on a man's table"]
REFERENCES = [
    ["A brown dog runs along the beach.", "A dog on the sand", "The dog runs on the beach!"],
    ["Two men play a game of tennis.", "Men on a tennis court."],
    ["A bowl of fruit sits on a table.", "Some fruit in a bowl", "A man's breakfast, on a table."],
]
sentences = st.lists(st.sampled_from("a dog cat on the mat runs".split()), min_size=1, max_size=8).map(" ".join)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (CiderD, {"cider": 309.168}),
        (Bleu, {"bleu_1": 95.0, "bleu_2": 85.233, "bleu_3": 71.35, "bleu_4": 56.102}),
        (RougeL, {"rouge_l": 77.097}),
    ],
)
def test_scores_equal_those_of_pycocoevalcap(metric, expected):
    scorer = metric()
    assert isinstance(scorer, evaluate.Metric)
    assert scorer.compute(predictions=PREDICTIONS, references=REFERENCES) == pytest.approx(expected, abs=1e-3)
    for prediction, references in zip(PREDICTIONS, REFERENCES, strict=True):
        scorer.add(prediction=prediction, reference=references)
    assert scorer.compute() == pytest.approx(expected, abs=1e-3)


def test_tokenizer():
    assert tokenize('A man\u2019s "T-shirt" isn\'t black/white, at 3:15 (1,000.5).') == (
        "a man 's t-shirt is n't black/white at 3:15 1,000.5".split()
    )


def test_one_reference_may_be_a_string():
    assert RougeL().compute(predictions=["A dog.", ""], references=["a dog", "a cat"]) == {"rouge_l": 50}


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        (["a", "b"], [["a"]], "2 predictions but references for 1"),
        (["a", "b"], [["a"], []], "at least one reference"),
        (["a", None], [["a"], ["b"]], "must be text"),
        ([], [], "at least one image"),
        (["a"], [["a"]], "at least two images"),
    ],
)
def test_unusable_input(predictions, references, message):
    with pytest.raises(ValueError, match=message):
        CiderD().compute(predictions=predictions, references=references)


@given(st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=2, max_size=5))
def test_scores_are_bounded_and_ignore_order_case_and_punctuation(rows):
    predictions, references = zip(*rows, strict=True)
    cider = scores.cider_d(predictions, references)
    assert all(0 <= score <= 1000.001 for score in cider)
    shouted = [f"{prediction.upper()}!" for prediction in reversed(predictions)]
    assert scores.cider_d(shouted, references[::-1])[::-1] == pytest.approx(cider)
    assert scores.bleu(shouted, references[::-1]) == pytest.approx(scores.bleu(predictions, references))
    assert math.isclose(scores.rouge_l(references[0][0], references[0]), 100)
