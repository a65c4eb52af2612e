"""`/caption`, its limits, and the commands that start it."""

import base64
import json
import socket
import threading
from urllib.request import urlopen

import pytest
from servers import data_url, png, running, send

from hf_prompt_caption import serving
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.web.app import build
from hf_prompt_caption.web.server import Server


def test_it_gives_the_pipelines_caption_however_the_request_is_spelled(tiny_url, tiny_captioner, photo_files):
    content = photo_files[0].read_bytes()
    picture, keywords = base64.b64encode(content).decode(), {"style": "negative", "max_words": 4}
    expected = tiny_captioner(photo_files[0], **keywords)
    request = json.dumps({"inputs": picture, "parameters": keywords}).encode()
    assert json.load(urlopen(f"{tiny_url}/caption", request)) == expected
    assert send(tiny_url, "/caption?style=negative&max_words=4", content)[1] == expected
    as_text = {"inputs": data_url(content), "parameters": {**keywords, "max_words": "4", "confidence": "false"}}
    assert serving.answer(tiny_captioner, as_text) == expected

    search = {"num_beams": 2, "num_return_sequences": 2, "max_length": 5}
    expected = tiny_captioner(photo_files[0], generate_kwargs=search)
    for name in ("generate_kwargs", "generation_parameters"):
        for settings in (search, {key: str(value) for key, value in search.items()}, json.dumps(search)):
            assert send(tiny_url, "/caption", {"inputs": picture, "parameters": {name: settings}})[1] == expected


def test_it_reads_nothing_that_a_caller_names_and_refuses_bad_values(tiny_url, photo_files):
    picture = data_url(png())
    parameters = [
        ({"vocabulary": __file__}, "list of names"),
        ({"vocabulary": json.dumps(__file__)}, "list of names"),
        ({"images": str(photo_files[0])}, "cannot have images"),
        ({"writer": tiny_url, "writer_model": "a"}, "cannot have writer, writer_model"),
        ({"generate_kwargs": {"custom_generate": "a/b"}}, "cannot have custom"),
        ({"generate_kwargs": {"num_beams": 9999}}, "limit for num_beams"),
        ({"generate_kwargs": {"max_length": "9999"}}, "limit for max_length"),
        ({"generate_kwargs": {"do_sample": True, "temperature": 1e-45}}, "limit for temperature"),
        ({"generate_kwargs": {"do_sample": True, "top_k": 1.5}}, "whole number"),
        ({"generate_kwargs": {"do_sample": "maybe"}}, "true or false"),
        ({"generate_kwargs": {"max_new_tokens": 4}, "max_new_tokens": 5}, "given twice"),
        ({"style": "pirate"}, "Unknown style"),
        ({"confidence": "yes"}, "True or False"),
        ({"style_strength": float("nan")}, "not a number"),
        ({"entity_temperature": 2**64}, "too large"),
        ({"style_strength": "9" * 400}, "from 0 to 2"),
    ]
    for request, message in [
        ({"inputs": str(photo_files[0])}, "Paths and URLs are not read"),
        ({"inputs": f"{tiny_url}/static/cat.jpg"}, "Paths and URLs are not read"),
        ({"inputs": {"path": str(photo_files[0])}}, "Send one picture"),
        (b"{", "not JSON"),
        (b"", "is empty"),
        *(({"inputs": picture, "parameters": given}, message) for given, message in parameters),
    ]:
        status, told, _ = send(tiny_url, "/caption", request)
        assert (status, message in told["error"]) == (400, True), told
    assert send(tiny_url, f"/caption?entity_temperature={2**64 - 1}", png())[0] == 200
    assert send(tiny_url, "/caption?writer=a", png())[0] == 400
    assert {send(tiny_url, route)[0] for route in ("/static/../app.py", "/static/CREDITS.md", "/docs")} == {404}


def test_one_limit_holds_a_requests_work_and_another_its_size(url, fake):
    def status(**parameters):
        return send(url, "/caption", {"inputs": data_url(png()), "parameters": parameters})[0]

    widest = {"max_new_tokens": 512, "generate_kwargs": {"num_beams": 16}}
    assert status(style=fake.model.styles) == status(style=["negative"] * 32) == status(**widest) == 200
    assert status(style=["negative"] * 2, **widest) == status(style=["alt"] * 1000, max_new_tokens=1) == 400
    assert status(style=fake.model.styles, tiles=16) == 400

    code, told, _ = send(url, "/caption", b'{"inputs": [' + b"[]," * 1_000_000 + b"[]]}")
    assert (code, told) == (400, {"error": "The request is over the limit of 50,000 JSON values."})
    assert send(url, "/caption", b"", {"Content-Length": str(2**30)})[0] == 413
    assert len(fake.batches) == 3


def test_only_the_demo_has_a_page(fake):
    with running(build(fake)) as url:
        assert (send(url, "/health")[:2], send(url, "/")[0]) == ((200, {"status": "ok"}), 404)


@pytest.mark.parametrize(("command", "route"), [("serve", "/v1/models"), ("demo", "/")])
def test_the_commands_serve_at_the_address_that_they_print(command, route, pristine_checkpoint, monkeypatch, capsys):
    seen, run = [], Server.run

    def visit_and_stop(server, app):
        thread = threading.Thread(target=run, args=[server, app])
        thread.start()
        seen.extend([server.url, send(server.url, route)[0], send(server.url, "/caption", png())[0]])
        server.stop()
        thread.join()

    monkeypatch.setattr(Server, "run", visit_and_stop)
    assert main([command, "--model", str(pristine_checkpoint), "--device", "cpu", "--port", "0"]) == 0
    assert seen[1:] == [200, 200] and seen[0] in capsys.readouterr().err


def test_a_taken_port_is_told_before_a_model_is_opened(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--model", "./nowhere", "--port", str(taken.getsockname()[1])]) == 2
    assert "Choose another --host or --port" in capsys.readouterr().err
