"""The OpenAI API of `serve`, through the official client."""

import json

import openai
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from servers import FakeCaptioner, data_url, png, send

from hf_prompt_caption.web.chat_requests import read_chat
from hf_prompt_caption.web.responses import Refusal


def client_of(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)


def image(address, **more):
    return {"type": "image_url", "image_url": {"url": address, **more}}


def about(*parts):
    content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"role": "user", "content": content}


PICTURE = image(data_url(png()))


@pytest.fixture
def ask(url):
    create = client_of(url).chat.completions.create
    return lambda **fields: create(**{"model": "negative", "messages": [about(PICTURE)]} | fields)


@pytest.mark.parametrize("style", ["factual", "negative", "negative+short"])
def test_the_client_gets_the_pipelines_caption_streaming_or_not(tiny_url, tiny_captioner, photo_files, style):
    (expected,) = tiny_captioner(photo_files[0], style=style, facts={"context": "At the lake."})
    messages = [about("At the lake.", image(data_url(photo_files[0].read_bytes()), detail="high"))]
    completions = client_of(tiny_url).chat.completions
    reply = completions.create(model=style, messages=messages, max_tokens=4096, temperature=0.7)
    assert (reply.model, reply.choices[0].message.content) == (style, expected["generated_text"])
    with completions.stream(model=style, messages=messages, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.content == expected["generated_text"]
    assert (streamed.choices[0].finish_reason, streamed.usage.total_tokens) == ("stop", 0)


def test_several_choices_are_the_pipelines_samples(tiny_url, tiny_captioner, photo_files):
    settings = {"do_sample": True, "temperature": 0.9, "top_p": 1.0, "num_return_sequences": 3, "max_new_tokens": 4}
    expected = [one["generated_text"] for one in tiny_captioner(photo_files[0], seed=5, generate_kwargs=settings)]
    messages = [about(image(data_url(photo_files[0].read_bytes())))]
    reply = client_of(tiny_url).chat.completions.create(
        model="factual", messages=messages, n=3, seed=5, temperature=0.9, max_completion_tokens=4
    )
    assert [choice.message.content for choice in reply.choices] == expected
    assert len(set(expected)) > 1


def test_the_models_are_the_styles_and_their_mixes(url, fake):
    models = client_of(url).models
    names = [model.id for model in models.list()]
    assert names[:12] == fake.model.styles
    assert "negative+short" in names and "tags+short" not in names
    assert models.retrieve("humorous+long").id == "humorous+long"
    with pytest.raises(openai.NotFoundError):
        models.retrieve("owner/name")


def test_what_tools_send_as_a_matter_of_course_changes_nothing(ask, fake):
    usual = {"max_tokens": 300, "temperature": 1e-45, "top_p": 0.9, "presence_penalty": 0, "seed": -1, "user": "a"}
    tools = [{"type": "function", "function": {"name": "search"}}]
    others = {"keep_alive": "5m", "options": {"num_ctx": 4096}, "writer": "owner/name"}
    reply = ask(**usual, tools=tools, tool_choice="auto", response_format={"type": "text"}, extra_body=others)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("negative, 20 wide", "stop")
    assert fake.batches == [([{"style": ["negative"]}], {})]


def test_text_is_context_for_the_last_picture(ask, fake):
    earlier = [about("Of another day.", image(data_url(png(30)))), {"role": "assistant", "content": "A dog."}]
    messages = [{"role": "system", "content": "Be brief."}, *earlier, about("In Lisbon.", PICTURE), about("In June.")]
    assert ask(messages=messages).choices[0].message.content == "negative, 20 wide"
    assert fake.batches[-1][0][0]["facts"] == {"context": "In Lisbon. In June. Be brief."}

    long = [{"role": "developer", "content": "rule " * 1000}, about("In Lisbon.", PICTURE)]
    ask(messages=long, extra_body={"parameters": {"facts": {"place": "Belém"}, "max_words": 9}})
    (options,), _ = fake.batches[-1]
    assert options["facts"]["context"].startswith("In Lisbon. rule") and len(options["facts"]["context"]) <= 2000
    assert (options["facts"]["place"], options["max_words"]) == ("Belém", 9)


def test_a_limit_and_a_stop_end_the_caption(ask):
    assert ask(max_tokens=3).choices[0].finish_reason == "length"
    assert ask(stop=[",", "\n"]).choices[0].message.content == "negative"


def test_a_reply_in_json_has_a_caption_for_each_field(ask, url):
    class Photo(pydantic.BaseModel):
        title: str
        description: str
        alt_text: str
        keywords: list[str]

    reply = client_of(url).chat.completions.parse(model="long", messages=[about(PICTURE)], response_format=Photo, n=2)
    texts = {"title": "short, 20 wide", "description": "long, 20 wide", "alt_text": "alt, 20 wide"}
    assert [choice.message.parsed for choice in reply.choices] == [Photo(**texts, keywords=["tags", "20 wide"])] * 2
    plain = ask(response_format={"type": "json_object"}).choices[0].message.content
    assert json.loads(plain) == {"caption": "negative, 20 wide"}


RATING = {"properties": {"caption": {"type": "string"}, "rating": {"type": "number"}}, "required": ["rating"]}
BAD = [
    ({"model": "gpt-4o"}, 404, "Unknown style 'gpt-4o'"),
    ({"model": "tags+short"}, 404, "cannot be mixed"),
    ({"messages": [about("Hello")]}, 400, "Send one picture"),
    ({"messages": [about(PICTURE, PICTURE)]}, 400, "has 2"),
    ({"messages": "Hello"}, 400, "must be a list"),
    ({"messages": [about(image(__file__))]}, 400, "Paths and URLs are not read"),
    ({"messages": [about(image(data_url(b"%PDF-1.4")))]}, 400, "a PDF document"),
    ({"messages": [about({"type": "input_audio"})]}, 400, "not 'input_audio'"),
    ({"n": 17}, 400, "limit for n"),
    ({"temperature": "hot"}, 400, "must be a number"),
    ({"tool_choice": "required"}, 400, "cannot call tools"),
    ({"response_format": {"type": "json_schema", "json_schema": {"schema": RATING}}}, 400, "cannot fill 'rating'"),
    ({"extra_body": {"parameters": {"writer": "owner/name"}}}, 400, "cannot have writer"),
    ({"extra_body": {"parameters": {"vocabulary": __file__}}}, 400, "list of names"),
]


@pytest.mark.parametrize("stream", [False, True])
def test_bad_input_is_a_proper_error(ask, url, fake, stream):
    own_sample = ({"messages": [about(image(f"{url}/static/cat.jpg"))]}, 400, "Paths and URLs are not read")
    for fields, status, message in [*BAD, own_sample]:
        with pytest.raises(openai.APIStatusError) as caught:
            ask(**fields, stream=stream)
        assert (caught.value.status_code, caught.value.type) == (status, "invalid_request_error")
        assert message in caught.value.body["message"]
    assert fake.batches == []
    assert "not JSON" in send(url, "/v1/chat/completions", b"{")[1]["error"]["message"]
    assert send(url, "/v1/embeddings", {})[1]["error"]["message"] == "Not Found: POST /v1/embeddings"


def test_a_caption_that_could_not_be_written_is_an_error(ask, fake):
    fake.changes["negative"] = {"generated_text": "", "problem": "the writer refused"}
    with pytest.raises(openai.UnprocessableEntityError, match="the writer refused"):
        ask()
    fake.changes["negative"] = OSError("/home/someone/secret")
    with pytest.raises(openai.InternalServerError) as caught:
        ask()
    assert "secret" not in str(caught.value)


FIELDS = """model messages n temperature top_p max_tokens max_completion_tokens seed stop stream stream_options
    response_format parameters tool_choice""".split()
KEYS = st.sampled_from([*FIELDS, *"role content type text image_url json_schema schema properties facts".split()])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | KEYS | st.sampled_from(["user", "string"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3))


@given(st.lists(st.tuples(st.sampled_from(FIELDS), VALUES), min_size=5, max_size=5))
def test_any_json_is_read_or_refused(changes):
    for key, value in changes:
        try:
            chat = read_chat(FakeCaptioner(), {"messages": [about(PICTURE)], key: value})
        except (ValueError, TypeError, Refusal) as error:
            assert str(error)
        else:
            assert chat.parameters.keywords["style"] == ["factual"]
