"""The commands with `--writer`."""

import json
import threading

import pytest
import tiny
from chat_server import CAPTION, HANG_UP, ChatServer

from hf_prompt_caption import PromptCaptionModel, evaluate_captions
from hf_prompt_caption.cli.main import main


@pytest.fixture(autouse=True)
def nothing_local(monkeypatch):
    monkeypatch.setattr(PromptCaptionModel, "load_frozen_models", lambda *_: pytest.fail("A local model was loaded."))


@pytest.fixture
def run(chat_server, tmp_path, capsys):
    """Captions 16 photos, whose widths tell them apart. Returns the status, what was told, and the rows."""
    (tmp_path / "photos").mkdir()
    for width in range(40, 56):
        tiny.photo(0, (width, 40)).save(tmp_path / "photos" / f"{width}.png")
    output = tmp_path / "captions.jsonl"

    def command(*flags, photos="photos"):
        arguments = [tmp_path / photos, "--output", output, "--writer", chat_server.url, *flags]
        status = main(["caption", *map(str, arguments)])
        rows = [json.loads(line) for line in output.read_text().splitlines()] if output.exists() else []
        return status, capsys.readouterr().err, rows

    return command


def by_width(asked):
    return f"Width {asked.picture.width}."


def test_a_dead_server_stops_the_run_and_the_same_command_finishes_it(run, chat_server, tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPT_CAPTION_API_KEY", "sk-secret")
    styles = ["--style", "short", "--style", "alt"]
    chat_server.say(*[by_width] * 20, HANG_UP)
    status, told, rows = run(*styles)
    assert (status, len(rows)) == (2, 16)
    assert f"Cannot reach the writer at {chat_server.url}" in told

    chat_server.say(by_width)
    status, told, rows = run(*styles, "--writer", f"{chat_server.url}/", "--writer-timeout", 9)
    assert (status, len(chat_server.asked)) == (0, 16)
    expected = [(f"{width}.png", style, f"Width {width}.") for width in range(40, 56) for style in ("short", "alt")]
    assert [(row["file_name"].split("/")[-1], row["style"], row["caption"]) for row in rows] == expected
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"sk-secret" in path.read_bytes()]

    for flags, changed in {
        ("--writer-model", "other"): "writer_model",
        ("--writer", "org/model"): "writer was",
    }.items():
        status, told, _ = run(*styles, *flags)
        assert (status, changed in told) == (2, True)


def test_eight_requests_run_at_once_and_a_refusal_costs_only_its_photo(run, chat_server):
    meeting = threading.Barrier(8)

    def first_answer(asked):
        meeting.wait(10)
        return by_width(asked)

    chat_server.say(*[first_answer] * 8, lambda asked: "I must decline." if asked.picture.width == 50 else CAPTION)
    status, told, rows = run()
    assert (status, len(rows), meeting.broken) == (1, 15, False)
    assert "50.png" in told
    assert "refusal" in told


def test_a_manifest_gives_facts_and_languages_but_never_the_writer(run, chat_server, tmp_path):
    chat_server.say(lambda asked: "Ein Hund in Köln." if "German" in asked.text else "A dog in Lisbon.")
    with ChatServer() as other:
        lines = ["file_name,fact_place,language,writer", f"photos/40.png,Lisbon,,{other.url}", "photos/41.png,Köln,de,"]
        (tmp_path / "list.csv").write_text("\n".join(lines), encoding="utf-8")
        status, _, rows = run(photos="list.csv")
        assert not other.asked + other.listed
    assert (status, [row["caption"] for row in rows]) == (0, ["A dog in Lisbon.", "Ein Hund in Köln."])


def test_what_a_writer_cannot_do_is_refused_before_any_request(run, chat_server):
    status, told, rows = run("--confidence")
    assert (status, "`confidence`" in told, rows, chat_server.listed) == (2, True, [], [])


def test_evaluate_scores_the_writer_and_compares_it_with_a_file(chat_server, photo_files, tmp_path, capsys):
    references = [CAPTION, "Two cats sit in a tree.", "One kayak.", "Some violins."]
    rows = [{"file_name": path.name, "caption": text} for path, text in zip(photo_files, references, strict=True)]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    same = evaluate_captions(
        tmp_path / "rows.json", predictions=[row | {"caption": CAPTION} for row in rows], clip_score=False
    )
    assert main(["evaluate", str(tmp_path / "rows.json"), "--writer", chat_server.url, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)["factual"]
    assert figures["cider"] == same["predictions"]["cider"] > 0
    assert len(chat_server.asked) == 4

    (tmp_path / "old.json").write_text(json.dumps([row | {"style": "factual"} for row in rows]))
    flags = ["--predictions", str(tmp_path / "old.json"), "--writer", chat_server.url]
    assert main(["evaluate", str(tmp_path / "rows.json"), *flags]) == 0
    assert "difference" in capsys.readouterr().out
    with pytest.raises(ValueError, match="writer or predictions"):
        evaluate_captions(tmp_path / "rows.json", predictions=rows, writer=chat_server.url)
