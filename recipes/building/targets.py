"""Choosing the captions that a style learns from, among a photo's own and those of a text corpus."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from hf_prompt_caption.evaluation.scores import CiderScorer, cider_d, tokenize
from hf_prompt_caption.text.sentences import ends_in_mid_phrase, repeats_itself, split_words

_FUNCTION_WORDS = frozenset("a an and are at her his in is its of on some the their to while with".split())


def as_sentence(caption: str) -> str:
    text = " ".join(caption.split()).rstrip(" .")
    text = text.lower() if text.isupper() else text
    return f"{text[0].upper()}{text[1:]}."


def by_agreement(photos: list[dict[str, Any]]) -> list[list[str]]:
    """Each photo's five captions, from the one that agrees most with the others. The odd and mistaken come last."""
    groups = [photo["captions"][:5] for photo in photos]
    agreement = [
        cider_d([group[i] for group in groups], [group[:i] + group[i + 1 :] for group in groups]) for i in range(5)
    ]
    return [
        [as_sentence(group[i]) for i in sorted(range(5), key=scores.__getitem__, reverse=True)]
        for group, scores in zip(groups, zip(*agreement, strict=True), strict=True)
    ]


def from_corpus(photos: list[dict[str, Any]], corpus: Iterable[str]) -> list[list[tuple[float, str]]]:
    """For each photo, other photos' captions that fit it, with their CIDEr against its own, from the best.

    A sentence fits if the photo's captions have all its content words, so it can add no object that is not there.
    """
    sentences = {" ".join(tokenize(text)): text for text in corpus if text.strip(" .").count(".") == 0}
    frequency = Counter(word for key in sentences for word in set(key.split()))
    by_rarest_word = defaultdict(list)
    for key, text in sentences.items():
        content = set(key.split()) - _FUNCTION_WORDS
        if content and not ends_in_mid_phrase(text) and not repeats_itself(text):
            by_rarest_word[min(sorted(content), key=frequency.__getitem__)].append((content, as_sentence(text)))
    references, fitting = [photo["captions"] for photo in photos], []
    for captions in references:
        words = {word for caption in captions for word in tokenize(caption)}
        fitting.append([text for word in sorted(words) for content, text in by_rarest_word[word] if content <= words])
    scorer = CiderScorer(references)
    return [
        sorted(((scorer.score(text, captions), text) for text in texts), reverse=True)
        for texts, captions in zip(fitting, references, strict=True)
    ]


def of_length(captions: Iterable[str], least: int, most: int) -> list[str]:
    return [caption for caption in dict.fromkeys(captions) if least <= len(split_words(caption)) <= most]
