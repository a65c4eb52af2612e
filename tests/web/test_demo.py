"""The demo page, driven in headless Chromium."""

import threading
from pathlib import Path

import pillow_heif
import pytest
from PIL import Image
from playwright.sync_api import expect
from servers import running

from hf_prompt_caption.web import demo
from hf_prompt_caption.web.app import build


@pytest.fixture
def url(captioner):
    with running(build(captioner, with_demo=True)) as address:
        yield f"{address}/"


def test_a_photo_is_captioned_and_an_edited_entity_reaches_the_model(url, page, captioner, photo_files):
    def captions(**options):
        return [
            result["generated_text"].replace("\0", "")
            for result in captioner(photo_files[0], style=captioner.model.styles, **options)
        ]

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


CONTRASTS = """() => [...document.querySelectorAll("h1, h3, p, small, label, button, li")].map((element) => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((value) => value / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
    .reduce((sum, v, place) => sum + v * [0.2126, 0.7152, 0.0722][place], 0.05);
  let behind = element;
  while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
  const ratio = light(getComputedStyle(element).color) / light(getComputedStyle(behind).backgroundColor);
  return Math.max(ratio, 1 / ratio);
})"""


@pytest.fixture
def gate(url, captioner):
    """Each style waits until it is let through."""
    passes, real = threading.Semaphore(0), captioner.forward

    def held(*arguments, **keywords):
        assert passes.acquire(timeout=60)
        return real(*arguments, **keywords)

    captioner.forward = held
    yield passes
    passes.release(100)


@pytest.fixture
def texts(tiny_captioner):
    captioner = tiny_captioner

    def every_style(photo, **options):
        results = captioner(photo, **{"style": captioner.model.styles} | options)
        return [result["generated_text"].replace("\0", "") for result in results]

    return every_style


def test_styles_appear_one_by_one_and_only_the_present_photos(url, page, gate, photo_files, texts):
    page.goto(url)
    page.set_input_files("#file", photo_files[0])
    gate.release()
    expect(page.locator("#captions p")).to_have_text(texts(photo_files[0])[:1])
    expect(page.locator("#status")).to_have_text("Captioning: 1 of 3")
    page.set_input_files("#file", photo_files[1])
    expect(page.locator("#status")).to_have_text("Captioning: 0 of 3")
    page.fill("#entities input", "typed meanwhile")
    gate.release(4)
    assert texts(photo_files[1]) != texts(photo_files[0])
    expect(page.locator("#captions p")).to_have_text(texts(photo_files[1]))
    expect(page.locator("#entities input")).to_have_value("typed meanwhile")

    page.click("#again")
    page.click("#clear")
    gate.release(3)
    page.wait_for_timeout(500)
    assert (page.locator("#captions p").count(), page.locator("#preview").is_visible()) == (0, False)


def test_any_file_gives_captions_and_a_preview_or_the_cause(url, page, photos, texts, tmp_path):
    pillow_heif.register_heif_opener()
    page.goto(url)
    for photo, name in zip(photos, ("a.heic", "b.tiff"), strict=False):
        photo.save(tmp_path / name)
        page.set_input_files("#file", tmp_path / name)
        expect(page.locator("#captions p")).to_have_text(texts(tmp_path / name))
        expect(page.locator("#preview")).to_have_js_property("naturalWidth", photo.width)
    for name, content, cause in [
        ("c.jpg", b"Notes.", "a text file"),
        ("d.png", b"", "is empty"),
        ("e.pdf", b"%PDF-1.4", "a PDF document"),
    ]:
        page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": content})
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.locator("#captions p")).to_have_text(texts(tmp_path / "b.tiff"))
    Image.new("L", (16320, 12240), 90).save(tmp_path / "phone.jpg")
    page.set_input_files("#file", tmp_path / "phone.jpg")
    expect(page.locator("#captions p")).to_have_text(texts(tmp_path / "phone.jpg"))


def test_a_phone_shows_progress_and_a_caption_that_the_keyboard_can_copy(url, page, gate, photos, tmp_path):
    photos[0].resize((600, 1400)).save(tmp_path / "tall.png")
    page.set_viewport_size({"width": 390, "height": 720})
    page.goto(url)
    page.set_input_files("#file", tmp_path / "tall.png")
    gate.release()
    for part in ("#captions p", "#status", "#preview"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    page.focus("#clear")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#captions button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#captions p").text_content()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert min(page.evaluate(CONTRASTS)) >= 4.5


def test_styles_are_chosen_and_mixed_and_problems_are_told(url, page, texts):
    page.goto(url)
    page.click("#again")
    expect(page.get_by_role("alert")).to_have_text("Choose a photo first.")
    for name in ("factual", "manual"):
        page.get_by_label(name, exact=True).uncheck()
    page.select_option("#length", "short")
    page.fill("#strength", "0.5")
    page.fill("#instruction", "Go.")
    page.fill("#entities input", "kayak")
    page.get_by_alt_text("Sample: a cat").click()
    cat, shared = (
        Path(demo.__file__).with_name("static") / "cat.jpg",
        {"style_strength": 0.5, "entities": ["kayak"]},
    )
    expected = [*texts(cat, style=None, instruction="Go.", **shared), *texts(cat, style="negative+short", **shared)]
    expect(page.locator("#captions p")).to_have_text(expected)
    expect(page.locator("#scores li")).to_have_count(0)

    page.route("**/caption-by-style", lambda route: route.abort("connectionrefused"), times=1)
    page.click("#again")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.click("#again")
    expect(page.locator("#captions p")).to_have_text(expected)


def test_a_contact_sheet_fits_a_phone_and_lists_what_failed(page, caption, photo_files, tmp_path):
    (tmp_path / "<b>.jpg").touch()
    caption(tmp_path, "--output", tmp_path / "sheet.html")
    page.set_viewport_size({"width": 320, "height": 600})
    page.goto((tmp_path / "sheet.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    expect(page.locator("#failed li")).to_contain_text("<b>.jpg as an image: it is empty")
