"""A writer that says what a test tells it to, so that the other stages can be tested without a search."""

from dataclasses import replace

from hf_prompt_caption.captioning.options import check_options, check_request
from hf_prompt_caption.captioning.records import Candidate, Picture
from hf_prompt_caption.captioning.requests import requests_for


class FakeWriter:
    """Gives each prompt the next of its texts, and then the last again. It keeps the prompts."""

    supports = frozenset({"adapters", "logits", "opening", "facts"})

    def __init__(self, *texts, cut_off=False):
        self.texts, self.cut_off, self.prompts = texts, cut_off, []

    def write(self, prompts):
        written = []
        for prompt in prompts:
            text = self.texts[min(len(self.prompts), len(self.texts) - 1)]
            self.prompts.append(prompt)
            written.append([Candidate(text, prompt, cut_off=self.cut_off)])
        return written


def requests_of(model, picture=None, generate_kwargs=None, **keywords):
    """The requests that the pipeline's keywords make, one for each style. With no picture, nothing is retrieved."""
    if picture is None:
        picture, keywords = Picture(), {"entities": [], **keywords}
    options = check_request(model.config, check_options(model.config, keywords))
    return requests_for(picture, options, model.config, model.captioner().styles, generate_kwargs)


def written_by(writer, model, *requests):
    """Each request's best caption, by the model's own readers and checks around this writer."""
    return [captions[0] for captions in replace(model.captioner(), writers=[writer])(requests)]
