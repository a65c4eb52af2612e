"""The routes of the demo, a page that shows every style of a photo side by side."""

import io
import json
from collections.abc import AsyncIterator
from typing import Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Route

from ..modeling.entities import MAX_ENTITIES
from ..notices import LOG
from ..pipeline import Prepared
from ..serving import MAX_BODY_BYTES, MAX_PICTURE_BYTES, Parameters, read_body, read_parameters, read_picture
from .responses import Refusal, body_of, json_response, page_routes
from .service import Service

_PREVIEW_SIZE = (900, 900)
_MOST_WORDS_ON_A_CARD = 60  # A longer caption gets a whole row.


def demo_routes(service: Service) -> list[BaseRoute]:
    async def model(request: Request) -> Response:
        styles = [
            {
                "name": name,
                "description": style.description,
                "voice": name in service.voices,
                "rewords": style.rewords is not None,
                "paragraph": max(style.length.words or [0]) > _MOST_WORDS_ON_A_CARD,
            }
            for name, style in service.styles.by_name.items()
        ]
        limits = {"bytes": MAX_PICTURE_BYTES, "entities": MAX_ENTITIES}
        return json_response({"styles": styles, "limits": limits, "writer": service.captioner.chat_model is not None})

    async def preview(request: Request) -> Response:
        with service.admitted():
            content, name = await body_of(request, MAX_PICTURE_BYTES), request.query_params.get("name", "the file")
            return Response(await service.in_thread(_preview, content, name), media_type="image/jpeg")

    async def caption_by_style(request: Request) -> Response:
        with service.admitted():
            asked = await service.in_thread(read_body, await body_of(request, MAX_BODY_BYTES), {})
            parameters = read_parameters(service.captioner, asked["parameters"])
            prepared = await service.prepare(asked["inputs"], parameters)
        return StreamingResponse(_lines(service, prepared, parameters), media_type="application/jsonl")

    return [
        *page_routes("demo.html"),
        Route("/model", model),
        Route("/preview", preview, methods=["POST"]),
        Route("/caption-by-style", caption_by_style, methods=["POST"]),
    ]


def _preview(content: bytes, name: str) -> bytes:
    picture, jpeg = read_picture(content, name=name), io.BytesIO()
    picture.thumbnail(_PREVIEW_SIZE)
    picture.save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


async def _lines(service: Service, prepared: Prepared, parameters: Parameters) -> AsyncIterator[str]:
    """Each style's result, or its error, as soon as it is made. The picture is encoded once."""
    for style in prepared.options.get("style", [None]):
        options = dict(prepared.options)
        if style is not None:
            options["style"] = [style]
            if not service.styles.named(style).rewords:
                options.pop("draft", None)
        results: list[dict[str, Any]]
        try:
            with service.admitted():
                answers = await service.caption(prepared._replace(options=options), parameters)
            results = service.captioner.postprocess(answers)
        except (ValueError, TypeError, Refusal) as error:
            results = [{"style": style, "error": error.detail if isinstance(error, Refusal) else str(error)}]
        except Exception as error:  # The status has been sent, so the page must be told in a line.
            LOG.error("%s failed: %r", style or "the instruction", error)
            results = [{"style": style, "error": "The server failed. Its log has the cause."}]
        for result in results:
            yield f"{json.dumps(result)}\n"
