"""What goes to a server, and what happens when it is busy, broken or gone."""

import pickle
import shutil
import threading
import time

import pytest
import tiny
from chat_server import CAPTION, HANG_UP, ChatServer, Raw, completion, error
from outside import run_outside
from PIL import Image

from hf_prompt_caption import bundled
from hf_prompt_caption.hub.remote_code import add_code
from hf_prompt_caption.writers.server import BACK_OFF

PHOTO = tiny.photo(0)
KEY = "sk-secret-123"


def text_of(results):
    return results[0]["generated_text"]


def test_a_caption_comes_from_the_server_and_nothing_local_is_loaded(with_writer, chat_server):
    captioner = with_writer()
    assert captioner(PHOTO) == [{"generated_text": CAPTION, "style": "factual", "entities": [], "entity_scores": []}]
    (asked,) = chat_server.asked
    assert asked.path == "/v1/chat/completions"
    assert (asked.body["model"], asked.body["temperature"], asked.picture.size) == ("model.gguf", 0, PHOTO.size)
    assert not captioner.model.is_loaded


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
def test_the_address_may_be_spelled_as_users_copy_it(with_writer, chat_server, ending):
    with_writer(writer=chat_server.url.removesuffix("/v1") + ending)(PHOTO)
    assert [one.path for one in chat_server.listed + chat_server.asked] == ["/v1/models", "/v1/chat/completions"]


@pytest.mark.parametrize("form", ["{}/v1", "ftp://{}", f"http://me:{KEY}@{{}}/v1", f"http://{{}}/v1?key={KEY}"])
def test_a_bad_address_is_refused_without_repeating_a_key(with_writer, chat_server, form):
    with pytest.raises(ValueError, match="address") as raised:
        with_writer(writer=form.format(f"127.0.0.1:{chat_server.server_port}"))
    assert KEY not in str(raised.value)
    assert not chat_server.listed


def test_one_of_several_models_must_be_named(with_writer, chat_server):
    chat_server.models = ["llava", "qwen3-vl"]
    with pytest.raises(ValueError, match=r"2 models: llava, qwen3-vl.*writer_model"):
        with_writer()
    with_writer(writer_model="qwen3-vl")(PHOTO)
    assert chat_server.asked[0].body["model"] == "qwen3-vl"


@pytest.mark.parametrize(
    "keywords",
    [{"writer": None, "writer_model": "a"}, {"writer": ""}, {"writer_concurrency": 0}, {"writer_timeout": "1"}],
)
def test_bad_keywords_are_refused_by_name(with_writer, keywords):
    with pytest.raises(ValueError, match=[*keywords][-1]):
        with_writer(**keywords)


def test_a_picture_is_sent_reduced_upright_and_without_metadata(with_writer, chat_server, tmp_path):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x013B: "secret artist"})
    for size in [(3000, 1500), (90, 60)]:
        tiny.photo(0).resize(size).save(tmp_path / "secret.jpg", exif=exif, comment="secret note", xmp=b"secret xmp")
        with_writer()(tmp_path / "secret.jpg")
    assert [asked.picture.size for asked in chat_server.asked] == [(640, 1280), (60, 90)]
    for asked in chat_server.asked:
        assert b"secret" not in asked.file + asked.text.encode()
        assert not asked.picture.info.keys() & {"exif", "comment", "xmp", "icc_profile"}


def test_only_its_own_key_is_sent_and_it_is_never_kept(with_writer, chat_server, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for name in ("HF_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "other")
    with_writer()(PHOTO)
    for asked in chat_server.listed + chat_server.asked:
        assert "Authorization" not in asked.headers
        assert "other" not in str(asked.headers)

    monkeypatch.setenv("PROMPT_CAPTION_API_KEY", f"{KEY}\n")
    captioner = with_writer()
    chat_server.say(error(401, f"Incorrect API key provided: {KEY}"))
    with pytest.raises(OSError, match=r"401.*\[key\].*PROMPT_CAPTION_API_KEY"):
        captioner(PHOTO)
    assert [asked.headers["Authorization"] for asked in chat_server.asked] == [f"Bearer {KEY}"]
    assert KEY.encode() not in pickle.dumps(captioner.chat_model)


def test_nothing_goes_to_a_proxy_or_follows_a_redirect(with_writer, chat_server, monkeypatch):
    with ChatServer() as other:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        chat_server.say(CAPTION, Raw(307, headers=[("Location", f"{other.url}/chat/completions")]))
        captioner = with_writer()
        assert text_of(captioner(PHOTO)) == CAPTION
        with pytest.raises(OSError, match=r"307.*only to the address that you give"):
            captioner(PHOTO)
        assert not other.asked + other.listed


def test_only_the_pipelines_maker_chooses_the_writer(with_writer, chat_server):
    captioner = with_writer()
    for call in (lambda: captioner(PHOTO, writer="x"), lambda: captioner({"image": PHOTO, "writer": "x"})):
        with pytest.raises(TypeError, match="writer"):
            call()
    assert not chat_server.asked


def test_a_checkpoint_cannot_choose_the_writer(checkpoint, chat_server, with_writer):
    config = checkpoint / "config.json"
    params = f'"task_specific_params": {{"image-to-text": {{"writer": "{chat_server.url}"}}}}'
    config.write_text(config.read_text().replace("{", f'{{"writer": "{chat_server.url}", {params},', 1))
    with_writer(model=checkpoint, writer=None)(PHOTO)
    assert not chat_server.asked + chat_server.listed


@pytest.mark.parametrize("keywords, at_once", [({}, 8), ({"writer_concurrency": 2, "batch_size": 16}, 2)])
def test_requests_run_together_up_to_the_limit_and_keep_their_order(with_writer, chat_server, keywords, at_once):
    meeting, running, counts = threading.Barrier(at_once), [], []

    def answer(asked):
        running.append(asked)
        counts.append(len(running))
        meeting.wait(10)
        running.pop()
        return f"A picture of width {asked.picture.width}."

    chat_server.say(answer)
    results = with_writer(**keywords)([tiny.photo(0, (width, 40)) for width in range(40, 56)])
    assert [*map(text_of, results)] == [f"A picture of width {width}." for width in range(40, 56)]
    assert max(counts) == at_once


def test_it_backs_off_while_the_server_is_busy(with_writer, chat_server):
    captioner, start = with_writer(), time.monotonic()
    busy = error(429, "Slow down", [("Retry-After", "1")])
    chat_server.say(busy, error(503, "Loading model"), Raw(502, "<html>", [("Retry-After", "soon")]), HANG_UP, CAPTION)
    assert text_of(captioner(PHOTO)) == CAPTION
    assert time.monotonic() - start >= 1


@pytest.mark.parametrize(
    "answer, cause, requests",
    [
        (error(429, "Slow down"), "429: 'Slow down'", len(BACK_OFF) + 1),
        (error(429, "Quota", [("Retry-After", "3600")]), "429: 'Quota'", 1),
        (error(500, "image input is not supported"), "500: 'image input is not supported'", len(BACK_OFF) + 2),
        (error(400, "not a multimodal model"), "400: 'not a multimodal model'", 2),
        (Raw(404, {"error": "model not found"}), "404: 'model not found'.*writer_model", 1),
        (HANG_UP, "Cannot reach the writer at http://127.0.0.1.*closed", len(BACK_OFF) + 1),
        *[
            (Raw(200, body), "no chat completion", 4)
            for body in ["", "<html>", '{"choices": [', [], {"choices": []}, {"choices": [{"message": "A dog."}]}]
        ],
        (completion(5), "no chat completion", 4),
    ],
)
def test_a_server_that_answers_nothing_stops_with_its_cause(with_writer, chat_server, answer, cause, requests):
    chat_server.say(answer)
    with pytest.raises(OSError, match=cause):
        with_writer()(PHOTO)
    assert len(chat_server.asked) == requests


def test_a_server_that_is_gone_stops_with_its_cause(with_writer):
    with ChatServer() as server:
        captioner = with_writer(writer=server.url)
    for call in (lambda: captioner(PHOTO), lambda: with_writer(writer=server.url)):
        with pytest.raises(OSError, match=f"Cannot reach the writer at {server.url}"):
            call()


def test_a_stall_is_tried_again_and_then_stops_the_run(with_writer, chat_server):
    captioner = with_writer(writer_timeout=0.5, writer_concurrency=1)
    chat_server.say(chat_server.stall, CAPTION)
    assert text_of(captioner(PHOTO)) == CAPTION
    chat_server.say(chat_server.stall)
    with pytest.raises(OSError, match=r"no reply within 0.5 seconds"):
        captioner(PHOTO, style=["short", "long", "alt"])
    assert len(chat_server.asked) <= 4


def test_one_error_ends_the_wait_for_the_others(with_writer, chat_server):
    captioner, start = with_writer(), time.monotonic()
    chat_server.say(chat_server.stall, error(401, "No key"))
    with pytest.raises(OSError, match="401"):
        captioner([PHOTO, PHOTO])
    assert time.monotonic() - start < 10


@pytest.mark.parametrize("failure", [error(400, "Bad picture"), error(500, "Bad picture"), Raw(200, "Bad picture")])
def test_a_picture_that_the_server_cannot_take_costs_only_itself(with_writer, chat_server, failure, caplog):
    chat_server.say(lambda asked: failure if asked.picture.width == 50 else CAPTION)
    bad, good = with_writer(batch_size=1)([tiny.photo(0, (50, 40)), PHOTO])
    assert (text_of(bad), text_of(good)) == ("", CAPTION)
    assert "Bad picture" in bad[0]["problem"]
    assert "Bad picture" in caplog.text


def test_the_shapes_of_reply_that_servers_give(with_writer, chat_server):
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": CAPTION}]
    captioner = with_writer()
    for answers in ([completion(parts)], [completion(CAPTION, None, reasoning="Hm.")], [Raw(200, "{"), f" {CAPTION}"]):
        chat_server.say(*answers)
        assert text_of(captioner(PHOTO)) == CAPTION


@pytest.mark.parametrize("reply", [completion(None, refusal="Not this one."), completion("A man", "content_filter")])
def test_a_servers_own_refusal_is_not_asked_again(with_writer, chat_server, reply):
    chat_server.say(reply)
    (result,) = with_writer()(PHOTO)
    assert (result["generated_text"], len(chat_server.asked)) == ("", 1)
    assert "refused" in result["problem"]


@pytest.mark.parametrize("reply", [completion("", "length", reasoning_content="Hm"), completion("<think>Hm", "length")])
def test_a_model_that_reasons_is_given_room_unless_the_user_set_a_limit(with_writer, chat_server, reply):
    chat_server.say(lambda asked: reply if "max_tokens" in asked.body else CAPTION)
    captioner = with_writer()
    assert [text_of(captioner(PHOTO)) for _ in range(2)] == [CAPTION] * 2
    assert len(chat_server.asked) == 3
    assert "cut off" in captioner(PHOTO, max_new_tokens=20)[0]["problem"]


def test_it_leaves_out_what_a_server_says_it_does_not_support(with_writer, chat_server):
    def answer(asked):
        unsupported = sorted(asked.body.keys() & {"max_tokens", "temperature"})
        return error(400, "No.", code="unsupported_parameter", param=unsupported[0]) if unsupported else CAPTION

    chat_server.say(answer)
    assert text_of(with_writer()(PHOTO, max_new_tokens=50)) == CAPTION
    assert chat_server.asked[-1].body["max_completion_tokens"] == 50


def test_an_export_takes_a_writer_without_the_package_or_any_download(chat_server, tmp_path):
    add_code(shutil.copytree(bundled(), tmp_path / "export"))
    PHOTO.save(tmp_path / "photo.png")
    program = """
from transformers import pipeline
captioner = pipeline("image-to-text", model="export", trust_remote_code=True, writer=sys.argv[1])
print(json.dumps(captioner("photo.png", style="negative+short")))
"""
    assert text_of(run_outside(program, chat_server.url, home=tmp_path / "home", HF_HUB_OFFLINE="1")) == CAPTION
