"""A style that learned from sentences alone has never seen a photo, so it works from the words of a plain draft."""

from collections.abc import Sequence
from dataclasses import replace

from .backbones.base import Backbone
from .decoding.search import Job, decode_rows
from .decoding.sentences import split_words
from .decoding.words import FUNCTION_WORDS
from .styles import StyleBank
from .wording import Wording

_SEARCH = {"num_beams": 4, "num_return_sequences": 1, "do_sample": False}


def with_drafts(backbone: Backbone, styles: StyleBank, jobs: Sequence[Job]) -> list[Job]:
    """The jobs, with a draft's content words in the image's place wherever the style has a `draft_style`."""
    wanted = {index: _draft_job(styles, job) for index, job in enumerate(jobs) if job.decoding.draft_style is not None}
    jobs = list(jobs)
    for index, (draft,) in zip(wanted, decode_rows(backbone, [*wanted.values()], _SEARCH, aids=True), strict=True):
        said = split_words(backbone.token_index.decode(draft))
        words = ", ".join(dict.fromkeys(word for word in said if word not in FUNCTION_WORDS))
        row = replace(jobs[index].row, image_features=backbone.stand_in(words))
        jobs[index] = jobs[index]._replace(row=row, subject=words)
    return jobs


def _draft_job(styles: StyleBank, job: Job) -> Job:
    row, decoding = job.row, replace(job.decoding, voice_words={})
    if name := job.decoding.draft_style:
        row = replace(row, soft_prompt=styles.prompt(name), style_text=styles[name].text)
        decoding = replace(styles[name].decoding, voice_words={})
    return Job(row, decoding, [], job.named, Wording(banned_words=job.wording.banned_words), None)
