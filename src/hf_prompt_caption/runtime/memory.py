"""Giving back memory that weights took before they were quantised. It does nothing but on Linux."""

import ctypes
import mmap
import re
from contextlib import suppress
from pathlib import Path

import torch

# In /proc/self/smaps: a file's range of addresses, and how much of it has been written to.
_MAPPED_FILE = re.compile(r"^(\w+)-(\w+) \S+ \S+ \S+ \d+ +/.*\n(?:.*\n)*?Anonymous: +(\d+)", re.MULTILINE)
_RELEASE_AFTER = 400_000_000  # Bytes.
_read: dict[int, int] = {}  # The size of each weight that has been read since the last release, by its address.


def release_memory() -> None:
    """glibc keeps what is freed, and would keep a gigabyte of weights."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def release_once_read(weight: torch.Tensor) -> None:
    """For a weight that has been copied. Releasing takes time, so it waits until there are enough of them."""
    _read[weight.data_ptr()] = weight.nbytes
    if sum(list(_read.values())) > _RELEASE_AFTER:
        release_files(list(_read))
        _read.clear()
        release_memory()


def release_files(addresses: list[int]) -> None:
    """Let go of the pages of the files that are mapped there. Any that are used again are read again."""
    with suppress(OSError, AttributeError):
        for start, end, written in _MAPPED_FILE.findall(Path("/proc/self/smaps").read_text(errors="replace")):
            first, size = int(start, 16), int(end, 16) - int(start, 16)
            if written == "0" and any(first <= address < first + size for address in addresses):
                ctypes.CDLL("libc.so.6").madvise(ctypes.c_void_p(first), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
