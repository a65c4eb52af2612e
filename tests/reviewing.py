"""A captioned album, and a review of it."""

from contextlib import closing

from result_files import TellingPipeline, picture, word_in

from hf_prompt_caption.results.captioner import Captioner
from hf_prompt_caption.results.corrections import Corrections
from hf_prompt_caption.results.inputs import Inputs
from hf_prompt_caption.results.job import Job
from hf_prompt_caption.results.review import ReviewSession
from hf_prompt_caption.results.review_sources import FileSource, SidecarSource
from hf_prompt_caption.results.run import caption_all
from hf_prompt_caption.results.settings import Settings


class RatingPipeline(TellingPipeline):
    """A word such as `dog-35` is 35% sure, and one with no number is not rated."""

    def postprocess(self, given):
        _, _, percent = word_in(given["image"]).partition("-")
        chance = int(percent) / 100 if percent.isdecimal() else None
        return [result | {"confidence": chance} for result in super().postprocess(given)]


def draw(home, **words):
    (home / "album").mkdir(exist_ok=True)
    for name, word in words.items():
        (home / "album" / f"{name}.jpg").write_bytes(picture(word))


def run(home, *kinds, styles=("factual",), before_batch=lambda batch: None, source="album", **flags):
    """Captions the album into each kind of destination."""
    files = [str(home / kind) for kind in kinds if kind != "sidecars"]
    sidecar = ".txt" if "sidecars" in kinds else None
    job = Job([str(home / source)], output=files, sidecar=sidecar, confidence=True, **flags)
    options = {"style": [*styles]}
    with closing(Captioner(lambda: RatingPipeline(options, before_batch), 1, None, None)) as captioner:
        return caption_all(Inputs(job, lambda options: None), Settings(options, model="fake"), captioner)


def review(home, kind, corrections=None):
    source = SidecarSource(home / "album", "txt") if kind == "sidecars" else FileSource(str(home / kind), None)
    return closing(ReviewSession(source, corrections and Corrections(str(home / corrections))))


def say(session, name, *texts):
    """Accepts a picture, with these captions or those that it has."""
    seen = session.picture(name).texts
    return session.save(name, seen, texts or seen, accept=True)
