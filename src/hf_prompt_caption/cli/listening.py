"""What the commands that start a server share. It imports no torch."""

import argparse
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..web.server import Server

_PORTS_TO_TRY = 100


def open_server(args: argparse.Namespace, first_port: int) -> "Server":
    """On `--port`, or else the first free one from `first_port`."""
    if find_spec("starlette") is None or find_spec("uvicorn") is None:
        raise OSError("This needs Starlette and Uvicorn. In the package's folder, run: pip install '.[serve]'")
    from ..web.security import Access
    from ..web.server import Server

    ports = range(first_port, first_port + _PORTS_TO_TRY) if args.port is None else [args.port]
    return Server(Access.of(args.host, args.allow_host, args.no_token), ports)
