"""Measure how long the review page takes to open and to save, for 200 captions and for 20,000. It needs Chromium.

python benchmarks/review.py --output results/review.json

Opening is from starting the command until Chromium shows the least sure picture beside its caption. Saving is from
Enter until the server's new count is shown. The captions are made by a real run, with a fake model.
"""

import argparse
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from folders import BATCH, FakePipeline, make_input
from playwright.sync_api import Browser, Page, expect, sync_playwright

SIZES = (200, 20_000)
REPEATS = 5
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


class UnsurePipeline(FakePipeline):
    def postprocess(self, colour: Any) -> list[dict[str, Any]]:
        return [
            row | {"confidence": round(random.Random(str(colour)).random(), 4)} for row in super().postprocess(colour)
        ]


def make_results(folder: Path, count: int) -> dict[str, Path]:
    sys.argv[0] = "prompt-caption"  # As the command does, the package then starts without torch.
    from hf_prompt_caption.results.captioner import Captioner
    from hf_prompt_caption.results.inputs import Inputs
    from hf_prompt_caption.results.job import Job
    from hf_prompt_caption.results.run import caption_all
    from hf_prompt_caption.results.settings import Settings

    paths = {"csv": folder.with_suffix(".csv"), "jsonl": folder.with_suffix(".jsonl")}
    if folder.exists():
        return paths | {"sidecars": folder}
    folder.mkdir(parents=True)
    make_input(folder, "folder", count)
    job = Job([str(folder)], output=[*map(str, paths.values())], sidecar=".txt", confidence=True)
    settings = Settings({"style": ["factual"]}, model="fake")
    caption_all(Inputs(job, check=lambda options: None), settings, Captioner(UnsurePipeline, BATCH, None, None))
    return paths | {"sidecars": folder}


def seconds_to_accept(page: Page, typed: str = "") -> float:
    count = page.locator("#count").inner_text()
    page.keyboard.insert_text(typed)
    start = time.perf_counter()
    page.keyboard.press("Enter")
    page.wait_for_function("(before) => document.querySelector('#count').textContent !== before", arg=count)
    return time.perf_counter() - start


def measure_once(browser: Browser, path: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "hf_prompt_caption", "review", str(path), "--port", "0"]
    with browser.new_page(bypass_csp=True) as page:  # Playwright's waiting evaluates text.
        start = time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr is not None
                (url,) = re.findall(r"http://\S+", server.stderr.readline())
                with page.expect_response("**/prepare", timeout=120_000):
                    page.goto(url)
                    page.wait_for_function("() => !document.querySelector('#picture').hidden")
                    opened = time.perf_counter() - start
                expect(page.locator("textarea")).to_be_focused()
                return {"open": opened, "accept": seconds_to_accept(page), "correct": seconds_to_accept(page, " Mine.")}
            finally:
                server.kill()


def measure(data: Path | None) -> dict[str, Any]:
    """The sizes take turns, so that other work on the machine slows both alike."""
    figures: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        results = {count: make_results(Path(data or scratch, str(count)), count) for count in SIZES}
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for kind in results[SIZES[0]]:
            rounds = [{count: measure_once(browser, results[count][kind]) for count in SIZES} for _ in range(REPEATS)]
            figures[kind] = {
                count: {step: round(statistics.median(one[count][step] for one in rounds), 2) for step in steps}
                for count, steps in rounds[0].items()
            }
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="a folder in which to keep the captions, which take minutes to make")
    args = parser.parse_args()
    args.output.write_text(json.dumps(measure(args.data), indent=1) + "\n")
