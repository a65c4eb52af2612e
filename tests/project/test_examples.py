import json
import runpy
import sys
from pathlib import Path

import pytest
import tiny
from accelerate.commands.config.config_args import load_config_from_file

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.data.training_data import read_training_data

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(monkeypatch, tmp_path):
    monkeypatch.setattr("hf_prompt_caption.training.feature_cache.HF_HOME", tmp_path)
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments), "--output", str(tmp_path / "out")])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return tmp_path / "out"

    return run


def test_style_from_sentences(example, model, pristine_checkpoint, photo_files, tmp_path):
    (tmp_path / "pirate.txt").write_text("\n".join(tiny.SENTENCES))
    style = example("style_from_sentences.py", tmp_path / "pirate.txt", photo_files[0], "--model", pristine_checkpoint)
    assert model.load_style(style) == "pirate"


def test_fine_tune(example, rows, pristine_checkpoint, tmp_path):
    (tmp_path / "pairs.json").write_text(json.dumps(rows))
    model = PromptCaptionModel.from_pretrained(
        example("fine_tune.py", tmp_path / "pairs.json", "--model", pristine_checkpoint)
    )
    assert (model.config.lora_rank, model.styles) == (16, ["factual", "manual", "short"])


def test_publish(example, captioner, pristine_checkpoint, photo_files, capsys):
    example("publish.py", pristine_checkpoint, photo_files[0])
    assert f"negative: {captioner(photo_files[0], style='negative')[0]['generated_text']}" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "shape"), [("multi_gpu", (1, 4)), ("multi_node", (2, 8))])
def test_accelerate_reads_the_configs(name, shape):
    config = load_config_from_file(str(EXAMPLES / "accelerate" / f"{name}.yaml"))
    assert (config.num_machines, config.num_processes) == shape


@pytest.mark.parametrize("voice", ["pirate", "shop"])
def test_the_voices_are_read_a_line_to_a_sentence(voice):
    path = EXAMPLES / "voices" / f"{voice}.txt"
    assert [row.captions[0] for row in read_training_data(path, voice).rows] == path.read_text("utf-8").splitlines()
