"""Requests that arrive together share a batch, and do not share their faults."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

from PIL import Image
from servers import png, running, send

from hf_prompt_caption.serving import MAX_WORK
from hf_prompt_caption.web import batching, service
from hf_prompt_caption.web.app import build


def wait_until(is_true):
    deadline = time.monotonic() + 30
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def caption_all(captioner, jobs, batch_size=8):
    """Each job is a request's keywords, its generate_kwargs and its work."""

    async def together():
        batcher = batching.Batcher(captioner, batch_size)
        prepared = [(captioner.preprocess(keywords), *rest) for keywords, *rest in jobs]
        return await asyncio.gather(*(batcher.caption(*job) for job in prepared), return_exceptions=True)

    with ThreadPoolExecutor(1) as pool:  # The browser's fixture may have a loop running in this thread.
        answers = pool.submit(asyncio.run, together()).result()
    return [one if isinstance(one, Exception) else captioner.postprocess(one) for one in answers]


def test_concurrent_requests_share_a_batch_and_each_gets_its_own_caption(fake, monkeypatch):
    monkeypatch.setattr(batching, "_SECONDS_TO_GATHER", 30)
    styles = fake.model.styles[:8]
    with running(build(fake, batch_size=8)) as url, ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda i: send(url, f"/caption?style={styles[i]}", png(20 + i))[1], range(8)))
    assert [one["generated_text"] for (one,) in replies] == [f"{styles[i]}, {20 + i} wide" for i in range(8)]
    assert [len(options) for options, _ in fake.batches] == [8]


def test_a_batch_gives_what_each_request_gives_alone_and_only_a_bad_one_fails(tiny_captioner, photos, monkeypatch):
    monkeypatch.setattr(batching, "_SECONDS_TO_GATHER", 0.2)
    keywords = [{"style": "negative"}, {"entities": ["kayak"], "max_words": 5}, {"language": "de"}, {"style": "manual"}]
    jobs = [({"image": photo, **own}, {}, 1) for photo, own in zip(photos, keywords, strict=True)]
    first, second, bad, last = caption_all(tiny_captioner, jobs, batch_size=4)
    assert isinstance(bad, ValueError) and "language" in str(bad)
    assert [first, second, last] == [tiny_captioner(photos[i], **keywords[i]) for i in (0, 1, 3)]


def test_a_batch_has_one_search_and_no_more_work_than_one_request_may(fake, monkeypatch):
    monkeypatch.setattr(batching, "_SECONDS_TO_GATHER", 0.2)
    jobs = [({}, 1), ({"num_beams": 2}, 1), ({}, MAX_WORK), ({}, 1)]
    picture = Image.new("RGB", (9, 9))
    caption_all(fake, [({"image": picture, "seed": place}, *job) for place, job in enumerate(jobs)], batch_size=4)
    batches = [([one["seed"] for one in options], settings) for options, settings in fake.batches]
    assert batches == [([0, 3], {}), ([1], {"num_beams": 2}), ([2], {})]


def test_a_full_server_says_so_and_a_caller_who_leaves_costs_no_work(fake, monkeypatch):
    monkeypatch.setattr(service, "MAX_REQUESTS", 2)
    fake.gate = threading.Semaphore(0)
    with running(build(fake, batch_size=1)) as url, ThreadPoolExecutor(1) as pool:
        first = pool.submit(send, url, "/caption?style=short", png())
        wait_until(lambda: fake.batches)
        leaving = HTTPConnection(urlsplit(url).netloc)
        leaving.request("POST", "/caption?style=long", png())
        assert send(url, "/health")[0] == 200
        status, _, headers = send(url, "/caption", b"")
        assert (status, headers["Retry-After"]) == (429, "5")
        leaving.close()
        wait_until(lambda: send(url, "/caption", b"")[0] == 400)
        fake.gate.release(10)
        assert first.result()[0] == send(url, "/caption?style=alt", png())[0] == 200
    assert [options[0]["style"] for options, _ in fake.batches] == [["short"], ["alt"]]
