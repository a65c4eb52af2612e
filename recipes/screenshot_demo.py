"""Take the docs' screenshot of the demo, with `default`'s captions of a sample photo. It needs Chromium.

python -m recipes.screenshot_demo
"""

import io
import shutil
import threading
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright
from transformers import pipeline

from hf_prompt_caption import bundled
from hf_prompt_caption.web.app import build
from hf_prompt_caption.web.security import Access
from hf_prompt_caption.web.server import Server

DESTINATION = Path(__file__).parent.parent / "docs" / "images" / "demo.webp"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def screenshot(url: str) -> bytes:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1440, "height": 940}, reduced_motion="reduce")
        page.goto(url)
        page.get_by_alt_text("Sample: coffee").click()
        expect(page.locator("#status")).to_contain_text("styles captioned", timeout=1_800_000)
        page.mouse.move(0, 0)
        return page.screenshot(animations="disabled")


def main() -> None:
    server = Server(Access(), [0])
    app = build(pipeline("image-to-text", model=bundled()), with_demo=True)
    threading.Thread(target=server.run, args=[app], daemon=True).start()
    picture = Image.open(io.BytesIO(screenshot(server.url)))
    server.stop()
    DESTINATION.parent.mkdir(exist_ok=True)
    picture.save(DESTINATION, quality=80, method=6)


if __name__ == "__main__":
    main()
