"""The review page in headless Chromium, and what its server gives to whom."""

import io
import json
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from PIL import Image
from playwright.sync_api import expect
from result_files import jsonl, picture, read, word_in, write_tar
from reviewing import draw, review, run
from servers import running, send

from hf_prompt_caption.web.review import review_app
from hf_prompt_caption.web.security import Access

MARKUP = '<img src=x onerror="alert(1)"><b>bold&amp;'
LIST = {"view": "all", "search": "", "limit": 9, "held": []}


@contextmanager
def served(home, kind="out.csv", access=None):
    with review(home, kind) as session, running(review_app(session, kind), access) as url:
        yield url


@pytest.fixture
def home(tmp_path):
    draw(tmp_path, a="ant-90", b="bee-20", c="cow-50")
    (tmp_path / "album/cut.jpg").write_bytes(b"")
    run(tmp_path, "out.csv")
    return tmp_path


def replace_text(page, text):
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(text)


def test_twenty_captions_are_reviewed_by_keyboard_and_survive_a_kill(page, tmp_path):
    draw(tmp_path, **{f"{number:02}": f"thing-{99 - number}" for number in range(20)})
    run(tmp_path, "out.csv")
    command = [sys.executable, "-X", "importtime", "-m", "hf_prompt_caption", "review", "out.csv", "--port", "0"]
    command += ["--corrections", "fixes.jsonl"]
    before, printed = dict(read("out.csv", tmp_path)), ""
    mine = {f"{number:02}.jpg": f'Mine, "{number}": 日本.' for number in range(19, -1, -1) if number % 4}
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            while "http://" not in printed and (line := server.stderr.readline()):
                printed += line
            assert not re.search(r"\| +(torch|transformers)\n", printed)
            page.goto(re.search(r"20 left, 0 reviewed, 0 not captioned\. Open (\S+)", printed)[1])
            expect(page.locator("textarea")).to_be_focused()
            for name in sorted(before, reverse=True):  # The least sure first, and with no waiting between them.
                if name in mine:
                    replace_text(page, mine[name])
                page.keyboard.press("Enter")
            expect(page.locator("#count")).to_have_text("0 left of 20")
        finally:
            server.kill()
    assert dict(read("out.csv", tmp_path)) == before | mine
    fixes = [(row["file_name"], row["caption"], row["rejected"]) for row in jsonl(tmp_path / "fixes.jsonl")]
    assert fixes == [(f"album/{name}", text, before[name]) for name, text in mine.items()]
    with review(tmp_path, "out.csv") as session:
        assert session.counts() == (0, 20, 0)


def test_typing_is_saved_and_keys_move_undo_and_search(page, home):
    with served(home) as url:
        page.goto(url)
        expect(page.get_by_alt_text("b.jpg")).to_be_visible()
        page.keyboard.type(" Or a wasp.")
        expect(page.locator("#saving")).to_have_text("Saved")
        assert dict(read("out.csv", home))["b.jpg"] == "Of bee-20. Or a wasp."
        page.keyboard.type(" No!\n")
        expect(page.locator("#count")).to_have_text("2 left of 3")
        page.keyboard.press("ControlOrMeta+Z")
        expect(page.locator("textarea")).to_have_value("Of bee-20.")
        expect(page.locator("#captions .sure")).to_have_text("20% sure")
        expect(page.locator("#count")).to_have_text("3 left of 3")
        assert dict(read("out.csv", home))["b.jpg"] == "Of bee-20."

        page.keyboard.press("PageDown")
        expect(page.locator("#name")).to_have_text("c.jpg")
        page.keyboard.press("ControlOrMeta+K")
        page.keyboard.type("ANT\n")
        expect(page.locator("#list .name")).to_have_text(["a.jpg"])
        expect(page.locator("textarea")).to_be_focused()
        page.get_by_role("searchbox").clear()
        page.get_by_label("Failed 1").check()
        expect(page.locator("#hint")).to_contain_text("cut.jpg as an image: it is empty")


def test_two_tabs_lose_nothing(page, home):
    with served(home) as url:
        other = page.context.new_page()
        for tab in (page, other):
            tab.clock.install()
            tab.clock.pause_at(4e9)  # So that neither saves or looks for news by itself.
            tab.goto(url)
            expect(tab.locator("textarea")).to_be_focused()
        replace_text(page, "Second.")
        replace_text(other, "First.")
        other.keyboard.press("Enter")
        expect(other.locator("#count")).to_have_text("2 left of 3")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("b.jpg is not saved")
        page.keyboard.press("PageUp")
        expect(page.locator("#captions .warning")).to_have_text("Saved elsewhere: First.")
        assert (page.locator("textarea").input_value(), dict(read("out.csv", home))["b.jpg"]) == ("Second.", "First.")
        page.keyboard.press("Enter")
        expect(page.locator("#saving")).to_have_text("Saved")
        assert dict(read("out.csv", home))["b.jpg"] == "Second."


def test_a_save_that_fails_says_so_and_keeps_what_was_typed(page, home):
    (home / "album/c.jpg").unlink()
    with served(home) as url:
        page.goto(url)
        expect(page.locator("textarea")).to_be_focused()
        page.route("**/save", lambda route: route.abort())
        replace_text(page, "Mine.")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("b.jpg is not saved. The server does not answer")
        expect(page.locator("#hint")).to_contain_text("There is no file")
        page.unroute("**/save")
        page.get_by_role("button", name="Not saved").click()
        page.keyboard.press("Enter")
        expect(page.locator("#count")).to_have_text("2 left of 3")
        assert dict(read("out.csv", home))["b.jpg"] == "Mine."


def test_on_a_phone_it_fits_and_markup_is_text(page, tmp_path):
    name = f"{MARKUP}{'w' * 80}.svg"
    drawing = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="document.title = 1"/>'
    (tmp_path / name).write_text(drawing)
    rows = [{"file_name": name, "style": f"{MARKUP}{number}", "caption": MARKUP * 4} for number in range(4)]
    (tmp_path / "out.jsonl").write_text("\n".join(map(json.dumps, rows)))
    page.set_viewport_size({"width": 360, "height": 640})
    with served(tmp_path, "out.jsonl") as url:
        page.goto(url)
        expect(page.locator("#picture")).to_be_visible()
        expect(page.locator("#name")).to_have_text(name)
        expect(page.locator("textarea").first).to_have_value(MARKUP * 4)
        expect(page.locator("#list .text")).to_have_text(MARKUP * 4)
        assert (page.locator("b, img[src=x]").count(), page.title()) == (0, "Review captions")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        heights = page.locator("button:visible, input").evaluate_all("(all) => all.map((one) => one.offsetHeight)")
        assert min(heights) >= 44
        expect(page.get_by_role("button", name="Accept")).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name="Accept").click()
        expect(page.locator("#count")).to_have_text("0 left of 1")


def test_only_the_listed_pictures_are_served(home):
    for name in ("private.png", "album/unlisted.png"):
        (home / name).write_bytes(picture("private"))
    for name in ("secret.txt", "secret.svg"):
        (home / name).write_text("The secret.")
    with served(home) as url:
        listed = ["../secret.txt", "../secret.svg", f"{url}/static/cat.jpg"]
        with (home / "out.csv").open("a") as file:
            file.writelines(f"{name},factual,A caption.\n" for name in listed)
        while send(url, "/pictures", LIST)[1]["found"] < 6:
            pass
        status, jpeg, _ = send(url, "/preview", {"name": "a.jpg"})
        assert (status, Image.open(io.BytesIO(jpeg)).size) == (200, (16, 1))
        for name in ("../private.png", str(home / "private.png"), "unlisted.png"):
            assert send(url, "/preview", {"name": name})[0] == 404
            assert send(url, "/save", {"name": name, "seen": [], "texts": [], "accept": True})[0] == 404
        for name in listed:
            status, answer, _ = send(url, "/preview", {"name": name})
            assert (status, "The secret" in answer["error"]) == (400, False)


def test_a_data_sets_picture_is_read_from_its_shard(tmp_path, monkeypatch):
    write_tar(tmp_path / "shard.tar", {"a.png": picture("ant"), "b.png": picture("bee")})
    run(tmp_path, "out.csv", source="shard.tar")
    words = []
    monkeypatch.setattr(Image.Image, "thumbnail", lambda image, size: words.append(word_in(image)))
    with served(tmp_path) as url:
        assert (send(url, "/preview", {"name": "shard.tar#1"})[0], words) == (200, ["bee"])


def test_strangers_and_bad_requests_change_nothing(home):
    save = {"name": "a.jpg", "seen": ["Of ant-90."], "texts": ["Mine."], "accept": True}
    key, before = {"Authorization": "Bearer key"}, (home / "out.csv").read_bytes()
    with served(home, access=Access(token="key")) as url:
        assert send(url, "/save", save)[0] == 401
        for stranger in ({"Origin": "https://stranger.invalid"}, {"Host": "stranger.invalid"}):
            assert send(url, "/save", save, key | stranger)[0] == 403
        bad_texts = ([], [1], "Mine.", ["\ud800"], ["\0"], ["w" * 20_001])
        for body in (b"{", b"[" * 10**5, [], save | {"accept": None}, *(save | {"texts": one} for one in bad_texts)):
            assert send(url, "/save", body, key)[0] == 400
    assert (home / "out.csv").read_bytes() == before
