"""A scripted OpenAI-compatible server on the loopback address."""

import base64
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from PIL import Image

CAPTION = "A brown dog sleeps on a red rug."


class Raw(NamedTuple):
    """A response as it is. Any other answer is a completion's text, or a function of the request that gives one."""

    status: int
    body: object = ""
    headers: tuple = ()


HANG_UP = Raw(0)


def completion(content, finish_reason="stop", **more):
    """In the shape that llama-server gives."""
    message = {"role": "assistant", "content": content, **more}
    body = {
        "choices": [{"finish_reason": finish_reason, "index": 0, "message": message}],
        "created": 1,
        "model": "model.gguf",
        "system_fingerprint": "b1",
        "object": "chat.completion",
        "usage": {"completion_tokens": 9, "prompt_tokens": 190, "total_tokens": 199},
        "id": "chatcmpl-1",
        "timings": {"prompt_n": 190, "predicted_n": 9},
    }
    return Raw(200, body)


def error(status, message, headers=(), **more):
    return Raw(status, {"error": {"code": status, "message": message, "type": "server_error", **more}}, headers)


class Asked(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        content = self.body["messages"][0]["content"]
        return content if isinstance(content, str) else content[1]["text"]

    @property
    def file(self):
        content = self.body["messages"][0]["content"]
        return None if isinstance(content, str) else base64.b64decode(content[0]["image_url"]["url"].split(",")[1])

    @property
    def picture(self):
        return Image.open(io.BytesIO(self.file))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.listed.append(Asked(self.path, dict(self.headers), {}))
        self._send(Raw(200, {"object": "list", "data": [{"id": name} for name in self.server.models]}))

    def do_POST(self):
        server = self.server
        asked = Asked(self.path, dict(self.headers), json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        with server.lock:
            server.asked.append(asked)
            answer = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        answer = answer(asked) if callable(answer) else answer
        if answer is not HANG_UP:
            self._send(answer if isinstance(answer, Raw) else completion(answer))

    def _send(self, raw):
        content = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        for name, value in [("Content-Length", len(content)), *raw.headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class ChatServer(ThreadingHTTPServer):
    """It gives each request the next of its answers, and then the last again."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models, self.listed = ["model.gguf"], []
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.say(CAPTION)

    def say(self, *answers):
        self.script, self.asked = list(answers), []

    def stall(self, _):
        self.closing.wait(30)
        return HANG_UP

    def handle_error(self, *_):
        """A client that gave up has closed its end."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
