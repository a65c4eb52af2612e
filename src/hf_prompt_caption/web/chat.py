"""The routes of the OpenAI API: chat completions and models."""

import json
import time
import uuid
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from ..pipeline import Answers
from ..serving import MAX_BODY_BYTES, read_json
from ..text.sentences import LENGTHS
from .chat_formats import filled
from .chat_requests import ChatRequest, check_model, read_chat
from .responses import Refusal, body_of, json_response
from .service import Service, while_connected

# Clients expect the field. A caption comes of several searches, so no count of tokens would mean what theirs does.
_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def chat_routes(service: Service) -> list[BaseRoute]:
    started = int(time.time())

    def card(name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": started, "owned_by": "prompt-caption"}

    async def models(request: Request) -> Response:
        mixes = [f"{voice}+{length}" for voice in service.voices for length in LENGTHS]
        return json_response({"object": "list", "data": [card(name) for name in [*service.styles.by_name, *mixes]]})

    async def model(request: Request) -> Response:
        check_model(service.styles, request.path_params["name"])
        return json_response(card(request.path_params["name"]))

    async def completions(request: Request) -> Response:
        with service.admitted():
            body = await service.in_thread(read_json, await body_of(request, MAX_BODY_BYTES))
            chat = read_chat(service.captioner, body)
            prepared = await service.prepare(chat.picture, chat.parameters, "image_url")
            answers = await while_connected(request, service.caption(prepared, chat.parameters))
        replies = _replies(chat, answers, service.captioner.postprocess(answers))
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": chat.model}
        return _streamed(head, replies, chat.stream_usage) if chat.stream else _whole(head, replies)

    return [
        Route("/v1/models", models),
        Route("/v1/models/{name:path}", model),
        Route("/v1/chat/completions", completions, methods=["POST"]),
    ]


def _replies(chat: ChatRequest, answers: Answers, results: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """Each choice's text, and its `finish_reason`."""
    for result in results:
        if result.get("problem") and not result["generated_text"]:  # A tool would store the empty text.
            raise Refusal(422, f"No caption was written: {result['problem']}", "no_caption")
    styles = chat.parameters.keywords["style"]
    count = len(results) // len(styles)
    replies = []
    for index in range(count):
        texts = [result["generated_text"] for result in results[index::count]]
        cut_off = any(candidate.cut_off for _, candidate in answers[index::count])
        if chat.fields:
            text = filled(chat.fields, dict(zip(styles, texts, strict=True)))
        else:
            (text,) = texts
            for stop in chat.stops:
                text = text.partition(stop)[0]
        is_limited = "max_new_tokens" in chat.parameters.generate_kwargs
        replies.append((text, "length" if cut_off and is_limited else "stop"))
    return replies


def _whole(head: dict[str, Any], replies: list[tuple[str, str]]) -> Response:
    choices = [
        {"index": index, "message": {"role": "assistant", "content": text}, "logprobs": None, "finish_reason": reason}
        for index, (text, reason) in enumerate(replies)
    ]
    return json_response({**head, "object": "chat.completion", "choices": choices, "usage": _USAGE})


def _streamed(head: dict[str, Any], replies: list[tuple[str, str]], with_usage: bool) -> Response:
    """A caption is checked and chosen once it is whole, so it comes in one piece, and an error keeps its status."""
    chunks: list[dict[str, Any]] = []
    for index, (text, reason) in enumerate(replies):
        for delta, finish in (({"role": "assistant", "content": text}, None), ({}, reason)):
            chunks.append({"choices": [{"index": index, "delta": delta, "logprobs": None, "finish_reason": finish}]})
    if with_usage:
        chunks.append({"choices": [], "usage": _USAGE})
    events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return Response("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]), media_type="text/event-stream")
