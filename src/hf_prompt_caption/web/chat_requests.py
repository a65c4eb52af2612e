"""Reading a request of the OpenAI chat API, in which the model is a style and any text is context."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..captioning.styles import Styles
from ..checks import MAX_TEXT_LENGTH
from ..pipeline import PromptCaptionPipeline
from ..serving import LEAST_TEMPERATURE, Parameters, checked_number, read_parameters, styles_of
from .chat_formats import Field, fields_of
from .responses import Refusal

_MOST_TOKENS = 10**9


@dataclass(frozen=True)
class ChatRequest:
    model: str
    picture: object
    parameters: Parameters
    fields: list[Field] | None  # Of a reply in JSON.
    stops: list[str]
    stream: bool
    stream_usage: bool


def check_model(styles: Styles, name: str) -> None:
    try:
        styles.named(name)
    except ValueError as error:
        raise Refusal(404, f"A model is a style here. {error}", "model_not_found") from error


def read_chat(captioner: PromptCaptionPipeline, body: object) -> ChatRequest:
    """Fields that have no bearing on a caption are passed over, as tools send many."""
    if not isinstance(body, Mapping):
        raise ValueError("The request must be a JSON object, with `model` and `messages`.")
    styles = styles_of(captioner)
    model = _typed(body, "model", str) or captioner.model.config.default_style or ""
    check_model(styles, model)
    if body.get("tool_choice") not in (None, "auto", "none"):
        raise ValueError("A captioner cannot call tools. Leave out `tool_choice`; `response_format` gives JSON.")
    if body.get("logprobs"):
        raise ValueError("`logprobs` is not supported.")
    picture, context = _picture_and_text(body.get("messages"))
    fields = fields_of(body.get("response_format"), model, styles.by_name)
    asked = list(dict.fromkeys(field.style for field in fields)) if fields else [model]

    own = _typed(body, "parameters", dict)
    for key in own.keys() & {"style", "instruction", "generate_kwargs", "generation_parameters", "max_new_tokens"}:
        raise ValueError(f"`parameters` cannot have {key} here. Use `model`, `n` and `max_tokens`, or /caption.")
    keywords = {"seed": _seed(body), **own, "style": asked, "generate_kwargs": _search(body, styles, asked)}
    if context:
        keywords["facts"] = {"context": context} | _typed(own, "facts", dict)
    return ChatRequest(
        model=model,
        picture=picture,
        parameters=read_parameters(captioner, keywords),
        fields=fields,
        stops=_stops(body.get("stop")),
        stream=_typed(body, "stream", bool),
        stream_usage=_typed(_typed(body, "stream_options", dict), "include_usage", bool),
    )


def _picture_and_text(messages: object) -> tuple[object, str]:
    """The last picture of a conversation, with what was said from there on, and then what the system said."""
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise ValueError("`messages` must be a list of objects, each with `role` and `content`.")
    pictures: list[object] = []
    said: list[str] = []
    system: list[str] = []
    for message in messages:
        role = message.get("role", "user")
        if role in ("system", "developer"):
            system += _parts(message.get("content"))[1]
        elif role == "user":
            own_pictures, texts = _parts(message.get("content"))
            if own_pictures and pictures:  # What was said so far is about an earlier picture.
                said = []
            pictures = own_pictures or pictures
            said += texts
    if len(pictures) != 1:
        raise ValueError(
            f"Send one picture in a request, as an `image_url` with a data URL. This message has {len(pictures)}."
        )
    # A tool's standing prompt can be long, and its user cannot always change it, so the rest is left out.
    context = " ".join(text.strip()[:MAX_TEXT_LENGTH] for text in [*said, *system])
    return pictures[0], context.strip()[:MAX_TEXT_LENGTH]


def _parts(content: object) -> tuple[list[object], list[str]]:
    if content is None or isinstance(content, str):
        return [], [content or ""]
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        raise ValueError("A message's `content` must be text, or a list of objects that each have a `type`.")
    pictures, texts = [], []
    for part in content:
        if part.get("type") in ("text", "input_text"):
            texts.append(_typed(part, "text", str))
        elif part.get("type") in ("image_url", "input_image"):
            address = part.get("image_url")
            pictures.append(address.get("url") if isinstance(address, dict) else address)
        else:
            raise ValueError(f"A message can hold `text` and `image_url`, but not {part.get('type')!r:.80}.")
    return pictures, texts


def _search(body: Mapping[str, Any], styles: Styles, asked: list[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    count = _number(body, "n", int, 1, 16, default=1)
    temperature = _number(body, "temperature", float, 0, 2, default=1.0)
    top_p = _number(body, "top_p", float, 0, 1, default=1.0)
    # Tools send a temperature as a matter of course, and one sampled caption is worse than the best one.
    if count > 1:
        settings["num_return_sequences"] = count
        if temperature >= LEAST_TEMPERATURE:
            settings |= {"do_sample": True, "temperature": temperature, "top_p": top_p}

    key = "max_tokens" if body.get("max_completion_tokens") is None else "max_completion_tokens"
    limit = _number(body, key, int, -1, _MOST_TOKENS, default=-1)  # Local servers take -1 and 0 for no limit.
    if 0 < limit < max(styles.named(name).decoding.settings({})["max_new_tokens"] for name in asked):
        settings["max_new_tokens"] = limit
    return settings


def _seed(body: Mapping[str, Any]) -> int | None:
    seed: int = _number(body, "seed", int, -(2**63), 2**64, default=-1)
    return seed if seed >= 0 else None


def _stops(stop: object) -> list[str]:
    stops = [stop] if isinstance(stop, str) else stop or []
    if not isinstance(stops, list) or not all(isinstance(one, str) for one in stops):
        raise ValueError("`stop` must be a string, or a list of them.")
    return [one for one in stops if one]


def _number(body: Mapping[str, Any], key: str, kind: type, least: float, most: float, default: float) -> Any:
    return default if body.get(key) is None else checked_number(key, body[key], kind, least, most)


def _typed(body: Mapping[str, Any], key: str, kind: type) -> Any:
    """A field that is missing or null is empty."""
    value = body.get(key)
    if value is not None and not isinstance(value, kind):
        wanted = {str: "a string", bool: "true or false", dict: "an object"}[kind]
        raise ValueError(f"`{key}` must be {wanted}, not {value!r:.80}.")
    return value or kind()
