"""The application of `prompt-caption serve` and `prompt-caption demo`."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..pipeline import PromptCaptionPipeline
from ..serving import MAX_BODY_BYTES, read_body, read_parameters
from .chat import chat_routes
from .demo import demo_routes
from .responses import application, body_of, json_response
from .service import Service, while_connected


def build(captioner: PromptCaptionPipeline, batch_size: int = 8, with_demo: bool = False) -> Starlette:
    """It has no protections of its own: `Server.run` adds them."""
    service = Service(captioner, batch_size)

    async def health(request: Request) -> Response:
        return json_response({"status": "ok"})

    async def caption(request: Request) -> Response:
        with service.admitted():
            asked = await service.in_thread(read_body, await body_of(request, MAX_BODY_BYTES), request.query_params)
            parameters = read_parameters(captioner, asked["parameters"])
            prepared = await service.prepare(asked["inputs"], parameters)
            answers = await while_connected(request, service.caption(prepared, parameters))
        return json_response(captioner.postprocess(answers))

    routes = [Route("/health", health), Route("/caption", caption, methods=["POST"]), *chat_routes(service)]
    return application([*routes, *demo_routes(service)] if with_demo else routes)
