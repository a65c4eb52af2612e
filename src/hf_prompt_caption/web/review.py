"""The routes of the review page. A picture's name travels in a JSON body, since it need not be valid Unicode."""

import io
import json
import os
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..results.formats.contact_sheet import chance_of
from ..results.formats.rows import cell_text
from ..results.photos import Photo
from ..results.review import Picture, ReviewSession, Saved, View
from ..results.shards import ShardReader
from ..results.state import Caption
from .responses import Refusal, application, body_of, json_response, page_routes

_MOST_BODY_BYTES = 4 * 2**20
_MOST_SVG_BYTES = 16 * 2**20
_PREVIEW_SIZE = (1600, 1600)
_ONLY_A_DRAWING = {"Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'"}

Body = dict[str, Any]
Value = TypeVar("Value")


def review_app(session: ReviewSession, title: str, shards: ShardReader | None = None) -> Starlette:
    reader = shards or ShardReader(None, None, None)
    decoding = threading.Lock()  # So that only one picture is in memory at its full size.

    def pictures(body: Body) -> Response:
        problem = None
        try:
            session.refresh()
        except (OSError, ValueError) as error:  # A person may be halfway through saving the file.
            problem = str(error)
        names = session.names(View(_field(body, "view", str)), _field(body, "search", str))
        answer = {
            "title": title,
            "counts": session.counts()._asdict(),
            "found": len(names),
            "pictures": [_described(session.picture(name)) for name in names[: _field(body, "limit", int)]],
            "held": [_described(session.picture(name)) for name in _texts(body, "held")],
            "problem": problem,
        }
        return json_response(answer)

    def preview(body: Body) -> Response:
        name = _field(body, "name", str)
        photo = session.photo(name)
        if photo.is_file and photo.place.lower().endswith(".svg") and os.path.isfile(photo.place):
            return _drawing(Path(photo.place))
        is_captioned = any(caption.origin.settings for caption in session.picture(name).captions)
        with decoding:
            picture, jpeg = _load(photo, is_captioned, reader), io.BytesIO()
            picture.thumbnail(_PREVIEW_SIZE)
            picture.info.clear()
            picture.save(jpeg, "JPEG", quality=88)
        return Response(jpeg.getvalue(), media_type="image/jpeg")

    def prepare(body: Body) -> Response:
        session.prepare()
        return json_response({})

    def save(body: Body) -> Response:
        name, accept = _field(body, "name", str), _field(body, "accept", bool)
        return outcome(session.save(name, _texts(body, "seen"), _texts(body, "texts"), accept))

    def undo(body: Body) -> Response:
        return outcome(session.undo(_field(body, "undo", str), _texts(body, "seen")))

    def outcome(saved: Saved) -> Response:
        counts = session.counts()._asdict()
        return json_response({"picture": _described(saved.picture), "undo": saved.undo, "counts": counts})

    return application([*page_routes("review.html"), *map(_route, (pictures, preview, prepare, save, undo))])


def _route(answer: Callable[[Body], Response]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            body = json.loads(await body_of(request, _MOST_BODY_BYTES))
        except RecursionError as error:
            raise ValueError("The request is nested too deeply.") from error
        try:
            return await run_in_threadpool(answer, body)
        except LookupError as error:
            raise Refusal(404, str(error), "not_found") from error
        except (OSError, sqlite3.Error) as error:  # Whoever reviews must know that the disk is full.
            raise Refusal(503, str(error), "unavailable") from error

    return Route(f"/{answer.__name__}", endpoint, methods=["POST"])


def _field(body: Body, key: str, kind: type[Value]) -> Value:
    value = body.get(key) if isinstance(body, dict) else None
    if not isinstance(value, kind):
        raise ValueError(f"The request needs `{key}`, of the type {kind.__name__}.")
    return value


def _texts(body: Body, key: str) -> list[str]:
    texts = _field(body, key, list)
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(f"`{key}` must be a list of texts.")
    return texts


def _described(picture: Picture) -> dict[str, Any]:
    return {"name": picture.name, "reviewed": picture.is_reviewed, "captions": [*map(_caption, picture.captions)]}


def _caption(caption: Caption) -> dict[str, Any]:
    chance = None if caption.is_corrected else chance_of(caption.row)
    return {
        "text": caption.text,
        "style": cell_text(caption.row.get("style")),
        "confidence": None if chance is None or chance < 0 else chance,
        "corrected": caption.is_corrected or caption.origin.corrected_at is not None,
        "lacks": "" if caption.is_corrected else cell_text(caption.row.get("missing_entities")),
    }


def _drawing(path: Path) -> Response:
    """The browser draws an SVG, and runs none of it."""
    with path.open("rb") as file:
        content = file.read(_MOST_SVG_BYTES + 1)
    if len(content) > _MOST_SVG_BYTES or b"<svg" not in content:
        raise ValueError(f"{path.name} is not an SVG drawing of up to {_MOST_SVG_BYTES >> 20} MB.")
    return Response(content, headers=_ONLY_A_DRAWING, media_type="image/svg+xml")


def _load(photo: Photo, is_captioned: bool, reader: ShardReader) -> Image.Image:
    """A file of captions may be someone else's, so an address in it is asked only if a run has asked it before."""
    if photo.shard is not None:
        photo = _in_its_shard(photo, photo.shard, reader)
    address = photo.content if isinstance(photo.content, str) else photo.location
    if not isinstance(photo.content, bytes) and "://" in address and not is_captioned:
        raise ValueError("This picture is on another machine, and is fetched only once a run has captioned it.")
    if photo.is_file and not os.path.isfile(photo.place):
        raise ValueError(
            f"There is no file {photo.place}. If the pictures have moved, name their folder with --images."
        )
    return photo.load()


def _in_its_shard(photo: Photo, shard: str, reader: ShardReader) -> Photo:
    if not os.path.isfile(shard):
        raise ValueError(f"{shard} is not a file on this machine, so its pictures cannot be shown.")
    problems: list[str] = []
    for row in reader.photos(shard, problems):
        if row.location == photo.location:
            if row.problem:
                raise ValueError(row.problem)
            return row
    raise ValueError(f"Cannot read {photo.location}: {'; '.join(problems) or 'the data set has no such row'}.")
