"""Who a server lets in. Every request goes to the loopback address, and only its headers name other hosts."""

import ast
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from servers import png, running, send

from hf_prompt_caption import web
from hf_prompt_caption.web.app import build
from hf_prompt_caption.web.security import Access


def test_a_foreign_host_or_origin_is_refused(url, fake):
    port = urlsplit(url).port
    for headers in [
        {"Host": "other.example"},
        {"Host": f"localhost.other.example:{port}"},
        {"Host": "[::1"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
    ]:
        for route, body in [("/", None), ("/caption", png()), ("/v1/models", None)]:
            status, told, replied = send(url, route, body, headers)
            assert (status, "--allow-host" in str(told), replied["Access-Control-Allow-Origin"]) == (403, True, None)
    assert fake.batches == []
    for host in (f"localhost:{port}", f"LOCALHOST:{port}", f"[::1]:{port}"):
        assert send(url, "/caption", png(), {"Host": host, "Origin": f"http://{host}"})[0] == 200


def test_a_named_host_may_reach_it_and_its_pages_may_call_it(fake):
    with running(build(fake), Access.of("127.0.0.1", ["https://Photos.example:8443/"])) as url:
        assert send(url, "/health", headers={"Host": "photos.example"})[0] == 200
        origin = {"Origin": "https://photos.example"}
        preflight = origin | {"Access-Control-Request-Method": "POST"}
        for status, _, headers in (
            send(url, "/caption", png(), origin),
            send(url, "/caption", None, preflight, "OPTIONS"),
        ):
            assert (status, headers["Access-Control-Allow-Origin"]) == (200, "https://photos.example")
        assert send(url, "/caption", png(), {"Origin": "https://photos.example.other.example"})[0] == 403
    with pytest.raises(ValueError, match="not a host's name"):
        Access.of("127.0.0.1", ["*"])


def test_a_host_that_others_can_reach_has_a_token_unless_that_is_turned_off(monkeypatch):
    assert [Access.of(host).token for host in ("127.0.0.1", "localhost", "[::1]")] == [None] * 3
    tokens = {Access.of(host).token for host in ("0.0.0.0", "::", "", "192.0.2.7", "photos.example")}
    assert len(tokens) == 5 and min(map(len, tokens)) >= 32
    assert Access.of("0.0.0.0", no_token=True).token is None
    assert Access.of("0.0.0.0").allows_host("192.0.2.7:8000") and not Access().allows_host("192.0.2.7:8000")
    assert not Access.of("0.0.0.0").allows_host("other.example")
    monkeypatch.setenv("PROMPT_CAPTION_TOKEN", "mine")
    assert Access.of("0.0.0.0").token == Access.of("127.0.0.1").token == "mine"


def test_the_token_is_an_api_key_or_comes_in_a_link(fake):
    with running(build(fake, with_demo=True), Access(token="right")) as url:
        for route in ("/", "/?token=wrong", "/?token=%C3%A9", "/model", "/static/cat.jpg", "/v1/models"):
            assert send(url, route)[0] == 401
        status, told, _ = send(url, "/v1/models", headers={"Authorization": "Bearer wrong"})
        assert (status, told["error"]["code"]) == (401, "invalid_api_key")
        assert send(url, "/caption", png(), {"Authorization": "Bearer right"})[0] == send(url, "/health")[0] == 200

        status, _, headers = send(url, "/?token=right")
        assert (status, headers["Location"], "HttpOnly" in headers["Set-Cookie"]) == (303, "./", True)
        assert send(url, "/", headers={"Cookie": headers["Set-Cookie"].split(";")[0]})[0] == 200


def test_every_response_confines_its_page(url):
    for route in ("/", "/static/demo.js", "/nowhere"):
        headers = send(url, route)[2]
        assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(headers["Content-Security-Policy"].split("; "))
        assert (headers["X-Content-Type-Options"], headers["Cross-Origin-Resource-Policy"]) == (
            "nosniff",
            "same-origin",
        )


def test_the_protections_import_nothing_of_the_model():
    light = {"security", "server", "responses"}
    for name in light:
        tree = ast.parse(Path(web.__file__).with_name(f"{name}.py").read_bytes())
        assert {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level} <= light
