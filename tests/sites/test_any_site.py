"""Whatever the markup and the captions, only alt text changes, and other parsers read it back."""

import json
import re
from html import escape
from html.parser import HTMLParser
from urllib.parse import quote

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from result_files import everything, picture

from hf_prompt_caption.cli.main import main

NAMES = ("a.png", "img/two words.png", "img/é (1).png", "100%.png", "img/a&b#c.png")
# @ is the address. Between « and » is what stands there before the run, and any one line of text after it.
HTML = (
    "<img src=@«»>",
    '<IMG\nSRC="@"«» width=3 />',
    "<img alt=«image» src='@'>",
    "<img class=a alt='«photo»' src=@>",
    '<a href=x><img src="@?v=1" alt="«IMG_0001»"></a>',
    "<figure><img src=@«»><figcaption>Été 😀</figcaption></figure>",
    '<img src=@ alt="">',
    "<img src=@ alt=Kept>",
    "<img src=@ aria-hidden=true>",
    "<img src=//example.invalid/@>",
    "<!-- <img src=@> -->",
    "<script>a = '<img src=@>'</script>",
    "<h2>Ünder &amp; over</h2>",
)
MARKDOWN = (
    "![«»](@)",
    'é ![«image»](<@> "A title") `',
    "[![«alt text»](@)](b.html)",
    "![«»][ref-N]\n\n[ref-N]: @",
    "![«»image N]\n\n[image N]: @",
    "![«image N][»]\n\n[image N]: @",
    "a | b\n--|--\n![«»](@) | <img src=@«»>",
    "![Kept](@)",
    "`![](@)` and `<img src=@>`",
    "```html\n<img src=@>\n![](@)\n```",
    "Code:\n\n    ![](@)",
    "# Heading",
)
CAPTIONS = st.lists(st.sampled_from([*"\"'<>&[]()\\|`*_{}$^!#~ é猫😀", "&amp;", "-->", "</script>", "dog"]), min_size=1)


class Alts(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.found = []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs).get("alt")))


def read(suffix, text):
    """Each tag with its alt text."""
    parser = MarkdownIt().enable("table")

    def image(self, tokens, number, options, env):  # Its own rule drops the characters that were escaped.
        alt = "".join(child.content for child in tokens[number].children or [])
        return f'<img alt="{escape(alt)}">'

    parser.add_render_rule("image", image)
    return Alts(text if suffix == "html" else parser.render(text.removeprefix("\ufeff"))).found


@st.composite
def pages(draw, suffix):
    """The marked text, and the picture of each mark."""
    blocks, marked = [], []
    for number in range(draw(st.integers(1, 8))):
        name = draw(st.sampled_from(NAMES))
        block = draw(st.sampled_from(HTML if suffix == "html" else HTML + MARKDOWN + MARKDOWN))
        block = re.sub(r"\bN\b", str(number), block).replace("@", draw(st.sampled_from(["../", "/"])) + quote(name))
        if suffix == "md":
            first, later = draw(st.sampled_from([("", ""), ("> ", "> "), ("- ", "  "), ("1. > ", "   > ")]))
            block = "Text\n\n" + first + block.replace("\n", f"\n{later}")
        blocks.append(block)
        marked += [name] * block.count("«")
    text = draw(st.sampled_from(["", "\ufeff"])) + "\n\n".join(blocks) + draw(st.sampled_from(["", "\n"]))
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"]))), marked


@settings(max_examples=60)
@given(html=pages("html"), md=pages("md"), words=st.lists(CAPTIONS, min_size=len(NAMES), max_size=len(NAMES)))
def test_only_alt_text_changes(tmp_path_factory, html, md, words):
    folder = tmp_path_factory.mktemp("any")
    site, results = folder / "site", folder / "alt.jsonl"
    captions = {
        name: " ".join(f"{''.join(own)}x{''.join(own)}".split()) for name, own in zip(NAMES, words, strict=True)
    }
    results.write_text("".join(json.dumps({"file_name": k, "caption": v}) + "\n" for k, v in captions.items()))
    for inner in ("img", "pages"):
        (site / inner).mkdir(parents=True)
    for name in NAMES:
        (site / name).write_bytes(picture("any"))
    written = {"html": html, "md": md}
    for suffix, (text, _) in written.items():
        (site / f"pages/a.{suffix}").write_bytes(re.sub("[«»]", "", text).encode())
    before = everything(site)

    assert main(["alt", str(site), "--check"]) == int(bool(html[1] or md[1]))
    assert main(["alt", str(site), "--output", str(results)]) == 0

    after = everything(site)
    assert after.keys() == before.keys()
    for suffix, (text, marked) in written.items():
        old, new = (files[f"pages/a.{suffix}"].decode() for files in (before, after))
        assert re.fullmatch("[^\r\n]+".join(map(re.escape, re.split("«.*?»", text))), new)
        tags = [*zip(read(suffix, old), read(suffix, new), strict=True)]
        assert [one for was, one in tags if one != was] == [("img", captions[name]) for name in marked]
    assert main(["alt", str(site), "--check"]) == 0
    assert main(["alt", str(site), "--output", str(results)]) == 0
    assert everything(site) == after
