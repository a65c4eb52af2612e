"""Timing the command in a process of its own. It needs Linux."""

import os
import subprocess
import sys
import time


def timed_command(*arguments: object) -> dict[str, float]:
    """The wall time and the peak memory of `prompt-caption`, start-up included."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "hf_prompt_caption", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"prompt-caption {arguments[0]} failed.")
    return {"seconds": time.perf_counter() - start, "gigabytes": usage.ru_maxrss * 1024 / 1e9}
