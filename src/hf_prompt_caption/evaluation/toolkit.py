"""METEOR and SPICE, from the COCO caption toolkit's Java programs."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from .scores import tokenize

_NEEDS = {
    "meteor": "It needs a working Java and 2 GB of free memory.",
    "spice": "It needs Java 8 to 14 and, the first time, a network to download Stanford CoreNLP.",
}
# In a process of its own, because the toolkit and its children write to standard output.
_PROGRAM = """
import importlib, json, sys
name, path = sys.argv[1:]
with open(path) as file:
    captions, references = json.load(file)
scorer = getattr(importlib.import_module(f"pycocoevalcap.{name}.{name}"), name.title())()
try:
    score, _ = scorer.compute_score(dict(enumerate(references)), {i: [text] for i, text in enumerate(captions)})
finally:
    if name == "meteor" and scorer.lock.locked():  # Or its clean-up waits for ever after a failure.
        scorer.lock.release()
with open(path, "w") as file:
    json.dump(float(score), file)
"""


def check_toolkit(name: str) -> None:
    if find_spec("pycocoevalcap") is None:
        raise OSError(f"{name.upper()} needs the COCO caption toolkit: pip install 'hf_prompt_caption[toolkit]'")
    if shutil.which("java") is None:
        raise OSError(f"{name.upper()} needs Java, and there is no `java` on the PATH.")


def toolkit_score(name: str, captions: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    def tokenized(texts: Sequence[str]) -> list[str]:
        return [" ".join(tokenize(text)) for text in texts]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "captions.json")
        path.write_text(json.dumps([tokenized(captions), [tokenized(group) for group in references]]))
        command = [sys.executable, "-c", _PROGRAM, name, str(path)]
        run = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=folder)
        if run.returncode:
            reason = (run.stderr.strip().splitlines() or ["no message"])[-1]
            raise OSError(f"{name.upper()} could not run ({reason:.200}). {_NEEDS[name]}")
        return 100 * float(path.read_text())
