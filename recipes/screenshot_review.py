"""Take the docs' screenshot of the review page. It loads no model, and needs Chromium.

python -m recipes.screenshot_review

The captions are stored ones of `default`: the demo's of the sample photo, and some of COCO photos, which fill the list.
"""

import io
import shutil
import tempfile
import threading
from contextlib import closing
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright
from skimage import data

from hf_prompt_caption.results.review import ReviewSession
from hf_prompt_caption.results.review_sources import FileSource
from hf_prompt_caption.web.review import review_app
from hf_prompt_caption.web.security import Access
from hf_prompt_caption.web.server import Server
from recipes.photos import RESULTS, read_jsonl, write_jsonl
from recipes.screenshot_demo import QUIET

DESTINATION = Path(__file__).parent.parent / "docs" / "images" / "review.webp"
COFFEE = [
    {"style": "factual", "caption": "A cup of coffee on a saucer on a table.", "confidence": 0.89},
    {"style": "alt", "caption": "A cup of coffee on a saucer.", "confidence": 0.94},
    {
        "style": "long",
        "caption": "A small cup of coffee is on a saucer on a table, with a dark background.",
        "confidence": 0.75,
    },
]


def screenshot(url: str) -> bytes:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1440, "height": 640}, reduced_motion="reduce")
        page.goto(url)
        expect(page.locator("textarea")).to_be_focused()
        while page.locator("#name").inner_text() != "coffee.png":
            page.keyboard.press("Enter")
        page.locator("textarea").nth(1).fill("An espresso in a red cup, with a spoon on its saucer.")
        expect(page.locator("#captions .sure").nth(1)).to_have_text("Corrected", timeout=60_000)
        expect(page.locator("#picture")).to_be_visible()
        return page.screenshot(animations="disabled", caret="initial")


def main() -> None:
    others = sorted(read_jsonl(RESULTS / "captions/plain/factual.jsonl.bz2"), key=lambda row: row["confidence"])
    less_sure = sum(row["confidence"] < COFFEE[-1]["confidence"] for row in others)
    rows = [*({"file_name": "coffee.png"} | row for row in COFFEE), *others[max(0, less_sure - 3) :][:23]]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "captions.jsonl")
        write_jsonl(path, rows)
        Image.fromarray(data.coffee()).save(path.with_name("coffee.png"))
        with closing(ReviewSession(FileSource(str(path), path.parent))) as session:
            server = Server(Access(), [0])
            threading.Thread(target=server.run, args=[review_app(session, path.name)], daemon=True).start()
            picture = Image.open(io.BytesIO(screenshot(server.url)))
            server.stop()
    picture.resize((1152, 512), Image.Resampling.LANCZOS).save(DESTINATION, quality=45, method=6)


if __name__ == "__main__":
    main()
