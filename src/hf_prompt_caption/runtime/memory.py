"""Giving back memory that weights took before they were quantised. It does nothing but on Linux."""

import ctypes
import mmap
import re
from contextlib import suppress
from pathlib import Path

import torch

# In /proc/self/smaps: a file's range of addresses, and how much of it has been written to.
_MAPPED_FILE = re.compile(r"^(\w+)-(\w+) \S+ \S+ \S+ \d+ +/.*\n(?:.*\n)*?Anonymous: +(\d+)", re.MULTILINE)


def release_memory() -> None:
    """glibc keeps what is freed, and would keep a gigabyte of weights."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def release_file(weight: torch.Tensor) -> None:
    """Let go of the pages of the file that a weight is mapped from. Any that are used again are read again."""
    with suppress(OSError, AttributeError):
        for start, end, written in _MAPPED_FILE.findall(Path("/proc/self/smaps").read_text(errors="replace")):
            first, size = int(start, 16), int(end, 16) - int(start, 16)
            if first <= weight.data_ptr() < first + size and written == "0":
                ctypes.CDLL("libc.so.6").madvise(ctypes.c_void_p(first), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
