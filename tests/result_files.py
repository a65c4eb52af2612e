"""Making folders of photos, captioning them without a model, and reading what a run wrote."""

import csv
import io
import json
import re
import tarfile
from html.parser import HTMLParser

import pyarrow as pa
import pyarrow.parquet as pq
import tiny
from PIL import Image

from hf_prompt_caption.cli.main import main

KINDS = ("out.jsonl", "out.csv", "out.tsv", "out.json", "out.html", "out.parquet", "album/metadata.jsonl", "sidecars")


def picture(word):
    """A PNG whose pixels spell the word."""
    file = io.BytesIO()
    Image.frombytes("L", (16, 1), word.encode().ljust(16)).save(file, "PNG")
    return file.getvalue()


def word_in(image):
    return image.convert("L").tobytes()[:16].decode(errors="replace").strip()


class TellingPipeline:
    """Its caption says its picture's word, and any style but the plain one."""

    def __init__(self, options, before_batch):
        self.options, self.before_batch = options, before_batch

    def preprocess(self, given):
        return self.options | given

    def forward(self, batch):
        self.before_batch(batch)
        return batch

    def postprocess(self, given):
        results = []
        for style in [given["style"]] if isinstance(given["style"], str) else given["style"]:
            text = (
                f"{given.get('prefix', '')}Of {word_in(given['image'])}{'' if style == 'factual' else f' ({style})'}."
            )
            results.append({"generated_text": text, "style": style, "entities": ["dog"]})
        return results


def stop_at(word):
    def ctrl_c(batch):
        if word_in(batch[0]["image"]) == word:
            raise KeyboardInterrupt

    return ctrl_c


def write_tar(path, files, mode="w"):
    with tarfile.open(path, mode) as shard:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            shard.addfile(member, io.BytesIO(content))


def edit(*arguments):
    return main(["edit", *map(str, arguments)])


def jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def make_album(folder, count):
    folder.mkdir(parents=True)
    for seed in range(count):
        tiny.photo(seed).save(folder / f"é {seed:03}.png")
    return folder


def everything(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def visible(folder):
    """A state has its pictures' times, so those of two folders differ."""
    return {name: content for name, content in everything(folder).items() if not name.endswith(".state")}


def to(kind, folder):
    return ["--sidecar"] if kind == "sidecars" else ["--output", folder / kind]


def read(kind, folder):
    """By the tools that a user would take."""
    path = folder / kind
    if kind == "sidecars":
        return [(f"{one.stem}.jpg", one.read_text().strip()) for one in sorted(folder.glob("album/*.txt"))]
    if not path.exists():
        return []
    if kind == "out.html":
        return re.findall(r"<h2>([^<]*)</h2><dl><dt>[^<]*</dt><dd>(.*?)</dd>", path.read_text())
    if kind == "out.parquet":
        rows = pq.read_table(path).to_pylist()
    elif kind.endswith("sv"):
        text = path.read_text("utf-8-sig")
        rows = csv.DictReader(io.StringIO(text), delimiter=re.search("[,;\t]", text)[0])
    else:
        rows = json.loads(path.read_bytes()) if kind == "out.json" else jsonl(path)
    return [(row["file_name"], row.get("caption", row.get("text"))) for row in rows]


def correct(kind, folder, name, text):
    path, old = folder / kind, dict(read(kind, folder))[name]
    if kind == "sidecars":
        (folder / "album" / name).with_suffix(".txt").write_text(text)
    elif kind == "out.parquet":
        rows = pq.read_table(path).to_pylist()
        pq.write_table(
            pa.Table.from_pylist([row | {"caption": text} if row["file_name"] == name else row for row in rows]), path
        )
    else:
        path.write_bytes(path.read_bytes().replace(old.encode(), text.encode()))


def save_again(kind, folder, chance):
    if not (path := folder / kind).exists():
        return
    if kind.endswith("sv"):
        text = path.read_text("utf-8-sig")
        rows, out = [*csv.reader(io.StringIO(text), delimiter=re.search("[,;\t]", text)[0])], io.StringIO()
        writer = csv.writer(out, delimiter=chance.choice(",;\t"), lineterminator=chance.choice(["\n", "\r\n", "\r"]))
        writer.writerows([rows[0], *chance.sample(rows[1:], len(rows) - 1)])
        path.write_bytes(out.getvalue().rstrip("\r\n").encode(chance.choice(["utf-8", "utf-8-sig"])))
    elif kind == "out.json":
        path.write_text(json.dumps(json.loads(path.read_bytes()), indent=chance.choice([None, 2])))
    elif kind != "out.parquet":
        path.write_bytes(chance.choice([b"\r\n", b"\n"]).join(path.read_bytes().splitlines()))
