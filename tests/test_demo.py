"""The demo page, driven in headless Chromium."""

import shutil
from urllib.parse import urlsplit

import gradio
import pytest
from playwright.sync_api import expect, sync_playwright

from hf_prompt_caption.cli.main import main

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture
def url(pristine_checkpoint, monkeypatch, tmp_path):
    pages = []
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(gradio.Blocks, "block_thread", lambda page: pages.append(page))
    assert main(["demo", "--model", str(pristine_checkpoint), "--device", "cpu"]) == 0
    assert not pages[0].analytics_enabled
    yield pages[0].local_url
    pages[0].close()


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_a_photo_is_captioned_and_an_edited_entity_reaches_the_model(url, captioner, photo_files):
    def captions(**options):
        return [
            result["generated_text"].replace("\0", "")
            for result in captioner(photo_files[0], style=captioner.model.styles, **options)
        ]

    hosts = set()

    def only_loopback(route):
        hosts.add(host := urlsplit(route.request.url).hostname)
        return route.continue_() if host == "127.0.0.1" else route.abort()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page()
        page.route("http*://**", only_loopback)
        page.goto(url)
        page.locator("input[type=file]").first.set_input_files(photo_files[0])
        expect(page.locator("#captions h3")).to_have_text(captioner.model.styles, timeout=60_000)
        expect(page.locator("#captions p")).to_have_text(captions())
        (found,) = captioner(photo_files[0])
        expect(box := page.locator("#entities").get_by_role("textbox")).to_have_value(", ".join(found["entities"]))
        expect(page.locator("#scores")).to_contain_text(f"{found['entity_scores'][0]:.0%}")

        (rated,) = captioner(photo_files[0], confidence=True)
        expect(page.locator("#captions .sure").first).to_have_text(f"{rated['confidence']:.0%} sure")

        box.fill("<b>canoe</b>")
        page.get_by_role("button", name="Caption again").click()
        assert captions(entities=["<b>canoe</b>"]) != captions()
        expect(page.locator("#captions p")).to_have_text(captions(entities=["<b>canoe</b>"]), timeout=60_000)
        expect(page.locator("#captions small").first).to_have_text("Lacks: <b>canoe</b>")
    assert hosts == {"127.0.0.1"}
