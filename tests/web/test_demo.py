"""The demo page, driven in headless Chromium."""

import threading

import pillow_heif
import pytest
from chat_server import CAPTION
from PIL import Image
from playwright.sync_api import expect
from servers import data_url, png, running, send

from hf_prompt_caption.web.app import build
from hf_prompt_caption.web.responses import STATIC
from hf_prompt_caption.web.security import Access

DONE = "#captions .card:not([aria-busy]) .caption"
PDF = {"name": "<b>report.pdf", "mimeType": "", "buffer": b"%PDF-1.4"}
CONTROLS = "button, input, select, textarea, summary"
CONTRASTS = """() => [...document.querySelectorAll("h1, h3, p, small, label, button, li")].map((element) => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((value) => value / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
    .reduce((sum, v, place) => sum + v * [0.2126, 0.7152, 0.0722][place], 0.05);
  let behind = element;
  while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
  const ratio = light(getComputedStyle(element).color) / light(getComputedStyle(behind).backgroundColor);
  return Math.max(ratio, 1 / ratio);
})"""


def photo(width):
    return {"name": f"{width}.png", "mimeType": "image/png", "buffer": png(width)}


def every_style(fake, width):
    return [f"{style}, {width} wide" for style in fake.model.styles]


def drop(page, *paths):
    """As the desktop does it, so that a folder arrives as one."""
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 300, "data": data})


@pytest.fixture
def gate(fake):
    """Each style waits until it is let through."""
    fake.gate = threading.Semaphore(0)
    return fake.gate


@pytest.fixture
def texts(tiny_captioner):
    def of_tiny_model(photo, **options):
        results = tiny_captioner(photo, **{"style": tiny_captioner.model.styles} | options)
        return [result["generated_text"].replace("\0", "") for result in results]

    return of_tiny_model


def test_a_photo_is_captioned_and_an_edited_entity_reaches_the_model(
    tiny_url, page, tiny_captioner, photo_files, texts
):
    page.goto(tiny_url)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a photo").click()
    chooser.value.set_files(photo_files[0])
    expect(page.locator("#captions h3")).to_have_text(tiny_captioner.model.styles)
    expect(page.locator(DONE)).to_have_text(texts(photo_files[0]))
    expect(page.locator("#name")).to_have_text("photo 0.png")
    (found,) = tiny_captioner(photo_files[0], confidence=True)
    expect(page.locator("#entities")).to_have_value(", ".join(found["entities"]))
    expect(page.locator("#scores")).to_contain_text(f"{found['entity_scores'][0]:.0%}")
    expect(page.locator("#captions .sure").first).to_have_text(f"{found['confidence']:.0%} sure")

    page.fill("#entities", "<b>canoe</b>")
    page.get_by_role("button", name="Caption again").click()
    steered = texts(photo_files[0], entities=["<b>canoe</b>"])
    assert steered != texts(photo_files[0])
    expect(page.locator(DONE)).to_have_text(steered)
    expect(page.locator("#captions .warning").first).to_have_text("Lacks: <b>canoe</b>")


def test_styles_are_chosen_and_mixed_and_problems_are_told(tiny_url, page, texts):
    page.goto(tiny_url)
    page.click("#again")
    expect(page.get_by_role("alert")).to_have_text("Choose a photo first.")
    for name in ("factual", "manual"):
        page.get_by_label(name, exact=True).uncheck()
    page.select_option("#length", "short")
    page.fill("#strength", "0.5")
    page.fill("#instruction", "Go.")
    page.fill("#entities", "kayak")
    page.get_by_alt_text("Sample: a cat").click()
    cat, shared = STATIC / "cat.jpg", {"style_strength": 0.5, "entities": ["kayak"]}
    expected = [*texts(cat, style=None, instruction="Go.", **shared), *texts(cat, style="negative+short", **shared)]
    expect(page.locator(DONE)).to_have_text(expected)
    expect(page.locator("#scores li")).to_have_count(0)

    page.route("**/caption-by-style", lambda route: route.abort("connectionrefused"), times=1)
    page.click("#again")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.click("#again")
    expect(page.locator(DONE)).to_have_text(expected)

    page.fill("#entities", ",".join(f"thing {number}" for number in range(33)))
    page.click("#again")
    expect(page.get_by_role("alert")).to_have_text("There are 33 entities. Keep at most 32.")


def test_styles_appear_one_by_one_and_only_the_present_photos(url, page, gate, fake):
    page.goto(url)
    page.set_input_files("#file", photo(20))
    gate.release()
    expect(page.locator(DONE)).to_have_text(every_style(fake, 20)[:1])
    expect(page.locator("#status")).to_have_text("Captioning: 1 of 12")
    page.set_input_files("#file", photo(30))
    expect(page.locator("#status")).to_have_text("Captioning: 0 of 12")
    page.fill("#entities", "typed meanwhile")
    gate.release(13)
    expect(page.locator(DONE)).to_have_text(every_style(fake, 30))
    expect(page.locator("#entities")).to_have_value("typed meanwhile")

    page.click("#again")
    page.click("#clear")
    gate.release(12)
    page.wait_for_timeout(500)
    assert (page.locator("#captions .card").count(), page.locator("#preview").is_visible()) == (0, False)
    assert len(fake.batches) <= 2 + 12 + 1  # A run that was left stops after the style that it had begun.


def test_any_file_gives_captions_and_a_preview_or_the_cause(url, page, fake, tmp_path):
    pillow_heif.register_heif_opener()
    page.goto(url)
    for width, name in ((64, "a.heic"), (70, "b.tiff")):
        Image.effect_noise((width, 64), 60).convert("RGB").save(tmp_path / name)
        page.set_input_files("#file", tmp_path / name)
        expect(page.locator(DONE)).to_have_text(every_style(fake, width))
        expect(page.locator("#preview")).to_have_js_property("naturalWidth", width)
    for name, content, cause in [("c.jpg", b"Notes.", "a text file"), ("d.png", b"", "empty")]:
        page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": content})
        expect(page.get_by_role("alert")).to_contain_text(f"{name} as an image: it is {cause}")
        expect(page.locator(DONE)).to_have_text(every_style(fake, 70))
    Image.new("L", (16320, 12240), 90).save(tmp_path / "phone.jpg")
    page.set_input_files("#file", tmp_path / "phone.jpg")
    expect(page.locator(DONE)).to_have_text(every_style(fake, 16320 // 8))


def test_a_wrong_drop_is_named_and_the_run_goes_on(url, page, gate, fake, photo_files, tmp_path):
    (tmp_path / "holiday").mkdir()
    page.goto(url)
    page.set_input_files("#file", photo(20))
    expect(page.locator("#status")).to_have_text("Captioning: 0 of 12")
    page.set_input_files("#file", PDF)
    expect(page.get_by_role("alert")).to_contain_text("<b>report.pdf as an image: it is a PDF document")
    drop(page, tmp_path / "holiday")
    expect(page.get_by_role("alert")).to_contain_text("holiday is a folder")
    drop(page, *photo_files[:2])
    gate.release(12)
    expect(page.locator(DONE)).to_have_text(every_style(fake, 20))
    expect(page.get_by_role("alert")).to_contain_text("one photo at a time, and these are 2: photo 0.png, photo 1.png")
    drop(page, photo_files[0])
    expect(page.locator("#name")).to_have_text("photo 0.png")


def test_the_button_waits_for_a_photo_that_is_loading(url, page, fake):
    page.goto(url)
    page.set_input_files("#file", photo(20))
    expect(page.locator(DONE)).to_have_text(every_style(fake, 20))
    held = []
    page.route("**/preview?*", lambda route: held.append(route))
    with page.expect_request("**/preview?*"):
        page.set_input_files("#file", photo(30))
    page.click("#again")
    expect(page.locator("#status")).to_have_text("Reading 30.png")
    held[0].continue_()
    expect(page.locator(DONE)).to_have_text(every_style(fake, 30))
    assert len(fake.batches) == 24


def test_facts_and_a_draft_are_sent_and_nothing_of_a_photo_reaches_the_next(url, page, fake):
    def caption(width):
        page.set_input_files("#file", photo(width))
        expect(page.locator(DONE)).to_have_text(every_style(fake, width))
        return {options["style"][0]: options for (options,), _ in fake.batches[-12:]}

    page.goto(url)
    page.click("#known summary")
    for field, text in {"#place": "Lisbon", "#draft": "A bear.", "#entities": "bear"}.items():
        page.fill(field, text)
    asked = caption(20)
    assert [asked["negative"][key] for key in ("facts", "draft", "entities")] == [
        {"place": "Lisbon"},
        "A bear.",
        ["bear"],
    ]
    assert "draft" not in asked["factual"]
    assert not caption(30)["negative"].keys() & {"facts", "draft", "entities"}

    page.fill("#place", "Lisbon")
    expect(page.locator("#entities")).to_have_value("thing 30")
    page.goto(f"{url}/health")
    page.go_back()
    assert not caption(40)["negative"].keys() & {"facts", "draft", "entities"}


def test_a_card_shows_what_its_result_has_and_one_styles_fault_is_its_own(url, page, fake):
    fake.changes["short"] = ValueError("<i>No</i> room.")
    fake.changes["medium"] = RuntimeError("/home/someone/secret")
    fake.changes["long"] = {"generated_text": "", "problem": "the writer refused"}
    fake.changes["text"] = {"confidence": None, "writing": ["<b>OPEN</b>", "Café"]}
    page.goto(url)
    page.set_input_files("#file", photo(20))
    expect(page.locator("#status")).to_have_text("9 of 12 styles captioned")
    failures = ["<i>No</i> room.", "The server failed. Its log has the cause.", "No caption: the writer refused"]
    expect(page.locator(".failed .warning")).to_have_text(failures)
    card = page.locator("#captions .card", has_text="text, 20 wide")
    expect(card.locator("small:visible")).to_have_text(["Read in the picture: <b>OPEN</b> / Café"])
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert min(page.evaluate(CONTRASTS)) >= 4.5


def test_a_small_laptop_keeps_progress_results_and_errors_in_view(url, page, gate):
    page.set_viewport_size({"width": 1366, "height": 657})
    page.goto(url)
    page.set_input_files("#file", photo(20))
    gate.release(12)
    expect(page.locator(DONE)).to_have_count(12)
    page.locator(".paragraph").scroll_into_view_if_needed()
    page.set_input_files("#file", PDF)
    expect(page.get_by_role("alert")).to_contain_text("PDF")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    page.click("#known summary")
    page.fill("#context", "At the lake.")
    page.click("#again")
    gate.release()
    for part in (DONE, "#status", "#again"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)


def test_a_phone_has_a_steady_page_and_captions_that_the_keyboard_can_copy(url, page, gate, photos, tmp_path):
    photos[0].resize((600, 1400)).save(tmp_path / "tall.png")
    page.set_viewport_size({"width": 390, "height": 720})
    page.goto(url)
    place = page.locator("#again").bounding_box()
    page.set_input_files("#file", tmp_path / "tall.png")
    gate.release()
    for part in (DONE, "#status", "#preview"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    gate.release(11)
    expect(page.locator(DONE)).to_have_count(12)
    assert page.locator("#again").bounding_box() == place

    page.focus("#again")
    for index in range(2):
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#captions button").nth(index)).to_have_text("Copied")
        expect(page.get_by_text("Copied")).to_have_count(1)
        assert page.evaluate("navigator.clipboard.readText()") == page.locator(DONE).nth(index).text_content()

    page.click("#options > summary")
    page.click("#known summary")
    heights = page.locator(f":is({CONTROLS}):visible").evaluate_all("all => all.map((one) => one.offsetHeight)")
    assert len(heights) > 30 and min(heights) >= 44
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_link_with_the_token_opens_the_page(page, fake):
    with running(build(fake, with_demo=True), Access(token="right")) as url:
        page.goto(f"{url}/?token=right")
        page.get_by_alt_text("Sample: a cat").click()
        expect(page.locator(DONE)).to_have_count(12)
        assert page.url == f"{url}/"


def test_a_contact_sheet_fits_a_phone_and_lists_what_failed(page, caption, photo_files, tmp_path):
    (tmp_path / "<b>.jpg").touch()
    caption(tmp_path, "--output", tmp_path / "sheet.html")
    page.set_viewport_size({"width": 320, "height": 600})
    page.goto((tmp_path / "sheet.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    expect(page.locator("#failed li")).to_contain_text("<b>.jpg as an image: it is empty")


def test_a_writer_captions_in_the_demo_and_no_caller_can_choose_another(with_writer, chat_server, page):
    with running(build(with_writer(), with_demo=True)) as url:
        page.goto(url)
        page.get_by_alt_text("Sample: a cat").click()
        expect(page.locator(DONE).first).to_have_text(CAPTION)
        expect(page.locator("#captions .failed")).to_have_count(3)  # `medium`, `long` and `detailed` need more words.
        expect(page.locator("#status")).to_have_text("9 of 12 styles captioned")
        expect(page.locator("#strength")).to_be_hidden()
        status, answer, _ = send(url, "/caption", {"inputs": data_url(png()), "parameters": {"writer": url}})
        assert (status, "cannot have writer" in answer["error"]) == (400, True)
