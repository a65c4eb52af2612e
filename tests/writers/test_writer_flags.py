"""The commands with `--writer`."""

import json

import pytest
from chat_server import CAPTION

from hf_prompt_caption import PromptCaptionModel, evaluate_captions
from hf_prompt_caption.cli.main import main


@pytest.fixture(autouse=True)
def nothing_local(monkeypatch):
    monkeypatch.setattr(PromptCaptionModel, "load_frozen_models", lambda *_: pytest.fail("A local model was loaded."))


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
