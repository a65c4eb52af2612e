"""Timing the command in a process of its own. It needs Linux."""

import json
import resource
import subprocess
import sys
import time


def timed_command(*arguments: object) -> dict[str, float]:
    """The wall time and the peak memory of `prompt-caption`, start-up included."""
    # Linux counts a parent's peak memory in its child's, so a small process stands between the two.
    run = subprocess.run([sys.executable, __file__, *map(str, arguments)], stdout=subprocess.PIPE, check=True)
    return dict(json.loads(run.stdout))


if __name__ == "__main__":
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "hf_prompt_caption", *sys.argv[1:]], stdout=sys.stderr, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    print(json.dumps({"seconds": time.perf_counter() - start, "gigabytes": peak / 1e9}))
