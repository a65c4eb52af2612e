"""Caption photos in three styles with a real writer, kill it halfway, and run the same command again. It needs Linux.

python -m recipes.measuring.killed_writer PHOTOS --llama-server PROGRAM --gguf FOLDER
python -m recipes.measuring.killed_writer PHOTOS --transformers HuggingFaceTB/SmolVLM-256M-Instruct

FOLDER has model.gguf and mmproj.gguf. A writer in transformers is killed along with the command.
"""

import argparse
import json
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path

from recipes.photos import RESULTS, read_jsonl

STYLES = ("factual", "short", "alt")
_SUMMARY_LINES = 12


def start_server(program: str, gguf: Path, port: int) -> subprocess.Popen[bytes]:
    files = ["-m", str(gguf / "model.gguf"), "--mmproj", str(gguf / "mmproj.gguf")]
    flags = ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--parallel", "1", "--ctx-size", "2048"]
    flags += ["--flash-attn", "off"]  # Or the attention cannot use BLAS, which a build without AVX depends on.
    server = subprocess.Popen([program, *files, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while server.poll() is None:
        try:
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return server
        except ConnectionError:
            pass
        time.sleep(1)
    raise SystemExit("The server did not start.")


def rows_of(path: Path) -> list[dict]:
    return read_jsonl(path) if path.exists() and path.stat().st_size else []


def measure(args: argparse.Namespace, output: Path) -> dict:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    writer = args.transformers or f"http://127.0.0.1:{port}/v1"
    command = [sys.executable, "-m", "hf_prompt_caption", "caption", str(args.photos), "--output", str(output)]
    command += [*(f"--style={style}" for style in STYLES), "--writer", writer, "--limit", str(args.limit), *args.flags]

    def server() -> subprocess.Popen[bytes] | None:
        return None if args.transformers else start_server(args.llama_server, args.gguf, port)

    running = server()
    try:
        first = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while first.poll() is None and len(rows_of(output)) < len(STYLES) * args.limit * 0.4:
            time.sleep(1)
        (running or first).kill()
        told = first.communicate()[1].splitlines()
        before = rows_of(output)
        running = running and running.wait() and server()
        second = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    finally:
        if running:
            running.kill()
            running.wait()
    rows = rows_of(output)
    print(*told, second.stderr, *rows[:_SUMMARY_LINES], sep="\n")
    counts = Counter((row["file_name"], row["style"]) for row in rows)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "photos": args.limit,
        "styles": STYLES,
        "flags": args.flags,
        "first_status": first.returncode,
        "rows_when_killed": len(before),
        "of_them_kept": sum(row in rows for row in before),
        "second_status": second.returncode,
        "rows": len(rows),
        "rows_twice": sum(count > 1 for count in counts.values()),
        "photos_reported_as_failed": second.stderr.count("Cannot caption"),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--limit", type=int, default=50)
    parser.add_argument("--llama-server", default="llama-server")
    parser.add_argument("--gguf", type=Path)
    parser.add_argument("--transformers", metavar="MODEL")
    args, flags = parser.parse_known_args()
    args.flags = flags  # For `caption`.
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure(args, Path(scratch, "captions.jsonl"))
    name = "writer-transformers" if args.transformers else "writer-llama-server"
    (RESULTS / f"{name}.json").write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
    print(figures)
