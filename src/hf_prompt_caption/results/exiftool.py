"""One ExifTool process, kept open. PyExifTool is not used because it waits for ever if that process dies."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from secrets import randbelow
from typing import IO, Any

Tags = Mapping[str, Any]  # By names such as "XMP-dc:Subject".
_INSTALL = {"darwin": "brew install exiftool", "win32": "winget install OliverBetz.ExifTool"}
_DEBIAN = "sudo apt install libimage-exiftool-perl"
# ExifTool goes on waiting when its input is closed. This passes the input on and then dismisses it, even after a kill.
_RELAY = r"""
import os
while commands := os.read(0, 2**16):
    while commands:
        commands = commands[os.write(1, commands):]
os.write(1, b"\n-stay_open\nFalse\n")
"""


class MetadataError(OSError):
    """One photo's metadata cannot be read or written. The others' may be."""


def find_exiftool() -> str:
    program = shutil.which("exiftool")
    if program is None:
        command = _INSTALL.get(sys.platform, _DEBIAN)
        raise FileNotFoundError(f"Photo metadata and RAW files need ExifTool. Install it with: {command}")
    return program


def read_tags(path: str | Path, *options: str) -> Tags:
    """Values are text, as they are stored, or lists and dicts of it. `ExifTool:Error` says why there are none."""
    output, errors = _PROCESS.run(["-json", "-G1", "-n", "-struct", *options, _file_argument(path)])
    if not output.strip():
        raise MetadataError(f"Cannot read the metadata of {path}: {errors}")
    tags: Tags = json.loads(output.decode(errors="replace"), parse_int=str, parse_float=str, strict=False)[0]
    return tags


def rewritten(path: Path | None, assignments: Iterable[tuple[str, str]]) -> bytes:
    """The file with its tags changed, or with no `path` a new XMP sidecar. Nothing is written to disk.

    An assignment is a tag with its operator, such as "XMP-dc:Subject+=", and a value.
    """
    # Each value is sent as character references, so none of it can end a line or mean anything to ExifTool.
    arguments = [f"-{tag}{''.join(f'&#{ord(letter)};' for letter in value)}" for tag, value in assignments]
    source = ["-o", "-.xmp"] if path is None else ["-o", "-", _file_argument(path)]
    output, errors = _PROCESS.run(["-quiet", "-escapeHTML", *arguments, *source])
    failures = [line for line in errors.splitlines() if line.startswith("Error")]
    if failures or not output:
        reason = (failures[0] if failures else errors).removeprefix("Error: ").removesuffix(f" - {path}")
        raise MetadataError(f"ExifTool cannot write to {path or 'a new sidecar'}, so it is left as it is: {reason}")
    return output


def _file_argument(path: str | Path) -> str:
    """ExifTool takes each line as an argument. An absolute path on one line is neither an option nor a comment."""
    name = os.path.abspath(path)
    if "\n" in name or "\r" in name:
        raise MetadataError(f"ExifTool cannot open {name!r}, which has a line break in its name. Rename it.")
    if not os.path.isfile(name):
        raise MetadataError(f"No such file: {path}")
    return name


class _Process:
    """It starts on first use, and again after a command that did not finish."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # RAW files are loaded in a thread of their own.
        self._running: tuple[subprocess.Popen[bytes], subprocess.Popen[bytes]] | None = None

    def run(self, arguments: list[str]) -> tuple[bytes, str]:
        """Returns what it printed, and its warnings and errors."""
        number = randbelow(10**18)
        end = f"{{ready{number}}}"
        lines = [*arguments, "-echo4", end, f"-execute{number}", ""]
        with self._lock, ThreadPoolExecutor(1) as reader:
            relay, tool = self._running = self._running or _start()
            assert relay.stdin and tool.stdout and tool.stderr
            try:
                errors = reader.submit(_read_until, tool.stderr, end)
                relay.stdin.write(os.fsencode("\n".join(lines)))
                relay.stdin.flush()
                return _read_until(tool.stdout, end), errors.result().decode(errors="replace").strip()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        running, self._running = self._running or (), None
        for process in running:
            process.kill()
        for process in running:
            with suppress(BrokenPipeError), process:  # Leaving it closes its pipes.
                pass


def _start() -> tuple[subprocess.Popen[bytes], subprocess.Popen[bytes]]:
    """In sessions of their own, so that Ctrl-C reaches only this process."""
    command = [find_exiftool(), "-config", "", "-stay_open", "True", "-@", "-"]
    if sys.platform == "win32":
        command += ["-common_args", "-charset", "filename=utf8"]
    pipe = subprocess.PIPE
    relay = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _RELAY],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert relay.stdout
    with relay.stdout:
        return relay, subprocess.Popen(command, stdin=relay.stdout, stdout=pipe, stderr=pipe, start_new_session=True)


def _read_until(stream: IO[bytes], end: str) -> bytes:
    received, ends = bytearray(), (f"{end}\n".encode(), f"{end}\r\n".encode())
    while not received.endswith(ends):
        more = os.read(stream.fileno(), 2**20)
        if not more:
            raise MetadataError("ExifTool stopped before it had answered.")
        received += more
    return bytes(received[: received.rindex(end.encode())])


_PROCESS = _Process()
atexit.register(_PROCESS.close)
