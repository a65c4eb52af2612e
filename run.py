"""Set the project up in .venv if that is not done yet, and then caption, test or lint.

python run.py caption [PHOTO]... [--style NAME]...    with no photo, a sample
python run.py test [PYTEST ARGUMENTS]
python run.py lint
"""

from __future__ import annotations

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
EVERYTHING = "installed"
# Not what training, evaluation, the demo or the tests need.
FOR_CAPTIONING = """
    accelerate filelock onnxruntime peft pillow pillow-heif protobuf rapidocr sentencepiece torch transformers
""".split()
FIND_SAMPLE = """
from importlib.metadata import distribution
print(distribution("scikit-image").locate_file("skimage/data/coffee.png"))
"""


def python(*arguments: str, cwd: Path | None = None) -> None:
    if status := subprocess.call([str(PYTHON), *arguments], cwd=cwd):
        sys.exit(status)


def install(name: str, *commands: list[str]) -> None:
    """Run pip, unless it has been run under this name, or for everything, since the requirements changed."""
    wanted = b"".join((ROOT / file).read_bytes() for file in ("pyproject.toml", "constraints.txt"))
    if any(stamp.exists() and stamp.read_bytes() == wanted for stamp in (VENV / name, VENV / EVERYTHING)):
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", file=sys.stderr)
    if Path(sys.prefix).resolve() != VENV.resolve():  # Or it would try to replace the Python that is running.
        venv.create(VENV, with_pip=True)
    for arguments in commands:
        python("-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", *arguments, cwd=ROOT)
    (VENV / name).write_bytes(wanted)


def caption(arguments: list[str]) -> None:
    install("installed-for-captioning", ["--no-warn-conflicts", *FOR_CAPTIONING], ["--no-deps", "--editable", "."])
    # Every option takes one value, so an argument that follows no option is a photo.
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    if all(
        word.startswith("-") or before.startswith("--") for before, word in zip(["", *words][:-1], words, strict=True)
    ):
        install("installed-for-sample", ["--no-deps", "--no-warn-conflicts", "scikit-image"])
        sample = subprocess.check_output([str(PYTHON), "-c", FIND_SAMPLE], text=True).strip()
        arguments = [sample, *(arguments or ["--style", "factual", "--style", "negative"])]
    python("-m", "hf_prompt_caption", "caption", *arguments)


def test(arguments: list[str]) -> None:
    # Two workers share the cores, as much of the time goes on starting Python, which uses only one.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 2) // 2)))
    python("-m", "pytest", "--numprocesses=2", "--dist=worksteal", *arguments, cwd=ROOT)


def lint(arguments: list[str]) -> None:
    python("-m", "ruff", "check", ".", *arguments, cwd=ROOT)
    python("-m", "ruff", "format", "--check", ".", cwd=ROOT)
    python("-m", "mypy", "src", cwd=ROOT)


if __name__ == "__main__":
    commands = {"caption": caption, "test": test, "lint": lint}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("hf_prompt_caption needs Python 3.11 or newer.")
    if sys.argv[1] != "caption":
        install(EVERYTHING, ["--editable", ".[dev]"])
    commands[sys.argv[1]](sys.argv[2:])
