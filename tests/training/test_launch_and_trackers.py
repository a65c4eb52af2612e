"""What Accelerate's config may ask for, and where a run's logs go."""

from pathlib import Path

import pytest
import tiny
import torch
from transformers import TrainerCallback
from transformers.integrations import integration_utils

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainingArguments
from hf_prompt_caption.cli.main import main


@pytest.fixture
def train(pristine_checkpoint, tmp_path, capsys):
    (tmp_path / "lines.txt").write_text("\n".join(tiny.SENTENCES))

    def command(*flags):
        data = ["--model", pristine_checkpoint, "--style", f"pirate={tmp_path / 'lines.txt'}", "--max-steps", 1]
        places = ["--output", tmp_path / "out", "--feature-cache-dir", tmp_path / "cache", "--device", "cpu"]
        return main(["train", *map(str, [*data, *places, *flags])]), capsys.readouterr().err

    return command


@pytest.mark.parametrize("kind", ["FSDP", "DEEPSPEED", "MEGATRON_LM", "PARALLELISM_CONFIG"])
def test_a_config_that_splits_the_weights_is_refused(kind, train, tmp_path, monkeypatch):
    monkeypatch.setenv(f"ACCELERATE_USE_{kind}", "false")
    PromptCaptionTrainingArguments(tmp_path, use_cpu=True)
    monkeypatch.setenv(f"ACCELERATE_USE_{kind}", "true")
    with pytest.raises(ValueError, match=f"ACCELERATE_USE_{kind}.*not supported"):
        PromptCaptionTrainingArguments(tmp_path, use_cpu=True)
    status, shown = train()
    assert status == 2 and "MULTI_GPU" in shown
    assert not (tmp_path / "out").exists()


def test_captioning_is_refused_where_fsdp_would_leave_its_weights_empty(pristine_checkpoint, monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    monkeypatch.setenv("FSDP_CPU_RAM_EFFICIENT_LOADING", "true")
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    with pytest.raises(ValueError, match="configured for FSDP"):
        assert PromptCaptionModel.from_pretrained(pristine_checkpoint).backbone


def test_a_tracker_gets_the_logs_only_when_named_and_its_files_outlast_the_run(train, tmp_path, monkeypatch):
    logged = []

    class Board(TrainerCallback):
        def on_log(self, args, state, control, logs, **kwargs):
            logged.extend(logs)
            (folder := Path(args.output_dir, "runs", "today")).mkdir(parents=True, exist_ok=True)
            (folder / "events").write_text("logged")

    monkeypatch.setattr(integration_utils, "is_tensorboard_available", lambda: True)
    monkeypatch.setitem(integration_utils.INTEGRATION_TO_CALLBACK, "tensorboard", Board)
    assert (train()[0], logged) == (0, [])
    assert train("--report-to", "TensorBoard", "--overwrite")[0] == 0
    assert "train_loss" in logged
    assert (tmp_path / "out/runs/today/events").read_text() == "logged"


def test_a_tracker_that_is_not_installed_is_refused(train):
    status, shown = train("--report-to", "tensorbored")
    assert status == 2 and "--report-to tensorbored: no such tracker is installed" in shown
