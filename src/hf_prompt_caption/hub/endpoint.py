"""The files by which an export is served in a container of its own, as on Hugging Face Inference Endpoints."""

from pathlib import Path

from ..versions import LEAST_VERSIONS, requirement

_HANDLER = '''"""Answers one request to this model. `server.py` serves it."""

from transformers import pipeline
from transformers.dynamic_module_utils import get_class_from_dynamic_module


class EndpointHandler:
    def __init__(self, path=""):
        self.captioner = pipeline("image-to-text", model=path or ".", trust_remote_code=True)
        self.answer, self.read_body, self.max_body_bytes = (
            get_class_from_dynamic_module(f"remote.{name}", path or ".")
            for name in ("answer", "read_body", "MAX_BODY_BYTES")
        )

    def __call__(self, data):
        """`data` is {"inputs": a picture in base64, "parameters": the pipeline's keywords}."""
        return self.answer(self.captioner, data)
'''
_SERVER = '''"""The container's server. It has no login, since Inference Endpoints puts its own in front."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor

from handler import EndpointHandler
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

handler = EndpointHandler(os.environ.get("MODEL_DIR", "/repository"))
worker = ThreadPoolExecutor(1)


def reply(content, status=200):
    return Response(json.dumps(content), status, media_type="application/json")


async def health(request):
    return reply({"status": "ok"})


async def caption(request):
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > handler.max_body_bytes:
            return reply({"error": f"The request is over the limit of {handler.max_body_bytes >> 20} MB."}, 413)
    answer = worker.submit(lambda: handler(handler.read_body(bytes(body), request.query_params)))
    try:
        return reply(await asyncio.wrap_future(answer))
    except ValueError as error:
        return reply({"error": str(error)}, 400)


app = Starlette(routes=[Route("/health", health), Route("/", caption, methods=["POST"])])
'''
_DOCKERFILE = """# For Hugging Face Inference Endpoints, whose default container cannot run transformers 5.
# Give the endpoint this image as a custom container, with port 80 and the health route /health.
# The service mounts the model's repo at /repository. This has not been run there.
FROM python:3.11-slim
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt starlette uvicorn
COPY handler.py server.py ./
EXPOSE 80
CMD ["uvicorn", "server:app", "--host", "0.0.0.0", "--port", "80"]
"""
_REQUIREMENTS = [*map(requirement, LEAST_VERSIONS), "sentencepiece", "protobuf", "rapidocr", "onnxruntime"]


def add_endpoint(folder: Path) -> None:
    files = {
        "handler.py": _HANDLER,
        "server.py": _SERVER,
        "Dockerfile": _DOCKERFILE,
        "requirements.txt": "\n".join(_REQUIREMENTS) + "\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
