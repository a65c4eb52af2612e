"""The ExifTool process is shared, comes back if it dies, and does not outlive a program that is killed."""

import os
import select
import signal

import pytest
from launching import posix_only
from photo_metadata import make_photo, run_program

from hf_prompt_caption.results import exiftool


@posix_only
def test_one_process_serves_every_call_and_another_follows_if_it_dies(tmp_path, monkeypatch):
    path, started, start = make_photo(tmp_path / "a.png"), [], exiftool._start
    monkeypatch.setattr(exiftool, "_start", lambda: started.append(start()) or started[-1])
    exiftool._PROCESS.close()
    assert [exiftool.read_tags(path)["File:FileType"] for _ in range(2)] == ["PNG", "PNG"]
    started[0][1].kill()
    with pytest.raises(exiftool.MetadataError, match="stopped"):
        exiftool.read_tags(path)
    assert (exiftool.read_tags(path)["File:FileType"], len(started)) == ("PNG", 2)


@posix_only
def test_it_ends_when_the_program_is_killed(tmp_path):
    """It is given one end of a pipe, which closes when it exits."""
    program = """
import functools, signal, subprocess
from hf_prompt_caption.results.exiftool import read_tags
subprocess.Popen = functools.partial(subprocess.Popen, pass_fds=[int(sys.argv[2])])
read_tags(sys.argv[1])
os.kill(os.getpid(), signal.SIGKILL)
"""
    watched, given = os.pipe()
    assert run_program(program, make_photo(tmp_path / "a.png"), given, pass_fds=[given]).returncode == -signal.SIGKILL
    os.close(given)
    assert select.select([watched], [], [], 20)[0] == [watched]
    os.close(watched)
