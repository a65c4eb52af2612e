"""Compiling a graph once, and keeping the result on disk."""

import hashlib
import inspect
import mmap
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub.constants import HF_HOME

from ..files import replacing
from . import openvino_graphs as graphs
from .memory import release_memory

FOLDER = Path(HF_HOME, "prompt_caption", "openvino")
_FILES_KEPT = 10  # `default` has five.
_CHECKSUM_BYTES = 4  # At a file's end, since OpenVINO would run a damaged graph.
_compilers: set[int] = set()  # The ids of the processes that have compiled one.


def is_usable() -> bool:
    """Not in a process that was forked from one that has compiled a graph: it would wait for that one's threads."""
    return _compilers <= {os.getpid()}


class Compiled:
    """`name` must change with anything that `graph` reads."""

    def __init__(self, name: str, graph: Callable[[], Any], settings: Mapping[str, Any]) -> None:
        core = graphs.openvino().Core()
        self._pages: mmap.mmap | None = None
        version = graphs.openvino().__version__
        made_by = (name, settings, version, inspect.getsource(graphs), torch.cpu.get_capabilities())
        path = FOLDER / f"{hashlib.sha256(repr(made_by).encode()).hexdigest()[:32]}.blob"
        try:
            model = self._read(core, path, settings)
        except (OSError, ValueError, RuntimeError):
            _compilers.add(os.getpid())
            model = core.compile_model(graph(), "CPU", settings)
            with suppress(OSError):  # A full or read-only disk costs only time.
                _write(path, model.export_model().getbuffer())
                model = self._read(core, path, settings)
        self._request = model.create_infer_request()
        self._is_new = True
        release_memory()

    def _read(self, core: Any, path: Path, settings: Mapping[str, Any]) -> Any:
        with path.open("rb") as file:
            self._pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        content = np.frombuffer(self._pages, np.uint8)[:-_CHECKSUM_BYTES]
        if _checksum(content.data) != self._pages[-_CHECKSUM_BYTES:]:
            raise ValueError(f"{path} is damaged.")
        blob = graphs.openvino().Tensor(content, shared_memory=True)
        return core.import_model(blob, "CPU", settings)

    def __call__(self, inputs: Sequence[torch.Tensor], *shapes: Sequence[int]) -> list[torch.Tensor]:
        """The outputs, which have these shapes."""
        inputs = [one.contiguous() for one in inputs]
        outputs = [torch.empty(shape) for shape in shapes]
        self._request.set_input_tensors(dict(enumerate(map(_shared, inputs))))
        self._request.set_output_tensors(dict(enumerate(map(_shared, outputs))))
        self._request.infer()
        if self._is_new and self._pages is not None and hasattr(mmap, "MADV_DONTNEED"):
            self._pages.madvise(mmap.MADV_DONTNEED)  # The first run has copied the weights into its kernels' order.
        self._is_new = False
        return outputs


def _shared(tensor: torch.Tensor) -> Any:
    return graphs.openvino().Tensor(tensor.detach().numpy(), shared_memory=tensor.numel() > 0)


def _checksum(content: memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _write(path: Path, content: memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    for old in sorted(path.parent.iterdir(), key=lambda one: -one.stat().st_mtime)[_FILES_KEPT - 1 :]:
        old.unlink()
    with replacing(path, shared=True) as file:
        file.write(content)
        file.write(_checksum(content))
