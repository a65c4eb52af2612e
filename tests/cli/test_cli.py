import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from outside import run_outside

from hf_prompt_caption.cli.main import main


@pytest.fixture
def run(capsys, pristine_checkpoint):
    def command(name, *arguments):
        status = main([name, "--model", str(pristine_checkpoint), *map(str, arguments)])
        return status, *capsys.readouterr()

    return command


def lines(captioner, paths, **options):
    return "".join(
        f"{path}\t{result['style']}\t{' '.join(result['generated_text'].split())}\n"
        for path in paths
        for result in captioner(path, **options)
    )


def test_caption_prints_a_line_per_photo_and_style(run, captioner, photo_files):
    flags = [
        "--style",
        "negative",
        "--style",
        "factual",
        "--entities",
        "dog, cat",
        "--device",
        "cpu",
        "--batch-size",
        3,
    ]
    expected = lines(captioner, photo_files, style=["negative", "factual"], entities=["dog", "cat"])
    status, out, err = run("caption", *photo_files, *flags)
    assert (status, out, err.splitlines()[0]) == (0, expected, "prompt-caption: using cpu (float32)")


def test_a_bad_photo_is_named_and_the_others_are_captioned(run, captioner, photo_files):
    photo_files[1].write_bytes(b"")
    status, out, err = run("caption", *photo_files, "--entities", "", "--device", "cpu")
    assert (status, out) == (1, lines(captioner, [photo_files[0], *photo_files[2:]], entities=[]))
    assert "photo 1.png as an image: it is empty" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--style", "happy"], "factual, negative, manual"),
        (["--vocabulary", "gone.txt"], "No such vocabulary file"),
        (["--device", "abacus"], "device 'abacus' cannot be used"),
        (["--device", "cuda:99"], "device 'cuda:99' cannot be used"),
        (["--model", "./no/such/folder"], "neither a checkpoint folder nor a Hub repo"),
        (["--batch-size", "0"], "at least 1"),
    ],
)
def test_unusable_input_exits_with_2(run, photo_files, flags, message):
    status, out, err = run("caption", photo_files[0], *flags)
    assert (status, out) == (2, "")
    assert message in err


def test_no_readable_photo_exits_with_2(run):
    assert run("caption", "gone.jpg") == (2, "", "prompt-caption: No such image file: 'gone.jpg'\n")


def test_styles(run):
    status, out, _ = run("styles")
    assert (status, [line.split()[0] for line in out.splitlines()]) == (0, ["factual", "negative", "manual"])
    assert "default, learned, 4 vectors" in out


def test_an_environment_that_is_in_use_is_updated_and_not_made_again(tmp_path, monkeypatch):
    script, steps = runpy.run_path(str(Path(__file__).parents[2] / "run.py")), []
    names = script["install"].__globals__
    names.update(VENV=tmp_path, venv=SimpleNamespace(create=lambda *_, **__: steps.append("create")))
    names["python"] = lambda *_, **__: steps.append("pip")
    script["install"]("first", ["ruff"])
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    script["install"]("second", ["mypy"])
    assert steps == ["create", "pip", "pip"]


def test_captioning_installs_and_imports_nothing_for_training_or_evaluation(pristine_checkpoint, photo_files, tmp_path):
    script, commands = runpy.run_path(str(Path(__file__).parents[2] / "run.py")), []
    names = script["caption"].__globals__
    names.update(VENV=tmp_path, venv=SimpleNamespace(create=lambda *_, **__: None))
    names["python"] = lambda *arguments, **_: commands.append(arguments)
    for _ in range(2):
        script["caption"](["photo.jpg"])
    packages, project, *runs = commands
    assert "transformers" in packages and not {"datasets", "uvicorn", ".[dev]"} & set(packages)
    assert project[-3:] == ("--no-deps", "--editable", ".")
    assert runs == [("-m", "hf_prompt_caption", "caption", "photo.jpg")] * 2

    program = """
sys.modules.update(dict.fromkeys(["datasets", "evaluate", "sacrebleu", "sentencex", "uvicorn", "pandas", "pyarrow"]))
from hf_prompt_caption.cli.main import main
print(main(["caption", sys.argv[1], "--model", sys.argv[2], "--output", "out.csv"]))
"""
    assert run_outside(program, photo_files[0], pristine_checkpoint, home=tmp_path / "home", with_package=True) == 0
