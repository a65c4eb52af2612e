"""A server on the loopback address, and a captioner that needs no frozen model."""

import base64
import io
import json
import threading
from contextlib import contextmanager
from functools import cache
from http.client import HTTPConnection
from urllib.parse import urlsplit

from PIL import Image

from hf_prompt_caption import PromptCaptionModel, bundled
from hf_prompt_caption.captioning.options import check_options
from hf_prompt_caption.captioning.records import Candidate, Picture
from hf_prompt_caption.pipeline import Prepared
from hf_prompt_caption.web.security import Access
from hf_prompt_caption.web.server import Server


@contextmanager
def running(app, access=None):
    """It listens on the loopback address, whichever host `access` takes it to be on."""
    server = Server(Access(), [0])
    url, server.access = server.url, access or Access()
    thread = threading.Thread(target=server.run, args=[app], daemon=True)
    thread.start()
    try:
        assert send(url, "/health")[0] in (200, 404)
        yield url
    finally:
        server.stop()
        thread.join(10)


def send(url, route, body=None, headers=None, method=None):
    """The status, the body (read as JSON if it is) and the headers."""
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    content = json.dumps(body).encode() if isinstance(body, dict | list) else body
    connection.request(method or ("GET" if body is None else "POST"), route, content, headers or {})
    response = connection.getresponse()
    answer = response.read()
    connection.close()
    is_json = response.headers["content-type"] == "application/json"
    return response.status, json.loads(answer) if is_json else answer, response.headers


def png(width=20):
    file = io.BytesIO()
    Image.effect_noise((width, 20), 60).save(file, "PNG")
    return file.getvalue()


def data_url(content):
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


@cache
def _shipped_styles():
    return PromptCaptionModel.from_pretrained(bundled(), lazy=True)


class FakeCaptioner:
    """Has `default`'s styles. A caption names its style and its picture's width, which tells the pictures apart."""

    def __init__(self):
        self.model, self.chat_model = _shipped_styles(), None
        self.batches = []  # Of each: its requests' keywords, and its generate_kwargs.
        self.gate = None  # A semaphore, of which each batch takes one.
        self.changes = {}  # To a style's result, or the error that it raises.

    def preprocess(self, request):
        keywords = dict(request)
        return Prepared(Picture(keywords.pop("image")), check_options(self.model.config, keywords))

    def forward(self, batch, settings):
        self.batches.append(([one.options for one in batch], settings))
        assert self.gate is None or self.gate.acquire(timeout=60)
        return [list(self._answers(*one, settings)) for one in batch]

    def _answers(self, picture, options, settings):
        for style in options.get("style", ["instruction" if "instruction" in options else "factual"]):
            change = self.changes.get(style, {})
            if isinstance(change, Exception):
                raise change
            width = picture.image.width
            result = {"generated_text": f"{style}, {width} wide", "style": style}
            if options.get("confidence"):
                result["confidence"] = 0.8
            names = options.get("entities", [f"thing {width}"])
            result |= {"entities": names, "entity_scores": [0.5] * len(names)}
            for _ in range(settings.get("num_return_sequences", 1)):
                yield result | change, Candidate("", cut_off="max_new_tokens" in settings)

    def postprocess(self, answers):
        return [result for result, _ in answers]
