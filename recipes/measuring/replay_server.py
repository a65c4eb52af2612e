"""An OpenAI-compatible server that replays written replies, and records the requests that have none yet.

Each round is a folder of parts. A part has `requests.txt` and the pictures as they were sent, and whoever stands in for
the model adds `replies.txt`.
"""

import base64
import hashlib
import io
import json
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from PIL import Image

_PICTURES_IN_A_PART = 10
_HEADING = """Answer each request as if it were the only one. Write replies.txt, with one line for each:
its number, a space, and the reply.
A request is the message above it, with any {} filled in by the words after its number.
"""


class Asked(NamedTuple):
    picture: str  # A data URL, or "".
    text: str

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:16]


class Replay:
    def __init__(self, folder: Path, is_last_round: bool = False) -> None:
        self.folder, self.is_last_round = folder, is_last_round
        self.replies: dict[str, str] = {}
        self.asked: set[Asked] = set()
        for index in sorted(folder.glob("round-*/part-*.json")):
            keys = json.loads(index.read_bytes())
            for line in (index.with_suffix("") / "replies.txt").read_text(encoding="utf-8").splitlines():
                if line.strip():
                    number, reply = line.split(maxsplit=1)
                    self.replies[keys[number]] = reply

    @property
    def unanswered(self) -> list[Asked]:
        return sorted(one for one in self.asked if one.key not in self.replies)

    @property
    def is_waiting(self) -> bool:
        return bool(self.unanswered) and not self.is_last_round

    @contextmanager
    def serving(self) -> Iterator[str]:
        replay = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                (message,) = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
                content = message["content"]
                is_text = isinstance(content, str)
                asked = Asked("", content) if is_text else Asked(content[0]["image_url"]["url"], content[1]["text"])
                replay.asked.add(asked)
                reply = replay.replies.get(asked.key)
                answer = {"refusal": "It has not been answered yet."} if reply is None else {"content": reply}
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"choices": [{"message": answer, "finish_reason": "stop"}]}).encode())

            def log_message(self, *_: object) -> None:
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}/v1"
            server.shutdown()

    def record(self) -> Path:
        """Write the unanswered requests as the next round."""
        folder = self.folder / f"round-{len(list(self.folder.glob('round-*'))) + 1}"
        pictures = list(dict.fromkeys(one.picture for one in self.unanswered))
        for number, start in enumerate(range(0, len(pictures), _PICTURES_IN_A_PART), 1):
            own = pictures[start : start + _PICTURES_IN_A_PART]
            _write_part(folder / f"part-{number}", own, [one for one in self.unanswered if one.picture in own])
        return folder


def _write_part(folder: Path, pictures: list[str], requests: list[Asked]) -> None:
    folder.mkdir(parents=True)
    for number, url in enumerate(pictures, 1):
        if url:
            Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).save(folder / f"{number}.png")

    # Each distinct message stands once. A paragraph that only one request has is left as a gap in it.
    uses = Counter(paragraph for one in requests for paragraph in one.text.split("\n\n"))
    by_message = defaultdict(list)
    for one in requests:
        paragraphs = one.text.split("\n\n")
        own = [paragraph for paragraph in paragraphs if uses[paragraph] == 1 and not one.picture]
        own = own if len(own) < len(paragraphs) else []
        by_message["\n\n".join("{}" if paragraph in own else paragraph for paragraph in paragraphs)].append((one, own))

    lines, keys = [_HEADING], {}
    for place, (message, members) in enumerate(by_message.items(), 1):
        lines += [f"===== Message {place} =====", message, "----- Requests -----"]
        for count, (one, own) in enumerate(members, 1):
            picture = pictures.index(one.picture) + 1
            number = f"{picture if one.picture else count}.{place}"
            keys[number] = one.key
            lines.append(f"{number} " + (f"with {picture}.png" if one.picture else " {} ".join(own)))
        lines.append("")
    (folder / "requests.txt").write_text("\n".join(lines), encoding="utf-8")
    folder.with_suffix(".json").write_text(json.dumps(keys), encoding="utf-8")
