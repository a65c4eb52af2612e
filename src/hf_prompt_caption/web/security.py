"""Who may use a server: checks of Host, Origin and a token, and headers that confine its pages."""

import ipaddress
import os
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .responses import error_response

TOKEN_VARIABLE = "PROMPT_CAPTION_TOKEN"  # Not a flag, which other users of the machine could read.
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"  # What the server listens on.
    named_hosts: tuple[str, ...] = ()  # The server may be reached by these names, and their pages may use it.
    token: str | None = None

    @classmethod
    def of(cls, host: str, named_hosts: Iterable[str] = (), no_token: bool = False) -> Self:
        """A server that other machines can reach gets a token, unless `no_token` turns that off."""
        names = []
        for name in named_hosts:
            plain = _host_name(name)
            if not re.fullmatch(r"[\w.:-]+", plain, re.ASCII):
                raise ValueError(f"{name!r} is not a host's name, such as photos.example.org.")
            names.append(plain)
        host = host.strip("[]").lower() or "0.0.0.0"
        address = _address(host)
        is_local = host == "localhost" or (address is not None and address.is_loopback)
        token = os.environ.get(TOKEN_VARIABLE, "").strip() or (None if is_local else secrets.token_urlsafe(24))
        return cls(host, tuple(names), None if no_token else token)

    @property
    def listens_everywhere(self) -> bool:
        address = _address(self.host)
        return address is not None and address.is_unspecified

    def allows_host(self, header: str) -> bool:
        # A foreign site can point its own name at this machine, but it cannot take an address for a name.
        name = _host_name(header)
        if self.listens_everywhere and _address(name) is not None:
            return True
        return name in (*_LOOPBACK_NAMES, self.host, *self.named_hosts)

    def allows_origin(self, origin: str, host_header: str) -> bool:
        is_own_page = origin.lower() in (f"http://{host_header.lower()}", f"https://{host_header.lower()}")
        return is_own_page or _host_name(origin) in self.named_hosts

    def is_token(self, given: str) -> bool:
        return self.token is not None and secrets.compare_digest(given.encode(), os.fsencode(self.token))


class Protected:
    """An ASGI application that passes on only what `access` allows."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._with_cors: ASGIApp = self._check_token
        if access.named_hosts:
            origins = rf"https?://({'|'.join(map(re.escape, access.named_hosts))})(:\d+)?"
            self._with_cors = CORSMiddleware(
                self._check_token, allow_origin_regex=origins, allow_methods=["*"], allow_headers=["*"]
            )
        framers = " ".join(f"{name}:*" for name in access.named_hosts) or "'none'"
        self._headers = {
            "Content-Security-Policy": (
                f"default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'self'; "
                f"frame-ancestors {framers}"
            ),
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-cache",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            app = self._refusal_of_a_stranger(Request(scope)) or self._with_cors
            await app(scope, receive, send_with_headers)

    def _refusal_of_a_stranger(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._access.allows_host(host):
            message = f"This server does not answer to {host!r:.80}. To allow that name, start it with --allow-host."
        elif origin is not None and not self._access.allows_origin(origin, host):
            message = f"Pages of {origin!r:.80} may not use this server. To allow them, start it with --allow-host."
        else:
            return None
        return error_response(request, 403, message)

    async def _check_token(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._answer_without_token(Request(scope)) or self._app
        await app(scope, receive, send)

    def _answer_without_token(self, request: Request) -> Response | None:
        access = self._access
        if access.token is None or request.scope["path"] == "/health":
            return None
        _, port = request.scope["server"]
        cookie = f"prompt-caption-{port}"  # A host's ports share their cookies.
        if request.method == "GET" and access.is_token(request.query_params.get("token", "")):
            # The token moves from the address, which people copy and browsers keep, into a cookie.
            response = RedirectResponse("./", 303)
            response.set_cookie(cookie, access.token, httponly=True, samesite="lax")
            return response
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if (scheme.lower() == "bearer" and access.is_token(key.strip())) or access.is_token(
            request.cookies.get(cookie, "")
        ):
            return None
        message = "This server needs its token. Open the address that it printed, or send the token as the API key."
        return error_response(request, 401, message, "invalid_api_key", {"WWW-Authenticate": "Bearer"})


def _host_name(text: str) -> str:
    """Of a Host header or an origin, in lower case. Empty if it has none."""
    try:
        return urlsplit(text if "://" in text else f"//{text}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
