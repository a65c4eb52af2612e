"""HTTP to the one address that the user gave.

It uses `http.client`, which follows no redirect and reads no proxy, `.netrc` or token from the environment. The clients
of huggingface_hub and openai would send the user's own key to any address.
"""

import json
import os
import re
import socket
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

KEY_VARIABLE = "PROMPT_CAPTION_API_KEY"
MAX_RESPONSE_BYTES = 2**20
_CONNECT_SECONDS = 10.0


class Response(NamedTuple):
    status: int
    body: str
    retry_after: str = ""
    location: str = ""


def is_address(writer: str) -> bool:
    """Also "localhost:11434/v1", which is refused as an address and not looked for on the Hub."""
    return re.match(r"\w{2,}://|[\w.-]{2,}:\d+(/|$)", writer.strip()) is not None


def base_address(writer: str) -> str:
    """In one spelling, which "/chat/completions" can follow. No error repeats an address that may hold a key."""
    parts = urlsplit(writer.strip())
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(
            f"The writer's address cannot hold a user, a password or a query. Put a key in {KEY_VARIABLE}."
        )
    try:
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"\s", parts.netloc):
        raise ValueError(f"A server's address looks like http://localhost:11434/v1, not {writer!r:.80}.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return f"{parts.scheme}://{parts.netloc.lower()}{quote(path, safe='/%:@')}"


def api_key() -> str:
    """Read for each request, so that no object holds it to be pickled or printed."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise ValueError(f"{KEY_VARIABLE} has a space, or a character that no key has.")
    return key


class Connections:
    """The requests of one call, which can be stopped together, as on Ctrl-C."""

    def __init__(self, address: str, seconds: float) -> None:
        self._address = urlsplit(address)
        self._seconds = seconds
        self._sockets: set[socket.socket] = set()
        self.stopped = threading.Event()

    def stop(self) -> None:
        self.stopped.set()
        for one in list(self._sockets):
            _shut(one)

    def request(self, path: str, body: dict[str, Any] | None = None) -> Response:
        """Raises a TimeoutError unless the whole response comes in time, or another OSError, or an HTTPException."""
        headers = {"User-Agent": "hf_prompt_caption", "Accept": "application/json", "Content-Type": "application/json"}
        if api_key():
            headers["Authorization"] = f"Bearer {api_key()}"
        kind = HTTPSConnection if self._address.scheme == "https" else HTTPConnection
        connection = kind(self._address.netloc, timeout=min(self._seconds, _CONNECT_SECONDS))
        try:
            connection.connect()
        except TimeoutError as error:
            raise ConnectionError("the connection timed out") from error

        own = connection.sock
        own.settimeout(None)
        self._sockets.add(own)
        # A socket's own time-out starts again with every byte, so a server that trickles would never reach it.
        deadline = time.monotonic() + self._seconds
        timer = threading.Timer(self._seconds, _shut, [own])
        timer.start()
        try:
            if self.stopped.is_set():
                raise ConnectionAbortedError("the call was stopped")
            content = None if body is None else json.dumps(body).encode()
            connection.request("GET" if body is None else "POST", self._address.path + path, content, headers)
            with connection.getresponse() as response:
                text = response.read(MAX_RESPONSE_BYTES).decode(errors="replace")
                header = response.getheader
                return Response(response.status, text, header("Retry-After", ""), header("Location", ""))
        finally:
            timer.cancel()
            self._sockets.discard(own)
            connection.close()
            if time.monotonic() >= deadline:
                raise TimeoutError(f"no reply within {self._seconds:g} seconds")


def _shut(one: socket.socket) -> None:
    with suppress(OSError):
        one.shutdown(socket.SHUT_RDWR)
