"""The commands' flags. `--help` and a usage error need nothing else, so this imports nothing slow."""

import argparse
from functools import partial
from typing import Any

_FORMATS = ".jsonl, .csv, .tsv, .json, .html or .parquet; repeatable"


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="default", help="a bundled name, a folder or a Hub repo id")


def add_device_arguments(group: Any, batch_size: int | None) -> None:
    group.add_argument("--device", help="such as cpu, cuda:1 or mps (default: the best there is)")
    group.add_argument("--dtype", default="auto", choices=["auto", "float32", "float16", "bfloat16", "int8"])
    if batch_size is not None:
        group.add_argument("--batch-size", type=int, default=batch_size, metavar="N")


def add_4bit_argument(group: Any) -> None:
    group.add_argument("--load-in-4bit", action="store_true", help="hold a large backbone in 4 bits, by bitsandbytes")


def add_frozen_path_arguments(group: Any) -> None:
    group.add_argument("--backbone-path", metavar="FOLDER", help="a local copy of the backbone")
    group.add_argument("--dual-encoder-path", metavar="FOLDER", help="a local copy of the dual encoder")
    second = group.add_mutually_exclusive_group()
    second.add_argument("--second-model-path", metavar="FOLDER", help="a local copy of the second model")
    second.add_argument(
        "--no-second-model", action="store_true", help="do without it: faster and smaller, but less true"
    )


def add_writer_arguments(parser: argparse.ArgumentParser, role: str = "writer") -> Any:
    group = parser.add_argument_group(f"{role}: a stronger model. A server's key is read from PROMPT_CAPTION_API_KEY")
    for ending, kind, metavar, summary in (
        ("", str, "MODEL_OR_URL", "a chat vision-language model, or an OpenAI-compatible server's address"),
        ("_model", str, "NAME", "the server's name for the model, if it has several"),
        ("_concurrency", int, "N", "the most requests to the server at once (default: 8)"),
        ("_timeout", float, "SECONDS", "for each of the server's replies (default: 300)"),
    ):
        flag = f"--{role}{ending}".replace("_", "-")
        group.add_argument(flag, dest=f"writer{ending}", type=kind, metavar=metavar, help=summary)
    return group


def named_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"expected a name, then = and a value, but got {text!r}")
    return name, value


def _words(text: str) -> list[str]:
    return text.split(",")


def caption(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "photos",
        nargs="+",
        metavar="PATH",
        help="a photo, URL, folder, pattern, manifest, .parquet or .tar shard, or hf://datasets/OWNER/NAME",
    )
    add("--style", action="append", metavar="NAME", help="or a mix, such as negative+short; repeat it for several")
    add("--style-strength", type=float, metavar="X", help="0 is the plain caption, 1 the style as trained; up to 2")
    add("--instruction", metavar="TEXT", help="a style in plain words, in place of --style")
    add("--images", metavar="FOLDER", help="where a manifest's photos are, if not beside it")
    add("--split", metavar="NAME", help="of a Hub data set")
    add("--image-column", metavar="NAME", help="of a data set that has several")
    add("--limit", type=int, metavar="N", help="only the first photos")
    add("--tiles", type=int, metavar="N", help="the most tiles to read of a large picture (default: the style's)")
    add("--confidence", action="store_const", const=True, help="add the chance that a caption says nothing false")
    add("--timeout", type=float, metavar="SECONDS", help="for downloading a photo")

    output = parser.add_argument_group("output (default: print it). The same command resumes")
    add = output.add_argument
    add("--output", action="append", default=[], metavar="FILE", help=_FORMATS)
    add("--sidecar", action="store_true", help="a text file beside each photo")
    add("--sidecar-extension", metavar="EXT", help="as --sidecar, with another extension than txt")
    either = output.add_mutually_exclusive_group().add_argument
    either("--xmp", action="store_true", help="an XMP sidecar beside each photo, for photo managers")
    either("--embed", action="store_true", help="in each photo's own metadata; a RAW file gets an XMP sidecar")
    add("--overwrite", action="store_true", help="replace these photos' captions, even edited ones")
    add("--refresh", action="store_true", help="redo the unedited captions of changed rows, and drop deleted photos'")

    add = parser.add_argument_group("words").add_argument
    add("--prompt", metavar="TEXT", help="the caption's opening words, which the model continues")
    add("--draft", metavar="TEXT", help="a caption for a voice to reword, in place of its own")
    add("--language", metavar="CODE", help="such as de, for a writer that can")
    facts = "what you know: the subject, place, date or context; repeat it for several"
    add("--fact", dest="facts", action="append", type=named_value, metavar="KEY=VALUE", help=facts)
    add("--facts-from-metadata", action="store_true", help="use the people, place and date in each photo's metadata")
    add("--prefix", metavar="TEXT", help="put before the finished caption")
    add("--suffix", metavar="TEXT", help="put after it")
    add("--replace", action="append", type=named_value, metavar="WORD=TEXT", help="repeat it for several words")
    add("--banned-words", action="extend", type=_words, metavar="A,B")
    add("--max-words", type=int, metavar="N")
    add("--max-chars", type=int, metavar="N")
    add("--max-new-tokens", type=int, metavar="N")
    add("--samples", type=int, metavar="N", help="draw this many captions by chance, for each photo and style")
    add("--seed", type=int, metavar="N", help="for --samples (default: 0)")

    add = parser.add_argument_group("entities").add_argument
    add("--entities", action="extend", type=_words, metavar="A,B", help="name them outright; '' turns retrieval off")
    add("--vocabulary", metavar="FILE", help="retrieve from these names, one on each line")
    add("--entity-top-k", type=int, metavar="K")
    add("--entity-threshold", type=float, metavar="P")
    add("--entity-temperature", type=float, metavar="T")
    add("--entity-min-similarity", type=float, metavar="COSINE")
    add("--entity-template", metavar="TEXT", help="with {} where the names go")

    model = parser.add_argument_group("model")
    add_model_argument(parser)
    add_device_arguments(model, batch_size=None)
    model.add_argument("--batch-size", type=int, metavar="N", help="default: 4, or 16 on a GPU")
    add_4bit_argument(model)
    add_frozen_path_arguments(model)
    add_writer_arguments(parser)


def edit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a result file, or a folder of photos with sidecars")
    parser.add_argument("--dry-run", action="store_true", help="print the changes, and make none")

    add = parser.add_argument_group("words").add_argument
    add("--replace", action="append", default=[], type=named_value, metavar="WORD=TEXT", help="repeatable")
    add("--remove-prefix", default="", metavar="TEXT", help="take it from the captions that start with it")
    add("--prefix", default="", metavar="TEXT", help="put it before those that lack it")
    add("--suffix", default="", metavar="TEXT", help="put it after them")

    add = parser.add_argument_group("output (default: change PATH itself)").add_argument
    add("--output", action="append", default=[], metavar="FILE", help=_FORMATS)
    add("--sidecar", action="store_true", help="a text file beside each photo")
    add("--sidecar-extension", metavar="EXT", help="of the sidecars that are read or written (default: txt)")
    add("--images", metavar="FOLDER", help="where a result file's photos are, if they have moved")
    add("--overwrite", action="store_true", help="replace even the output's edited captions")


def review(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", metavar="PATH", help="a result file, or a folder of photos with sidecars")
    add("--corrections", metavar="FILE", help="also add each correction to this .jsonl, .csv or .tsv, for `train`")
    add("--sidecar-extension", metavar="EXT", help="of a folder's sidecars (default: txt)")
    add("--images", metavar="FOLDER", help="where a result file's photos are, if they have moved")
    add("--image-column", metavar="NAME", help="of a data set that has several columns of pictures")
    add_server_arguments(parser, None, "default: the first free one from 7870")


def _system(kind: str, name: str) -> tuple[str, str]:
    return kind, name


def evaluate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder with a metadata file, or a JSONL, CSV or JSON file")
    parser.add_argument("--style", action="append", metavar="NAME", help="repeat it for several styles")
    systems = parser.add_argument_group(
        "what is scored (default: --model default). Several are compared with the first"
    )
    for kind, name, summary in (
        ("model", "MODEL", "a bundled name, a folder or a Hub repo id"),
        ("predictions", "FILE", "JSONL with file_name and caption, or COCO results JSON"),
    ):
        labelled = partial(_system, kind)
        systems.add_argument(f"--{kind}", dest="systems", action="append", type=labelled, metavar=name, help=summary)
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    add_writer_arguments(parser)

    data = parser.add_argument_group("data")
    data.add_argument("--images", metavar="FOLDER", help="where the photos are, if not beside DATA")
    data.add_argument("--split", metavar="NAME")
    data.add_argument("--limit", type=int, metavar="N", help="score only the first photos")
    data.add_argument("--group-by", metavar="COLUMN", help="also score each value of this column on its own")

    measures = parser.add_argument_group("measures")
    measures.add_argument("--style-words", metavar="FILE", help="JSON with a list of words for each style")
    clip = measures.add_mutually_exclusive_group()
    clip.add_argument("--clip-score", default=True, metavar="ENCODER", help="a CLIP or SigLIP model for CLIP-S")
    clip.add_argument("--no-clip-score", dest="clip_score", action="store_false", help="leave CLIP-S out")
    measures.add_argument("--meteor", action="store_true", help="needs the `toolkit` extra and Java")
    measures.add_argument("--spice", action="store_true", help="needs the `toolkit` extra and Java")
    add_device_arguments(parser.add_argument_group("model"), batch_size=8)


def share(parser: argparse.ArgumentParser, to_hub: bool) -> None:
    parser.add_argument("model", metavar="MODEL", help="a bundled name, a folder or a Hub repo id")
    parser.add_argument("destination", metavar="REPO_ID" if to_hub else "FOLDER")
    content = parser.add_mutually_exclusive_group()
    content.add_argument("--style", action="append", metavar="NAME", help="keep only this style; repeat it for more")
    content.add_argument("--only-style", metavar="NAME", help="this style's own small files, for load_style")
    parser.add_argument("--with-backbones", action="store_true", help="add the frozen models, for use with no network")
    parser.add_argument("--license", metavar="ID", help="for the model card, such as apache-2.0")
    parser.add_argument("--metrics", metavar="FILE", help="the output of `evaluate --json`, for the model card")
    add_frozen_path_arguments(parser)
    if to_hub:
        parser.add_argument("--private", action="store_true", default=None)
    else:
        parser.add_argument("--overwrite", action="store_true", help="replace the model in that folder")


def styles(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("--nearest-words", action="store_true", help="show the token nearest to each learned vector")


def add_server_arguments(parser: argparse.ArgumentParser, port: int | None, port_help: str) -> None:
    add = parser.add_argument_group("network").add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: this machine only)")
    add("--port", type=int, default=port, help=port_help)
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name by which the server is reached, or a site whose pages may use it; repeatable",
    )
    add("--no-token", action="store_true", help="let in anyone who can reach --host")


def serve(parser: argparse.ArgumentParser, with_demo: bool) -> None:
    add_model_argument(parser)
    if with_demo:
        add_server_arguments(parser, None, "default: the first free one from 7860")
    else:
        add_server_arguments(parser, 8000, "default: 8000")
    model = parser.add_argument_group("model")
    add_device_arguments(model, batch_size=None)
    model.add_argument("--batch-size", type=int, default=8, metavar="N", help="the most requests that run together")
    add_4bit_argument(model)
    add_frozen_path_arguments(model)
    add_writer_arguments(parser)
