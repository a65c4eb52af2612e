"""How far a voice's captions copy their stored remarks, and how far they repeat each other."""

from collections import defaultdict
from difflib import SequenceMatcher
from statistics import fmean

from hf_prompt_caption.text.sentences import split_words
from recipes.photos import Rows

LONG_RUN = 5


def _longest_run(remark: str, caption: str) -> int:
    return SequenceMatcher(None, split_words(remark), split_words(caption), autojunk=False).find_longest_match().size


def copying(rows: Rows) -> dict[str, float]:
    """The percentages of captions that were given a remark, that copy all of it, and that copy a long run of it."""
    runs = [(_longest_run(row["remark"], row["caption"]), len(split_words(row["remark"]))) for row in rows]
    return {
        "cued": 100 * fmean(words > 0 for _, words in runs),
        "verbatim": 100 * fmean(0 < words == run for run, words in runs),
        "long_run": 100 * fmean(run >= LONG_RUN for run, _ in runs),
    }


def different_remarks(rows: Rows) -> dict[str, float]:
    """For each series, the percentage of different remarks among a voice's, as the mean over the voices.

    Two wordings of one stored remark count as the same. A caption with no cue counts by its text.
    """
    remarks: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        remarks[row["series"]][row["style"]].append(row["remark"] or row["caption"])
    return {
        series: 100 * fmean(len(set(own)) / len(own) for own in by_voice.values())
        for series, by_voice in remarks.items()
    }
