"""Pictures a second through a server that takes 0.2 s a request, with one request at a time and with eight.

python benchmarks/writer_throughput.py PICTURE_FOLDER --output results/writer-throughput.json
"""

import argparse
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from transformers import pipeline

from hf_prompt_caption.data.photo_files import image_files

SECONDS = 0.2
_REPLY = json.dumps({"choices": [{"message": {"content": "A dog sleeps on a rug."}, "finish_reason": "stop"}]})


class SlowHandler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(SECONDS)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(_REPLY.encode())

    def log_message(self, *_: object) -> None:
        pass


class SlowServer(ThreadingHTTPServer):
    request_queue_size = 64


def pictures_a_second(address: str, pictures: list[Path], concurrency: int) -> float:
    captioner = pipeline("image-to-text", writer=address, writer_model="slow", writer_concurrency=concurrency)
    start = time.perf_counter()
    results = captioner(pictures)
    seconds = time.perf_counter() - start
    if not all(own[0]["generated_text"] for own in results):
        raise SystemExit("A picture got no caption.")
    return len(pictures) / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--pictures", type=int, default=160)
    args = parser.parse_args()
    pictures = image_files(args.folder)[: args.pictures]
    with SlowServer(("127.0.0.1", 0), SlowHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        one, eight = (pictures_a_second(address, pictures, concurrency) for concurrency in (1, 8))
        server.shutdown()
    figures = {"pictures": len(pictures), "seconds_a_request": SECONDS, "one": round(one, 2), "eight": round(eight, 2)}
    figures["gain"] = round(eight / one, 1)
    args.output.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
    print(figures)
