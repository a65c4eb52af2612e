"""From `writer=` to a chat model. Only the arguments of `pipeline(...)` and of a command ever reach this."""

import os
from typing import Any

import torch

from ..modeling.frozen_models import LoadOptions
from .chat import ChatModel
from .connection import base_address, is_address
from .server import Server
from .transformers_model import TransformersModel

WRITER_KEYWORDS = ("writer", "writer_model", "writer_concurrency", "writer_timeout")


def writer_identity(writer: str) -> str:
    """One spelling of a writer, for a run's settings. It never holds a key."""
    if is_address(writer):
        return base_address(writer)
    return os.path.realpath(os.path.expanduser(writer)) if os.path.isdir(os.path.expanduser(writer)) else writer


def open_chat_model(
    options: LoadOptions,
    device: torch.device,
    writer: str | os.PathLike[str] | None = None,
    writer_model: str | None = None,
    writer_concurrency: int | None = None,
    writer_timeout: float | None = None,
) -> ChatModel:
    named: dict[str, Any] = {"model": writer_model, "concurrency": writer_concurrency, "timeout": writer_timeout}
    for_server = {key: value for key, value in named.items() if value is not None}
    if writer_model is not None and not (isinstance(writer_model, str) and writer_model.strip()):
        raise ValueError(f"writer_model must be the server's name for a model, not {writer_model!r:.80}.")
    if isinstance(writer, str) and is_address(writer):
        return Server(writer, **for_server)
    if for_server:
        raise ValueError(f"`writer_{next(iter(for_server))}` is for a server. Give its address as `writer` (--writer).")
    if not isinstance(writer, str | os.PathLike) or not os.fspath(writer).strip():
        raise ValueError(f"writer must be a Hub id, a folder or a server's address, not {writer!r:.80}.")
    return TransformersModel(os.fspath(writer), options, device)
