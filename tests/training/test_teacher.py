"""`train --teacher`: a writer's examples are saved, and a local style learns from them."""

import json

import pytest
import tiny
from chat_server import CAPTION, error
from voices import give_editor

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.cli import train as train_command
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.training import teacher

PLAIN = [f"{start} {name} by the sea." for start in ("A", "The", "One", "My") for name in tiny.NAMES]
PIRATE = ["--describe", "pirate=a cheerful pirate"]


def as_pirate(asked):
    return "Arr! " + asked.text.partition("The caption: ")[2].splitlines()[0]


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def train(model, chat_server, tmp_path, monkeypatch, capsys):
    give_editor(model)
    model.save_pretrained(tmp_path / "start")
    (tmp_path / "plain.json").write_text(json.dumps({"captions": PLAIN}))
    monkeypatch.setattr(teacher, "PLAIN_CAPTIONS", tmp_path / "plain.json")
    chat_server.say(as_pirate)

    def command(*flags, teacher=("--teacher", chat_server.url)):
        places = [
            "--model",
            tmp_path / "start",
            "--output",
            tmp_path / "out",
            "--feature-cache-dir",
            tmp_path / "cache",
        ]
        status = main(["train", *map(str, [*places, "--device", "cpu", "--max-steps", 1, *teacher, *flags])])
        return status, capsys.readouterr().err

    return command


def test_the_package_has_a_few_hundred_different_plain_captions():
    assert len(set(teacher.Lesson(teacher.Style()).subjects())) == 300


def test_a_described_voice_is_learned_from_examples_that_can_be_corrected(train, chat_server, tmp_path, monkeypatch):
    status, told = train(*PIRATE)
    (path,) = (tmp_path / "out-examples").glob("pirate-*")
    assert status == 0
    assert str(path) in told
    assert rows_of(path) == [{"draft": text, "caption": f"Arr! {text}"} for text in PLAIN]
    assert all(asked.file is None and "a cheerful pirate" in asked.text for asked in chat_server.asked)
    voice = PromptCaptionModel.from_pretrained(tmp_path / "out", lazy=True).style_bank["pirate"]
    assert (voice.instruction, voice.is_editors_voice) == ("a cheerful pirate", True)
    assert not [one for one in (tmp_path / "out").rglob("*.*") if b"127.0.0.1" in one.read_bytes()]

    path.write_text("".join(path.read_text().replace("Arr!", "Ahoy!").splitlines(keepends=True)[2:]))
    chat_server.say(error(500, "Gone"))
    assert "not empty" in train("--describe", "pirate=a sad pirate")[1]
    taught, trainer = [], train_command.PromptCaptionTrainer
    monkeypatch.setattr(train_command, "PromptCaptionTrainer", lambda *all: taught.extend(all[2]) or trainer(*all))
    assert train(*PIRATE, "--overwrite")[0] == 0
    assert [row.captions for row in taught[0][1].rows] == [(f"Ahoy! {text}",) for text in PLAIN[2:]]
    assert not chat_server.asked


def test_a_teacher_that_dies_is_asked_only_for_the_rest(train, chat_server, tmp_path):
    chat_server.say(*[as_pirate] * 8, error(503, "Gone"))
    status, told = train(*PIRATE)
    assert (status, "503: 'Gone'" in told) == (2, True)
    (unfinished,) = (tmp_path / "out-examples").glob("pirate-*")
    unfinished.write_text(unfinished.read_text() + '{"draft": "A')
    chat_server.say(lambda asked: "I must decline." if PLAIN[-1] in asked.text else as_pirate(asked))
    status, told = train(*PIRATE)
    assert (status, PLAIN[-1] in told) == (0, True)
    assert not any(PLAIN[0] in asked.text for asked in chat_server.asked)
    assert [row["draft"] for row in rows_of(unfinished.with_suffix(".jsonl"))] == PLAIN[:-1]


def test_it_teaches_from_the_users_photos(train, chat_server, tmp_path):
    (tmp_path / "photos" / "sub").mkdir(parents=True)
    for number in range(3):
        tiny.photo(number).save(tmp_path / "photos" / "sub" / f"{number}.png")
    (tmp_path / "photos" / "damaged.png").write_text("no picture")
    chat_server.say(CAPTION)
    status, told = train(*PIRATE, "--describe", "alt", "--images", tmp_path / "photos")
    assert (status, "damaged.png" in told) == (0, True)
    assert len(chat_server.asked) == 6
    assert all(asked.file for asked in chat_server.asked)
    (path,) = (tmp_path / "out-examples").glob("alt-*")
    assert rows_of(path) == [{"file_name": f"sub/{number}.png", "caption": CAPTION} for number in range(3)]
    assert {"pirate", "alt"} <= set(PromptCaptionModel.from_pretrained(tmp_path / "out", lazy=True).styles)


def test_what_cannot_be_taught_is_refused(train, chat_server, tmp_path):
    assert "needs a --teacher" in train(*PIRATE, teacher=())[1]
    for flags, cause in [
        ([], "--describe"),
        (["--describe", "pirate"], "Describe 'pirate'"),
        (["--describe", "alt"], "--images"),
        (["--describe", "../up=a pirate"], "cannot name a style"),
        ([*PIRATE, *PIRATE], "twice"),
        ([*PIRATE, "--images", tmp_path / "missing"], "not a folder"),
        ([*PIRATE, "--images", tmp_path, "--data", "rows.csv"], "teacher's photos"),
    ]:
        status, told = train(*flags)
        assert (status, cause in told) == (2, True), told
    chat_server.models = ["a", "b"]
    assert "Name one with --teacher-model." in train(*PIRATE)[1]
    assert not chat_server.asked
    chat_server.say("I must decline.")
    assert "only 0 of 20 examples" in train(*PIRATE, "--teacher-model", "b")[1]
    assert not (tmp_path / "out").exists()
