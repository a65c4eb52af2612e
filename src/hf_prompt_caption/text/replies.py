"""Finding the caption in what a chat model says."""

import json
import re

from .sentences import has_open_quotation, without_quotations
from .word_lists import read_lines

MAX_REPLY_CHARS = 20_000  # Beside any reasoning. No more is read.

_THOUGHT_START = re.compile(
    r"<(think|thinking|thought|reasoning)>|\[THINK\]|\u25c1think\u25b7|<\|channel\|?>(analysis|thought)", re.IGNORECASE
)
_THOUGHT_END = re.compile(
    r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]|\u25c1/think\u25b7|<\|channel\|>final<\|message\|>|<channel\|>",
    re.IGNORECASE,
)
_CONTROL_TOKEN = re.compile(r"<\|\w+\|>|</?(?:answer|caption|s)>|<end_of_\w+>")
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff\ufeff]")
_FENCED = re.compile(r"```(?:\w*\n)?(.*?)```", re.DOTALL)
_RULE = re.compile(r"[-*_=]{3,}")
_HEADING = re.compile(r"#{1,6} +")
_ITEM = re.compile(r"(?:[-*+\u2022]|\d{1,2}[.)]) +|(?:Option|Caption) \d[^:]{0,30}: *")
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,2}|`)(?=[^\s*_])(.{1,500}?)(?<=[^\s*_])\1(?![\w*]|\.\w)")

_KINDS = r"(?:caption|alt[- ]text|description|tags|keywords|answer|sentence|version|translation|rewording|paragraph)s?"
_QUALIFIERS = (
    r"(?:the|an?|my|final|new|revised|reworded|corrected|possible|suggested|image|photo|picture|plain|factual|short|"
    r"shorter|medium|long|detailed|positive|negative|romantic|humorous)"
)
_PREAMBLE = re.compile(
    r"(?:sure(?: thing)?|certainly|of course|okay|ok|absolutely|alright|got it)(?:[!.]+|,(?= here))\s*"
    rf"|(?:here(?:'s|\u2019s| is| are)|below is)\b[^:.\"]{{0,120}}\b{_KINDS}\b[^:\"]{{0,120}}(?::|\.$)\s*"
    r"|here (?:you go|it is)[:!.]\s*"
    rf"|(?:{_QUALIFIERS} ){{0,3}}{_KINDS}(?: \([^()]{{0,40}}\)| is| would be| could be)?\s*:\s*"
    r"|assistant:\s*",
    re.IGNORECASE,
)
_LABEL = re.compile(rf"(?:{_QUALIFIERS} ){{0,3}}(?:caption|answer|alt[- ]text)\s*:", re.IGNORECASE)
_AFTERWORD = re.compile(
    r"(?:^|(?<=[.!?\"\u201d)] ))\(?(?:let me know|(?:i )?hope (?:this|that) helps|would you like (?:me|an?other|more)|"
    r"do you want me|feel free to (?:ask|adjust|let)|(?:note|explanation|word count|character count):|"
    r"this caption\b|alternatively[,:]|or[,:]$|or:).*",
    re.IGNORECASE,
)
_COUNT = re.compile(r"\s*[(\[](?:about |exactly )?\d+ (?:words?|characters?|chars)[^()\[\]]{0,30}[)\]]\.?$")
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019", "\u201e\u201c", "\u00ab\u00bb", "\u300c\u300d")
_REFUSAL = re.compile("|".join(f"(?:{line})" for line in read_lines("refusals.txt")))
_KEYWORD_GAP = re.compile("[,;\uff0c\u3001\u060c]|(?:^| )#(?=[^\\W\\d])")


def has_reasoning(reply: str) -> bool:
    return bool(_THOUGHT_START.search(reply) or _THOUGHT_END.search(reply))


def without_reasoning(reply: str) -> str:
    """Some chat templates open the thought themselves, so that a reply has only its end."""
    return _THOUGHT_START.split(_THOUGHT_END.split(reply)[-1])[0]


def is_refusal(text: str) -> bool:
    return _REFUSAL.search(without_quotations(text).lower().replace("\u2019", "'").strip()) is not None


def clean_reply(reply: str, keywords: bool = False, every_item: bool = False) -> str:
    """One line, without reasoning, preamble, afterword, Markdown or quotation marks around it.

    The items of a list are taken as options, of which the first is kept, unless `every_item` or `keywords` is set.
    """
    text = without_reasoning(reply)[:MAX_REPLY_CHARS]
    text = _CONTROL_CHARACTER.sub("", _CONTROL_TOKEN.sub("", text))
    fenced = _FENCED.search(text)
    text = _from_json((fenced[1] if fenced else text).strip())
    lines = _answer_lines(text, every_item or keywords)
    if not keywords:
        return _unquoted(" ".join(lines))
    parts = [_unquoted(part.strip()) for line in lines for part in _KEYWORD_GAP.split(_unquoted(line))]
    return ", ".join(part for part in parts if part)


def _from_json(text: str) -> str:
    """The caption of {"caption": ...}, and the keywords of a list. Any other text is left as it is."""
    try:
        value = json.loads(text) if text.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return text
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(f"- {item}" for item in value)
    return value if isinstance(value, str) else text


def _answer_lines(text: str, every_item: bool) -> list[str]:
    lines = [" ".join(_without_markdown(line).split()) for line in text.splitlines()]
    lines = [line for line in lines if line and not _RULE.fullmatch(line)]
    if any(not _HEADING.match(line) for line in lines):
        lines = [line for line in lines if not _HEADING.match(line)]
    labelled = [index for index, line in enumerate(lines) if _LABEL.match(line)]
    if labelled:  # What comes before is the model's thinking aloud.
        lines = lines[labelled[-1] :]

    kept: list[str] = []
    has_item = False
    for index, line in enumerate(lines):
        item = _ITEM.match(line)
        if item and has_item and not every_item:
            break
        has_item = has_item or item is not None
        start = item or _HEADING.match(line)
        line = line[start.end() :] if start else line
        if not kept:
            line = _without_preamble(line)
            if line.endswith(":") and index + 1 < len(lines):
                continue
        own = _before_afterword(line)
        has_afterword, line = own != line, _COUNT.sub("", own.strip())
        if line and item and kept and kept[-1][-1].isalnum():
            kept[-1] += ","
        if line:
            kept.append(line)
        if has_afterword and kept:
            break
    return kept


def _before_afterword(line: str) -> str:
    afterword = _AFTERWORD.search(line)
    if afterword is None or has_open_quotation(line[: afterword.start()]):
        return line
    return line[: afterword.start()]


def _without_markdown(line: str) -> str:
    line = _LINK.sub(r"\1", line.strip().removeprefix("> "))
    for _ in range(2):  # One kind of emphasis may hold another.
        line = _EMPHASIS.sub(r"\2", line)
    return line.replace("**", "")


def _without_preamble(line: str) -> str:
    while preamble := _PREAMBLE.match(line):
        line = line[preamble.end() :]
    return line


def _unquoted(text: str) -> str:
    """Not `"Stop" and "Go"`, whose outer marks belong to two quotations."""
    for marks in _QUOTES:
        opening, closing = marks[0], marks[1]
        wrapped = re.fullmatch(rf"{opening}(.*){closing}(\.?)", text)
        if wrapped is None:
            continue
        inner, stop = wrapped[1].strip(), wrapped[2]
        first_mark = re.search(rf"(?<!\w)[{opening}{closing}]|[{opening}{closing}](?!\w)", inner)
        if first_mark is None or inner[: first_mark.start()].endswith((" ", "(")):
            return inner if inner.endswith((".", "!", "?")) else inner + stop
    return text
