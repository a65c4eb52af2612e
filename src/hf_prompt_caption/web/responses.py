"""What every server here does with a request: its body within a limit, JSON, errors and the pages' files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route

STATIC = Path(__file__).with_name("static")
# Named here, since Windows' registry can call a script plain text, and browsers then refuse it.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".jpg": "image/jpeg",
    ".svg": "image/svg+xml",
}


class Refusal(HTTPException):
    """An error with a code that programs can test."""

    def __init__(self, status: int, message: str, code: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status, message, headers)
        self.code = code


def application(routes: Sequence[BaseRoute]) -> Starlette:
    """In it, a ValueError or TypeError is the caller's fault, and its message is sent with status 400."""
    expected = (ValueError, TypeError, HTTPException, ClientDisconnect, Exception)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(expected, _response_to))


def page_routes(page: str) -> list[BaseRoute]:
    """One of the pages in `static/` at the root, and the files that pages use."""

    def route(address: str, path: Path) -> Route:
        return Route(address, lambda _: FileResponse(path, media_type=_MEDIA_TYPES[path.suffix]))

    files = [path for path in STATIC.iterdir() if path.suffix in _MEDIA_TYPES and path.suffix != ".html"]
    return [route("/", STATIC / page), *(route(f"/static/{path.name}", path) for path in files)]


async def body_of(request: Request, limit: int) -> bytes:
    too_large = Refusal(413, f"The request is over the limit of {limit / 2**20:g} MB.", "request_too_large")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    content = bytearray()
    async for piece in request.stream():
        content += piece
        if len(content) > limit:
            raise too_large
    return bytes(content)


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # In ASCII, since a caller's text can have half a surrogate pair, which UTF-8 cannot hold.
    return Response(json.dumps(content), status, headers, "application/json")


def error_response(
    request: Request, status: int, message: str, code: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    """In the form of the OpenAI API under /v1, and elsewhere `{"error": message}`."""
    if not request.scope["path"].startswith("/v1/"):
        return json_response({"error": message}, status, headers)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return json_response({"error": {"message": message, "type": kind, "param": None, "code": code}}, status, headers)


def _response_to(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return error_response(request, error.status_code, error.detail, error.code, error.headers)
    if isinstance(error, HTTPException):
        message = f"{error.detail}: {request.method} {request.scope['path']:.80}"
        return error_response(request, error.status_code, message, headers=error.headers)
    if isinstance(error, ValueError | TypeError | ClientDisconnect):
        return error_response(request, 400, str(error))
    # The cause can name this machine's files, or the writer's address.
    return error_response(request, 500, "The server failed. Its log has the cause.")
