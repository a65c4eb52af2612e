"""Training and evaluating on two real processes."""

import json
import sys

import pytest
import tiny
import torch
import two_processes
from launching import launch
from safetensors.torch import load_file

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.cli.main import main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL and gloo")


@pytest.fixture
def seven_photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for seed in range(7):
        tiny.photo(seed).save(folder / f"{seed}.png")
        (folder / f"{seed}.txt").write_text(f"A {tiny.NAMES[seed % 5]} in a room.")
    return folder


def test_two_processes_give_the_weights_and_scores_of_one(pristine_checkpoint, seven_photos, tmp_path, capsys):
    run = launch(two_processes.__file__, "train_and_evaluate", pristine_checkpoint, seven_photos, tmp_path / "two")
    assert run.returncode == 0, run.stderr
    two_processes.train_and_evaluate(pristine_checkpoint, seven_photos, tmp_path / "one")
    one, two = (json.loads((tmp_path / name / "report.json").read_text()) for name in ("one", "two"))
    for tune in two_processes.TUNES:
        assert [(report[tune]["processes"], report[tune]["eval_rows"]) for report in (one, two)] == [(1, 7), (2, 7)]
        assert two[tune]["eval_loss"] == pytest.approx(one[tune]["eval_loss"], rel=1e-4)
        weights = [load_file(tmp_path / name / f"{tune}.safetensors") for name in ("one", "two")]
        torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
    alone, shared = (json.loads(out[out.index("{\n") :])["factual"] for out in (capsys.readouterr().out, run.stdout))
    assert (shared["photos"], shared) == (7, pytest.approx(alone, abs=1e-3))


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(pristine_checkpoint, seven_photos, tmp_path):
    def command(output):
        data = ["--style", f"mine={seven_photos}", "--model", pristine_checkpoint, "--output", tmp_path / output]
        settings = [
            "--epochs",
            3,
            "--global-batch-size",
            2,
            "--save-steps",
            3,
            "--feature-cache-dir",
            tmp_path / "cache",
        ]
        return ["train", *map(str, data + settings), "--device", "cpu"]

    assert launch(two_processes.__file__, "train_until_killed", *command("broken")).returncode != 0
    assert not (tmp_path / "broken/config.json").exists()
    resumed = launch("-m", "hf_prompt_caption", *command("broken"))
    assert resumed.returncode == 0, resumed.stderr
    assert "2 processes" in resumed.stderr and "checkpoint-6" in resumed.stderr
    assert main(command("unbroken")) == 0
    prompts = [
        PromptCaptionModel.from_pretrained(tmp_path / run).style_bank.prompt("mine") for run in ("broken", "unbroken")
    ]
    torch.testing.assert_close(*prompts, atol=1e-4, rtol=0)
