"""What the routes share: the captioner, its styles, and the way from a request to its captions."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

from ..captioning.styles import PLAIN_STYLE
from ..pipeline import Answers, Prepared, PromptCaptionPipeline
from ..serving import Parameters, read_picture, styles_of
from ..text.sentences import LENGTHS
from .batching import Batcher
from .responses import Refusal

MAX_REQUESTS = 64  # At once, running or waiting.
_READERS = 2  # Threads that decode pictures, each of which can take a gigabyte.
_NOT_VOICES = (PLAIN_STYLE, "alt", "text")  # They can be mixed with a length, but nobody looks for that in a list.
_Result = TypeVar("_Result")


class Service:
    def __init__(self, captioner: PromptCaptionPipeline, batch_size: int) -> None:
        self.captioner = captioner
        self.styles = styles_of(captioner)
        self.voices = [name for name in self.styles.by_name if name not in _NOT_VOICES and self._mixes(name)]
        self._batcher = Batcher(captioner, batch_size)
        self._readers = ThreadPoolExecutor(_READERS, "reader")
        self._most_requests = max(MAX_REQUESTS, 2 * batch_size)
        self._requests = 0

    def _mixes(self, name: str) -> bool:
        try:
            self.styles.named(f"{name}+{next(iter(LENGTHS))}")
        except ValueError:
            return False
        return True

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if self._requests >= self._most_requests:
            message = f"The server has {self._most_requests} requests already. Try again shortly."
            raise Refusal(429, message, "rate_limit_exceeded", {"Retry-After": "5"})
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    async def in_thread(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._readers, function, *arguments)

    async def prepare(self, picture: object, parameters: Parameters, field: str = "inputs") -> Prepared:
        """`field` is where the caller put the picture."""
        return await self.in_thread(
            lambda: self.captioner.preprocess({**parameters.keywords, "image": read_picture(picture, field)})
        )

    async def caption(self, prepared: Prepared, parameters: Parameters) -> Answers:
        return await self._batcher.caption(prepared, parameters.generate_kwargs, parameters.work)


async def while_connected(request: Request, work: Coroutine[Any, Any, _Result]) -> _Result:
    """Give up `work` if the caller leaves. The request's body must have been read."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
