"""A style that learned from sentences alone has never seen a photo, so it works from the words of a plain draft."""

from collections.abc import Sequence
from dataclasses import replace

from .backbones.base import Backbone
from .decoding.search import Job, decode_rows
from .decoding.sentences import split_words
from .decoding.words import FUNCTION_WORDS, PERSONS
from .names import NameFinder
from .styles import StyleBank
from .wording import Wording

_SEARCH = {"num_beams": 4, "num_return_sequences": 1, "do_sample": False}
_KEPT_THINGS = 2


def with_drafts(backbone: Backbone, styles: StyleBank, vocabulary: Sequence[str], jobs: Sequence[Job]) -> list[Job]:
    """The jobs, with a draft's content words in the image's place wherever the style has a `draft_style`."""
    wanted = {index: _draft_job(styles, job) for index, job in enumerate(jobs) if job.decoding.draft_style is not None}
    jobs, names = list(jobs), NameFinder(vocabulary if wanted else ())
    for index, (draft,) in zip(wanted, decode_rows(backbone, [*wanted.values()], _SEARCH, aids=True), strict=True):
        text = backbone.token_index.decode(draft)
        words = ", ".join(dict.fromkeys(word for word in split_words(text) if word not in FUNCTION_WORDS))
        # Not people: in a voice that has no place for them, steering gives "a man-sized suit".
        things = [part for part, name in names.parts(text) if name and part not in PERSONS][:_KEPT_THINGS]
        row = replace(jobs[index].row, image_features=backbone.stand_in(words))
        jobs[index] = jobs[index]._replace(row=row, named=jobs[index].named or things, subject=words)
    return jobs


def _draft_job(styles: StyleBank, job: Job) -> Job:
    row, decoding = job.row, replace(job.decoding, voice_words={})
    if name := job.decoding.draft_style:
        row = replace(row, soft_prompt=styles.prompt(name), style_text=styles[name].text)
        decoding = replace(styles[name].decoding, voice_words={})
    return Job(row, decoding, [], job.named, Wording(banned_words=job.wording.banned_words), None)
