"""Listening on a port, and running an application there behind its protections."""

import socket
from collections.abc import Iterable
from urllib.parse import urlencode

import uvicorn
from starlette.types import ASGIApp

from .security import Access, Protected


class Server:
    """It takes its port at once, so that a taken one is reported before a model is loaded."""

    def __init__(self, access: Access, ports: Iterable[int]) -> None:
        self.access = access
        self._socket = _listen(access.host, ports)
        self._uvicorn: uvicorn.Server | None = None

    @property
    def url(self) -> str:
        host = "127.0.0.1" if self.access.host == "0.0.0.0" else self.access.host
        if ":" in host:
            host = "[::1]" if self.access.listens_everywhere else f"[{host}]"
        return f"http://{host}:{self._socket.getsockname()[1]}"

    @property
    def page_url(self) -> str:
        """The address that lets a browser in."""
        return f"{self.url}/?{urlencode({'token': self.access.token})}" if self.access.token else f"{self.url}/"

    def run(self, app: ASGIApp) -> None:
        """Until Ctrl-C, or `stop`."""
        config = uvicorn.Config(
            Protected(app, self.access), log_level="warning", ws="none", timeout_graceful_shutdown=5
        )
        self._uvicorn = uvicorn.Server(config)
        self._uvicorn.run([self._socket])

    def stop(self) -> None:
        if self._uvicorn is not None:
            self._uvicorn.should_exit = True


def _listen(host: str, ports: Iterable[int]) -> socket.socket:
    """On the first port that is free."""
    problem = "no port was given"
    for port in ports:
        try:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError) as error:
            problem = f"port {port}: {error}"
    raise OSError(f"Cannot listen on {host}, {problem}. Choose another --host or --port.")
