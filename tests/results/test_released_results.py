"""Results that released versions wrote open with every caption and edit."""

import re
import shutil
from pathlib import Path

import pytest

from hf_prompt_caption import bundled
from hf_prompt_caption.batch.record import EARLIER_MODELS
from hf_prompt_caption.batch.settings import describe_settings
from hf_prompt_caption.cli.main import main

RELEASED = Path(__file__).parents[1] / "released"
FROZEN = {"backbone_path": RELEASED / "backbone", "dual_encoder_path": RELEASED / "dual_encoder"}
PHOTOS = sorted((RELEASED / "photos").iterdir())
CHECKPOINTS = ["config-1-style-1", "config-1-style-2", *(f"config-2-style-{version}" for version in range(3, 7))]


@pytest.mark.parametrize("kind", ["csv", "tsv", "json", "jsonl", "html"])
def test_a_result_file_is_finished_as_it_would_have_been(kind, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "released"))
    flags = f"--model {CHECKPOINTS[2]} --backbone-path backbone --dual-encoder-path dual_encoder --device cpu".split()
    begun, finished = (Path("results", folder, f"captions.{kind}") for folder in ("begun", "finished"))
    assert main(["caption", "photos", *flags, "--style", "factual", "--style", "negative", "--output", str(begun)]) == 0
    assert "1 captioned, 2 already done" in capsys.readouterr().err
    # Scores and thumbnails may differ in their last digits between processors.
    rounded = [re.sub(r"base64,[^\"]*|(?<=\d\.\d\d)\d+", "", path.read_text("utf-8")) for path in (begun, finished)]
    assert rounded[0] == rounded[1]


def test_a_run_of_the_default_of_d5f2272_is_known_by_its_record():
    assert (
        "497b1a02a4aaf50b"
        in describe_settings(Path(bundled()), {"style": ["factual", "short", "negative"]})[EARLIER_MODELS]
    )
