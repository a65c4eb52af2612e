import html
import os
import sys
from pathlib import Path

import pytest
import tiny
from outside import run_outside
from result_files import everything, picture, stop_at, table
from reviewing import review
from servers import running, send

from hf_prompt_caption.cli.main import main
from hf_prompt_caption.web.review import review_app

INDEX = "<h1>Pets</h1>\n<img src=img/a.png>\n<figure><img src=/img/b.png alt=image><figcaption>Bo</figcaption></figure>"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><rect width="1" height="1" fill="red"/></svg>'


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path / "home"))
    site = Path("site")
    (site / "img").mkdir(parents=True)
    for name in "abc":
        (site / f"img/{name}.png").write_bytes(picture(name))
    (site / "index.html").write_text(INDEX)
    (site / "notes.md").write_text("![](img/c.png) ![](img/a.png)\n")
    return site


@pytest.fixture
def seen(before_batch):
    """What the fake model was given."""
    given = []
    before_batch.append(given.extend)
    return given


@pytest.fixture
def alt(site, seen, capsys):
    def command(*arguments, path=site):
        return main(["alt", str(path), *arguments]), *capsys.readouterr()

    return command


def correct(old, new):
    Path("alt.csv").write_text(Path("alt.csv").read_text().replace(old, new))


def test_it_fills_what_check_finds_and_leaves_no_file_in_the_site(alt, site, seen):
    before = everything(site)
    status, out, _ = alt("--check")
    assert (status, out.splitlines()[:2]) == (1, ["site/index.html:2: img/a.png", "site/index.html:3: /img/b.png"])
    status, out, err = alt("--dry-run")
    assert (status, everything(site)) == (0, before)
    assert "site/notes.md:1: img/c.png\n+ Of c (alt).\n" in out and "4 would be filled, 0 left" in err
    assert alt()[:2] == (0, out)
    after = everything(site)
    index = INDEX.replace("a.png", 'a.png alt="Of a (alt)."').replace("=image", '="Of b (alt)."')
    assert after == before | {"index.html": index.encode(), "notes.md": after["notes.md"]}
    assert after["notes.md"] == b"![Of c (alt).](img/c.png) ![Of a (alt).](img/a.png)\n"
    assert (alt("--check")[:2], alt()[:2], everything(site)) == ((0, ""), (0, ""), after)
    assert [one.get("facts") for one in seen] == [{"context": "Pets"}, {"context": "Bo. Pets"}, None]


def test_corrections_are_written_with_no_model_and_no_flags(alt, site, seen):
    assert alt("--dry-run", "--output", "alt.csv", "--max-chars", "125")[0] == 0
    assert (seen[0]["max_chars"], seen[0]["confidence"]) == (125, True)
    assert [row["file_name"] for row in table(Path("alt.csv"))] == ["img/a.png", "img/b.png", "img/c.png"]
    correct("Of a (alt).", "Rex & <Bo>\nasleep")
    correct("Of b (alt).", "")
    assert (alt("--output", "alt.csv")[0], len(seen)) == (0, 3)
    index = INDEX.replace("a.png", 'a.png alt="Rex &amp; &lt;Bo&gt; asleep"').replace("=image", '=""')
    assert (site / "index.html").read_text() == index


def test_a_late_correction_replaces_the_models_text_but_not_a_persons(alt, site):
    alt("--output", "alt.csv")
    (site / "notes.md").write_text("![Of c (alt).](img/c.png) ![Mine](img/a.png) ![Of a (alt).](img/b.png)")
    correct("Of a (alt).", "Rex")
    correct("Of c (alt).", "A cat")
    assert "2 filled" in alt("--output", "alt.csv")[2] and "0 filled" in alt("--output", "alt.csv")[2]
    assert (site / "notes.md").read_text() == "![A cat](img/c.png) ![Mine](img/a.png) ![Of a (alt).](img/b.png)"
    assert '<img src=img/a.png alt="Rex">' in (site / "index.html").read_text()


def test_check_and_corrections_import_no_torch(alt, site, tmp_path):
    alt("--dry-run", "--output", "alt.csv")
    program = """
sys.argv[0] = "prompt-caption"
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.web.review import review_app
statuses = [main(["alt", "site", *flags]) for flags in (["--check"], ["--output", "alt.csv"], ["--check"])]
print(json.dumps([statuses, sorted(sys.modules.keys() & {"torch", "transformers"})]))
"""
    assert run_outside(program, home=tmp_path / "home", with_package=True) == [[1, 0, 0], []]


def test_a_file_that_was_made_with_other_settings_is_not_written(alt, site):
    alt("--dry-run", "--output", "alt.csv")
    status, _, err = alt("--output", "alt.csv", "--max-words", "3")
    assert (status, (site / "index.html").read_text()) == (2, INDEX) and "other settings" in err
    assert alt("--output", "alt.csv", "--max-words", "3", "--overwrite")[0] == 0


def test_an_interrupted_run_resumes(alt, site, seen, before_batch):
    before_batch.insert(0, stop_at("c"))
    assert (alt("--batch-size", "1")[0], (site / "index.html").read_text()) == (130, INDEX)
    del before_batch[0]
    assert (alt()[0], len(seen), alt("--check")[0]) == (0, 3, 0)


def test_what_a_person_saves_during_the_run_is_kept(alt, site, before_batch):
    before_batch.append(lambda _: (site / "notes.md").write_text("New\n\n![Mine](img/c.png) ![](img/a.png)"))
    assert alt()[0] == 0
    assert (site / "notes.md").read_text() == "New\n\n![Mine](img/c.png) ![Of a (alt).](img/a.png)"


def test_a_replaced_picture_does_not_get_its_old_caption(alt, site):
    alt("--dry-run", "--output", "alt.csv")
    correct("Of c (alt).", "A cat")
    for name in "ac":
        (site / f"img/{name}.png").write_bytes(picture(f"new-{name}"))
    status, _, err = alt("--output", "alt.csv")
    assert (site / "notes.md").read_text() == "![](img/c.png) ![Of new-a (alt).](img/a.png)\n"
    assert status == 1 and "whose picture has changed" in err


@pytest.mark.parametrize(("text", "told"), [("", "Markdown cannot say"), ("image", "only a placeholder")])
def test_a_caption_that_would_not_pass_check_is_named(alt, site, text, told):
    alt("--dry-run", "--output", "alt.csv")
    correct("Of c (alt).", text)
    status, _, err = alt("--output", "alt.csv")
    assert status == 1 and told in err and (site / "notes.md").read_text().startswith("![](img/c.png) ![Of a")


def test_what_cannot_be_filled_is_named_and_passes_check(alt, site, seen, tmp_path):
    (tmp_path / "away").mkdir()
    (tmp_path / "away/x.png").write_bytes(picture("x"))
    (tmp_path / "away/x.md").write_text("![](/img/a.png)")
    (site / "linked").symlink_to(tmp_path / "away")
    (site / "x.md").symlink_to(tmp_path / "away/x.md")
    (site / "node_modules").mkdir()
    sources = "https://example.invalid/a ../away/x.png %2e%2e/away/x.png linked/x.png no%00.png bad.png data:,a {{a}}"
    files = {
        "index.html": "\n".join(f"<img src={one}>" for one in sources.split()) + "\n<img><input type=image src=a>",
        "based.html": "<base href=https://example.invalid/><img src=img/a.png><img src=/img/a.png>",
        "notes.md": "Café ![](img/a.png)",
        "node_modules/a.md": "![](/img/a.png)",
        **dict.fromkeys(["bad.png", "a.rst", "a.vue"], "text"),
    }
    for name, text in files.items():
        (site / name).write_text(text, encoding="cp1252")
    before = everything(tmp_path)
    for flags in (["--check"], []):
        status, out, err = alt(*flags)
        assert (status, out, seen, everything(tmp_path)) == (0, "", [], before)
        for told in (
            "remote pictures (3): site/based.html:1",
            "outside the site (5): site/linked; site/index.html:2 ../away/x.png",
            "not found (1): site/index.html:5",
            "pictures that cannot be read (1): site/index.html:6",
            "data is in the page (1)",
            "a template names or labels (1)",
            "no address (1)",
            "image maps, whose text should say what they do (1)",
            "other formats (1): site/a.rst",
            "templates (1): site/a.vue",
            "pages that cannot be read (1): site/notes.md (it is not UTF-8",
            "17 left",
        ):
            assert told in err


@pytest.mark.parametrize(
    "markup",
    [
        "<base href=/img/><img src=a.png>",
        "<img src='.\\img\\a.png#top'>",
        "<img src=img/c.png data-src=img/a.png>",
        "<img src=/caf%C3%A9.png>",
    ],
)
def test_an_address_is_read_as_a_browser_reads_it(alt, site, markup):
    (site / "static").mkdir()
    (site / "static/cafe\u0301.png").write_bytes(picture("a"))
    (site / "index.html").write_text(markup)
    status, out, _ = alt(path=site / "index.html")
    assert (status, out.splitlines()[1:]) == (0, ["+ Of a (alt)."])


def test_svg_is_captioned_once(alt, site, seen):
    (site / "img/logo.svg").write_text(SVG)
    (site / "notes.md").write_text("![](img/logo.svg)")
    alt("--dry-run", "--output", "alt.jsonl", path=site / "notes.md")
    (site / "img/logo.svg").rename(site / "logo.svg")
    (site / "notes.md").write_text("![](logo.svg)")
    assert "1 already done" in alt("--dry-run", "--output", "alt.jsonl", path=site / "notes.md")[2]
    assert [one["image"].getpixel((9, 9)) for one in seen] == [(255, 0, 0)]


def test_a_page_gets_only_its_own_language(alt, site, seen, chat_server):
    (site / "index.html").write_text("<html lang=de-AT><img src=img/a.png><p lang=en><img src=img/b.png>")
    (site / "notes.md").unlink()
    status, out, err = alt("--dry-run")
    assert (status, out.count("+"), len(seen)) == (1, 1, 1) and "another language" in err
    alt("--dry-run", "--output", "alt.csv", "--writer", chat_server.url, "--language", "de")
    assert [one["language"] for one in seen[1:]] == ["de"]
    correct("Of a (alt).", "Ein Hund")
    alt("--output", "alt.csv", "--language", "de", "--writer", chat_server.url)
    assert 'a.png alt="Ein Hund"><p lang=en><img src=img/b.png>' in (site / "index.html").read_text()


def test_a_page_that_cannot_be_written_costs_only_itself(alt, site, monkeypatch):
    access = os.access  # The tests may run as root, who can write anything.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "index.html" and access(path, mode))
    status, _, err = alt()
    assert (status, (site / "index.html").read_text()) == (1, INDEX)
    assert "site/index.html (it is read-only)" in err and "2 filled" in err


def test_a_tiny_model_writes_through_the_real_pipeline(site, pristine_checkpoint):
    for seed, name in enumerate("abc"):
        tiny.photo(seed).save(site / f"img/{name}.png")
    model = ["--model", str(pristine_checkpoint), "--style", "factual", "--device", "cpu", "--dtype", "float32"]
    assert main(["alt", "site", "--output", "alt.csv", *model]) == 0
    assert all(row["confidence"] for row in table(Path("alt.csv")))
    assert main(["alt", "site", "--check"]) == 0


@pytest.mark.parametrize(
    ("path", "flags", "told"),
    [
        ("nowhere", [], "No such folder: nowhere"),
        ("site/img", ["--check"], "no HTML or Markdown page"),
        ("site/img/a.png", [], "neither a folder nor"),
        ("site", ["--check", "--output", "a.csv"], "takes no --output"),
        ("site", ["--output", "a.txt"], "A result file's name ends in"),
        ("site", ["--output", "site/index.html", "--overwrite"], "is a page of the site"),
    ],
)
def test_wrong_usage(alt, site, path, flags, told):
    before = everything(site)
    status, _, err = alt(*flags, path=path)
    assert (status, everything(site)) == (2, before) and told in err


def test_a_missing_extra_is_named_with_its_command(alt, monkeypatch):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    status, _, err = alt("--check")
    assert status == 2 and "pip install '.[site]'" in err


def test_captions_go_through_the_review_page_and_so_does_each_later_correction(alt, site, seen):
    (site / "img/logo.svg").write_text(SVG)
    (site / "logo.html").write_text("<img src=img/logo.svg>")
    assert alt("--dry-run", "--output", "alt.csv")[0] == 0
    for logo in ("A red <square>", "Our logo", "Acme"):
        with review(site.resolve().parent, "alt.csv") as session, running(review_app(session, "alt.csv")) as url:
            listed = send(url, "/pictures", {"view": "all", "search": "", "limit": 9, "held": []})[1]["pictures"]
            texts = {one["name"]: [one["captions"][0]["text"]] for one in listed}
            previews = {name: send(url, "/preview", {"name": name}) for name in texts}
            assert [status for status, _, _ in previews.values()] == [200] * 4
            assert previews["img/logo.svg"][1] == SVG.encode()
            for name, text in {"img/logo.svg": logo, "img/b.png": "", "img/c.png": "Of c (alt)."}.items():
                assert send(url, "/save", {"name": name, "seen": texts[name], "texts": [text], "accept": True})[1][
                    "undo"
                ]
        os.utime(site / "img/logo.svg")  # As a checkout does.
        assert (alt("--output", "alt.csv")[0], len(seen)) == (0, 4)
        assert (site / "logo.html").read_text() == f'<img src=img/logo.svg alt="{html.escape(logo)}">'
    assert (site / "index.html").read_text() == INDEX.replace("a.png", 'a.png alt="Of a (alt)."').replace(
        "=image", '=""'
    )
    assert alt("--check")[0] == 0
