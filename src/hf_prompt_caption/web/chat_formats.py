"""`response_format`: which caption fills each field of a reply in JSON."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

_CAPTION_NAMES = ("caption", "description", "summary")
_LIST_NAMES = ("tags", "keywords", "labels")
_STYLE_BY_NAME = {"title": "short", "alttext": "alt", **dict.fromkeys(_LIST_NAMES, "tags")}


class Field(NamedTuple):
    name: str
    style: str
    is_list: bool = False


def fields_of(response_format: object, model: str, styles: Collection[str]) -> list[Field] | None:
    """None for plain text. A field that no caption can truly fill is left out, or refused if it is required."""
    kind = response_format.get("type") if isinstance(response_format, Mapping) else response_format
    if kind in (None, "text"):
        return None
    if kind == "json_object":
        return [Field("caption", model)]
    if kind != "json_schema":
        raise ValueError("The `type` of `response_format` must be text, json_object or json_schema.")
    schema = _inside(_inside(response_format, "json_schema"), "schema")
    properties = _inside(schema, "properties")
    fields = []
    for name in properties:
        field = _field(name, _inside(properties, name), model, styles, is_alone=len(properties) == 1)
        if field is not None:
            fields.append(field)
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    lacking = [name for name in required if name not in [field.name for field in fields]]
    if lacking or not fields:
        raise ValueError(
            f"A captioner cannot fill {repr(lacking[0])[:80] if lacking else 'this schema'} of `response_format`. "
            f"It fills strings named {', '.join(_CAPTION_NAMES)}, title, alt_text or after a style, "
            f"and lists of strings named {', '.join(_LIST_NAMES)}."
        )
    return fields


def _field(name: str, schema: Mapping[str, Any], model: str, styles: Collection[str], is_alone: bool) -> Field | None:
    plain = re.sub(r"[\W_]", "", name).lower()
    style = name if name in styles else _STYLE_BY_NAME.get(plain, plain)
    if plain in _LIST_NAMES and style in styles and _is_free_text(_inside(schema, "items")):
        return Field(name, style, is_list=True)
    if not _is_free_text(schema):
        return None
    if plain in _CAPTION_NAMES or (is_alone and plain in ("text", "answer", "content", "response")):
        return Field(name, model)
    return Field(name, style) if style in styles else None


def _is_free_text(schema: Mapping[str, Any]) -> bool:
    limited = schema.keys() & {"enum", "const", "pattern", "format"}
    return schema.get("type") in ("string", ["string", "null"]) and not limited


def _inside(parent: object, key: str) -> Mapping[str, Any]:
    child = parent.get(key) if isinstance(parent, Mapping) else None
    return child if isinstance(child, Mapping) else {}


def filled(fields: Sequence[Field], captions: Mapping[str, str]) -> str:
    """`captions` are by style."""
    reply: dict[str, str | list[str]] = {}
    for name, style, is_list in fields:
        text = captions[style]
        reply[name] = [tag.strip() for tag in text.split(",") if tag.strip()] if is_list else text
    return json.dumps(reply, ensure_ascii=False)
