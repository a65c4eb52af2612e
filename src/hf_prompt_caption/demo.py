"""A page that shows every style of a photo side by side, and a JSON endpoint.

`prompt-caption demo` serves them. As `app.py`, the same file is a Hugging Face Space, whose model is the variable
PROMPT_CAPTION_MODEL.
"""

import io
import json
import os
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import gradio as gr
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, StreamingResponse

from hf_prompt_caption import PromptCaptionModel, PromptCaptionPipeline, bundled
from hf_prompt_caption.serving import MAX_PICTURE_BYTES, answer, answer_by_style, read_picture, read_request

_FILES = {path.name: path for path in files("hf_prompt_caption").joinpath("demo_files").iterdir()}
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".jpg": "image/jpeg"}
_ROUTES = {"/", "/model", "/preview", "/caption", "/caption-by-style", "/gradio_api/startup-events"}
_PREVIEW_SIZE = (900, 900)


async def _body(request: Request) -> bytes:
    content = bytearray()
    async for piece in request.stream():
        content += piece
        if len(content) > 1.5 * MAX_PICTURE_BYTES:
            raise ValueError(f"The picture is over the limit of {MAX_PICTURE_BYTES >> 20} MB.")
    return bytes(content)


async def _json(request: Request) -> Any:
    try:
        return json.loads(await _body(request))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"The request is not JSON: {error}") from error


def _preview(content: bytes) -> bytes:
    (picture := read_picture(content)).thumbnail(_PREVIEW_SIZE)
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return jpeg.getvalue()


def _lines(results: Iterator[dict[str, Any]]) -> Iterator[str]:
    try:
        yield from (f"{json.dumps(result)}\n" for result in results)
    except (ValueError, TypeError) as error:
        yield f"{json.dumps({'error': str(error)})}\n"


def build(captioner: PromptCaptionPipeline) -> Any:
    """The server, which `launch` starts."""
    server = gr.Server(title="DecoderInput captions")

    async def own_routes_only(request: Request, call_next: Any) -> Any:
        # Gradio's own routes serve files and fetch URLs.
        if (path := request.url.path) == "/" or (path[1:] in _FILES and os.path.splitext(path)[1] in _TYPES):
            name = path[1:] or "page.html"
            return Response(_FILES[name].read_bytes(), media_type=_TYPES[os.path.splitext(name)[1]])
        return await call_next(request) if path in _ROUTES else JSONResponse({"error": "No such page."}, 404)

    def refuse(request: Request, error: Exception) -> Response:
        return Response(json.dumps({"error": str(error)}), 400, media_type="application/json")

    def model() -> Any:
        styles = {name: captioner.model.style_bank[name].description for name in captioner.model.styles}
        return {"styles": styles, "most_bytes": MAX_PICTURE_BYTES}

    async def preview(request: Request) -> Response:
        return Response(await run_in_threadpool(_preview, await _body(request)), media_type="image/jpeg")

    async def caption(request: Request) -> Response:
        results = await run_in_threadpool(answer, captioner, await _json(request))
        return Response(json.dumps(results), media_type="application/json")

    async def caption_by_style(request: Request) -> Response:
        picture, keywords = await run_in_threadpool(read_request, await _json(request))
        return StreamingResponse(_lines(answer_by_style(captioner, picture, keywords)), media_type="application/jsonl")

    server.middleware("http")(own_routes_only)
    server.add_exception_handler(ValueError, refuse)
    server.get("/model")(model)
    for route, function in {"/preview": preview, "/caption": caption, "/caption-by-style": caption_by_style}.items():
        server.post(route)(function)
    return server


def serve(captioner: PromptCaptionPipeline, **options: Any) -> None:
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    build(captioner).launch(**{"share": False, "ssr_mode": False} | options)


if __name__ == "__main__":
    serve(
        PromptCaptionPipeline(PromptCaptionModel.from_pretrained(os.environ.get("PROMPT_CAPTION_MODEL") or bundled()))
    )
