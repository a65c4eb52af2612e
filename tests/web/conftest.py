import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from servers import FakeCaptioner, running
from transformers import pipeline

from hf_prompt_caption.web.app import build

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(autouse=True)
def no_proxy_and_no_token(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("PROMPT_CAPTION_TOKEN", raising=False)


@pytest.fixture
def fake():
    return FakeCaptioner()


@pytest.fixture
def url(fake):
    """Of a server with the fake captioner."""
    with running(build(fake, with_demo=True)) as address:
        yield address
        if fake.gate is not None:
            fake.gate.release(1000)


@pytest.fixture(scope="module")
def tiny_captioner(pristine_checkpoint):
    return pipeline("image-to-text", model=pristine_checkpoint, device="cpu")


@pytest.fixture(scope="module")
def tiny_url(tiny_captioner):
    with running(build(tiny_captioner, with_demo=True)) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test if the page has an error in its script, or asks any other machine."""
    faults = []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.route(lambda url: url.startswith("http") and urlsplit(url).hostname != "127.0.0.1", refuse)
        page.on("pageerror", faults.append)
        yield page
    assert faults == []
