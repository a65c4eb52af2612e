"""Running a program as someone else would: with an empty cache, and perhaps without the package."""

import json
import os
import subprocess
import sys

_ABSENT = "hf_prompt_caption datasets evaluate sacrebleu sentencex sentencepiece sklearn".split()


def run_outside(program, *arguments, home, with_package=False, **variables):
    """Return what the program prints last, as JSON."""
    hiding = "" if with_package else f"sys.modules.update(dict.fromkeys({_ABSENT}))"
    dropped = ("HF_",) if with_package else ("HF_", "PYTHONPATH")
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(dropped)}
    run = subprocess.run(
        [sys.executable, "-c", f"import json, sys\n{hiding}\n{program}", *map(str, arguments)],
        env=inherited | {"HF_HOME": str(home), "HF_HUB_DISABLE_XET": "1", "NO_PROXY": "127.0.0.1", **variables},
        cwd=home.parent,
        capture_output=True,
        text=True,
        errors="replace",
        stdin=subprocess.DEVNULL,
    )
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout.splitlines()[-1])
