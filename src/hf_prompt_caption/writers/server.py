"""A chat model on an OpenAI-compatible server, such as Ollama, llama.cpp or vLLM."""

import json
import random
import ssl
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from http.client import HTTPException
from typing import Any

from PIL import Image

from ..checks import check_count
from ..processing.downloads import seconds_to_wait
from ..text.replies import has_reasoning
from .chat import Question, Reply, picture_of
from .connection import KEY_VARIABLE, Connections, Response, api_key, base_address
from .instructions import MAX_NEW_TOKENS

CONCURRENCY = 8
MAX_CONCURRENCY = 256
TIMEOUT = 300.0
BACK_OFF = (0.5, 1.0, 2.0, 4.0, 8.0)  # The seconds before each further try.
_LONGEST_WAIT = 120.0  # That a server may ask for.
_ABOUT_THE_REQUEST = (400, 413, 415, 422)
_TRIAL = "Name the colour grey, in one word."
_IF_SLOW = "If it is only slow, raise `writer_timeout` or lower `writer_concurrency`."
_ADVICE = {
    401: f"Put its key in {KEY_VARIABLE}.",
    403: f"Put its key in {KEY_VARIABLE}.",
    404: "Check the address, which usually ends in /v1, and `writer_model` (--writer-model).",
    429: "Try later, or lower `writer_concurrency` (--writer-concurrency).",
}


class WriterError(OSError):
    """The writer can caption nothing, so the run stops."""


class _RequestFailed(WriterError):
    """One request came to nothing. That may be its picture's fault."""


class _Malformed(Exception):
    pass


@dataclass
class Server:
    address: str
    model: str | None = None  # None is the only one that it lists.
    concurrency: int = CONCURRENCY
    timeout: float = TIMEOUT
    # What its replies have shown it to need.
    _reasons: bool = field(default=False, init=False)
    _unsupported: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        self.address = base_address(self.address)
        check_count("writer_concurrency", self.concurrency, 1)
        if self.concurrency > MAX_CONCURRENCY:
            raise ValueError(f"writer_concurrency can be at most {MAX_CONCURRENCY}, not {self.concurrency}.")
        if isinstance(self.timeout, bool) or not isinstance(self.timeout, int | float) or not 0 < self.timeout < 1e6:
            raise ValueError(f"writer_timeout must be a number of seconds above 0, not {self.timeout!r:.80}.")
        if self.model is None:
            self.model = self._only_model()

    @property
    def batch_size(self) -> int:
        return self.concurrency

    def reply(self, questions: Sequence[Question]) -> list[Reply]:
        connections = Connections(self.address, self.timeout)
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                futures = [pool.submit(self._reply, connections, question) for question in questions]
                for future in as_completed(futures):  # So that the first error ends the others' waiting.
                    future.result()
            finally:
                connections.stop()
                pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]

    def _reply(self, connections: Connections, question: Question) -> Reply:
        """A failure costs only its picture if the server still answers about a grey square."""
        try:
            return self._ask(connections, question, BACK_OFF)
        except _RequestFailed as failure:
            square = None if question.picture is None else picture_of(Image.new("RGB", (64, 64), "grey"))
            try:
                self._ask(connections, replace(question, text=_TRIAL, picture=square), back_offs=())
            except WriterError:
                raise WriterError(str(failure)) from failure.__cause__
            # A result may go to a network caller, to whom the address is of no concern.
            return Reply(problem=str(failure).replace(f" at {self.address}", ""))

    def _only_model(self) -> str:
        response = self._send(Connections(self.address, self.timeout), "/models", None, BACK_OFF)
        try:
            names = [str(entry["id"]) for entry in json.loads(response.body)["data"] or ()]
        except (ValueError, KeyError, TypeError) as error:
            raise WriterError(self._said(response, f"That is no list of models. {_ADVICE[404]}")) from error
        if len(names) != 1:
            listed = f"{len(names)} models: {', '.join(names[:20])}" if names else "no model"
            raise ValueError(f"{self.address} lists {listed}. Name one with `writer_model` (--writer-model).")
        return names[0]

    def _ask(self, connections: Connections, question: Question, back_offs: Sequence[float]) -> Reply:
        malformed = 0
        while True:
            body = self._body(question)
            response = self._send(connections, "/chat/completions", body, back_offs)
            if response.status != 200:
                parameter = _unsupported_parameter(response)
                is_optional = parameter == "max_tokens" or (parameter == "temperature" and not question.temperature)
                if not is_optional or parameter not in body:
                    raise _RequestFailed(self._said(response))
                self._unsupported.add(parameter)
                continue
            try:
                reply, has_reasoned = _read_completion(response.body)
            except _Malformed as error:
                malformed += 1
                if malformed > 1:
                    raise _RequestFailed(self._said(response, "That is no chat completion.")) from error
                continue
            is_our_limit = question.max_new_tokens is None and body.keys() & {"max_tokens", "max_completion_tokens"}
            if not (reply.cut_off and has_reasoned and is_our_limit):
                return reply
            self._reasons = True

    def _body(self, question: Question) -> dict[str, Any]:
        content: Any = question.text
        if question.picture is not None:
            picture = {"type": "image_url", "image_url": {"url": question.picture.encodings["data_url"]}}
            content = [picture, {"type": "text", "text": question.text}]
        body = {"model": self.model, "messages": [{"role": "user", "content": content}], "stream": False}
        # A model's reasoning counts towards the limit, and may take any number of tokens.
        limit = question.max_new_tokens or (None if self._reasons else MAX_NEW_TOKENS)
        is_greedy_refused = question.temperature == 0 and "temperature" in self._unsupported
        settings = {
            "max_completion_tokens" if "max_tokens" in self._unsupported else "max_tokens": limit,
            "temperature": None if is_greedy_refused else question.temperature,
            "top_p": question.top_p,
            "seed": None if question.seed is None else question.seed % 2**31,
        }
        return body | {key: value for key, value in settings.items() if value is not None}

    def _send(
        self, connections: Connections, path: str, body: dict[str, Any] | None, back_offs: Sequence[float]
    ) -> Response:
        """A success, or the server's objection to this very request. It backs off while the server is busy."""
        has_timed_out = False
        for back_off in (*back_offs, None):
            failure: WriterError
            asked = 0.0
            try:
                response = connections.request(path, body)
            except TimeoutError as error:
                failure = _RequestFailed(f"The writer at {self.address} gave {error}. {_IF_SLOW}")
                if has_timed_out:
                    raise failure from error
                has_timed_out = True
            except (OSError, HTTPException) as error:
                cause = _printable(str(error) or type(error).__name__)
                failure = WriterError(f"Cannot reach the writer at {self.address}: {cause}. Is its server running?")
                if body is None or isinstance(error, ssl.SSLCertVerificationError):
                    raise failure from error
            else:
                status = response.status
                if status == 200 or status in _ABOUT_THE_REQUEST:
                    return response
                if 300 <= status < 400:
                    advice = (
                        f"Pictures go only to the address that you give, so not to {_printable(response.location)}."
                    )
                    raise WriterError(self._said(response, advice))
                kind = _RequestFailed if status == 500 else WriterError
                failure = kind(self._said(response, _ADVICE.get(status, "")))
                asked = _asked_wait(response)
                if (status < 500 and status not in (408, 429)) or asked > _LONGEST_WAIT:
                    raise failure
            # With jitter, so that requests that were turned away together do not come back together.
            if back_off is None or connections.stopped.wait(max(asked, back_off * random.uniform(1, 1.5))):
                break
        raise failure

    def _said(self, response: Response, advice: str = "") -> str:
        message = _error_of(response).get("message") or response.body
        return (
            f"The writer at {self.address} answered {response.status}: {_printable(str(message))!r}. {advice}".strip()
        )


def _read_completion(body: str) -> tuple[Reply, bool]:
    """With whether the model reasoned first."""
    try:
        choice = json.loads(body)["choices"][0]
        message, ending = choice["message"], choice.get("finish_reason")
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        has_reasoned = bool(message.get("reasoning_content") or message.get("reasoning") or has_reasoning(content))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise _Malformed from error
    if message.get("refusal") or ending == "content_filter":
        reason = _printable(str(message.get("refusal") or "its content filter"))
        return Reply(problem=f"The writer refused: {reason}"), False
    return Reply(content, cut_off=ending in ("length", "max_tokens", "model_length", "abort", "error")), has_reasoned


def _error_of(response: Response) -> dict[str, Any]:
    try:
        value = json.loads(response.body)
        error = value.get("error", value)
    except (ValueError, AttributeError, RecursionError):
        return {}
    return error if isinstance(error, dict) else {"message": error}


def _unsupported_parameter(response: Response) -> str:
    """OpenAI's reasoning models take no temperature, and have another name for max_tokens."""
    error = _error_of(response)
    return str(error.get("param")) if error.get("code") in ("unsupported_parameter", "unsupported_value") else ""


def _asked_wait(response: Response) -> float:
    try:
        return seconds_to_wait(response.retry_after.strip())
    except ValueError:
        return 0.0


def _printable(text: str) -> str:
    """A server's words, which may repeat the key, for a message that may be stored."""
    if api_key():
        text = text.replace(api_key(), "[key]")
    return "".join(filter(str.isprintable, " ".join(text.split())))[:300]
