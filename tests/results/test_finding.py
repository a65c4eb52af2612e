"""Which files a run takes for photos, and what it says of the rest."""

import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import datasets
import pytest
import tiny
from launching import posix_only

from hf_prompt_caption.processing.images import load_image


@pytest.fixture
def found(caption, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status, out, told = caption(*arguments, "--max-new-tokens", 4)
        return status, [line.split("\t")[0] for line in out.splitlines()], told

    return run


def make(*names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        tiny.photo(0).save(name)


def test_what_pillow_reads_is_captioned_and_the_rest_is_counted(found):
    make("p/a.mpo", "p/b.jp2", "p/c.tga", "p/d.png", "p/d.tga", "p/d-masklabel.png")
    for name in ("e.jxl", "f.dng", "g.DNG", "d.txt"):
        Path("p", name).touch()
    status, names, told = found("p")
    assert (status, names) == (0, ["p/a.mpo", "p/b.jp2", "p/c.tga", "p/d.png"])
    for part in (".jxl files, which are not read (1)", ".dng files, which are not read (2)", "masks (1)", "format (1)"):
        assert part in told


@posix_only
@pytest.mark.parametrize("source", ["p", "p/**/*.jpg"])
def test_loops_pipes_and_closed_folders_are_reported(found, monkeypatch, source):
    make("p/a.jpg", "p/q/b.jpg", "p/closed/c.jpg")
    for link, target in {"p/again": ".", "p/q/up": "..", "p/also": "q", "p/self": "self"}.items():
        os.symlink(target, link)
    os.mkfifo("p/pipe.jpg")
    real = os.scandir

    def scandir(path="."):
        if str(path).endswith("closed"):  # Permissions do not stop root.
            raise PermissionError
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    status, names, told = found(source)
    assert (status, names) == (1, ["p/a.jpg", "p/q/b.jpg"])
    assert all(part in told for part in ("cannot be read (1): p/closed", "devices (1): p/pipe.jpg", "already read (3)"))


def test_names_are_found_as_people_type_them(found):
    make("[2024] trip/a.jpg", "e\u0301.jpg", "b.jpg")
    assert found("[2024] trip/*.jpg")[1] == found("[2024] t*/*.jpg")[1] == [str(Path("[2024] trip/a.jpg"))]
    Path("list.csv").write_text('file_name,t\n"""b.jpg""",1\n\u00e9.jpg,2', "utf-8")
    Path("list.txt").write_text('"b.jpg"\r\n\r\n\u00e9.jpg', "utf-8")
    Path("table.txt").write_text("Image\tt\nb.jpg\t1\n\u00e9.jpg\t2", "utf-8")
    for manifest in ("list.csv", "list.txt", "table.txt"):
        assert (found(manifest)[0], len(found(manifest)[1])) == (0, 2)
    Path("list.xlsx").write_bytes(b"PK")
    assert "is a spreadsheet. Save it as CSV" in found("list.xlsx")[2]


def test_the_documented_call_loads_every_row_of_the_metadata(found, tmp_path):
    make("p/train/a.jpg", "p/test/b.jpg", "p/train at station.jpg", "p/c.jpg")
    found("p", "--output", "p/metadata.jsonl")
    data = datasets.load_dataset(
        "imagefolder", data_files={"train": "p/**"}, split="train", cache_dir=tmp_path / "cache"
    )
    assert len([text for text in data["text"] if text]) == 4


def test_a_url_is_quoted_retried_and_given_up_in_time(photo_files, monkeypatch):
    asked = []

    class Server(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(429 if len(asked) == 1 else 200)
            self.send_header("Retry-After", "0")
            self.end_headers()
            for piece in [b"x"] * 30 if "slow" in self.path else [photo_files[0].read_bytes()]:
                try:
                    self.wfile.write(piece)
                except OSError:
                    return
                time.sleep(0.1)

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert load_image(f"{url}/a ñ%2B.png?b=1&c").tobytes() == load_image(photo_files[0]).tobytes()
        assert asked == ["/a%20%C3%B1%2B.png?b=1&c"] * 2
        with pytest.raises(OSError, match="timed out"):
            load_image(f"{url}/slow", timeout=0.5)
        server.shutdown()
