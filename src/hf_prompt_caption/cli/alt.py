"""The `alt` command. It imports torch only if a picture has to be captioned."""

import argparse
import os
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from huggingface_hub import constants

from ..results.formats.rows import digest
from ..results.photos import absolute
from ..text.languages import language_name
from . import flags
from .common import DONE, SOME_FAILED, report

if TYPE_CHECKING:
    from ..sites.captions import AltText
    from ..sites.site import Gap, Site

_EXTRA = ("turbohtml", "pyromark", "resvg_py")
_OWN = ("run", "site", "check", "dry_run", "output", "overwrite", "refresh", "style")
_ONLY_FOR_SPEED = ("device", "batch_size", "writer_concurrency", "writer_timeout")


def run(args: argparse.Namespace) -> int:
    if not all(map(find_spec, _EXTRA)):
        raise OSError(
            "This needs turbohtml, pyromark and resvg-py. In the package's folder, run: pip install '.[site]'"
        )
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("`alt` runs in one process. Start it without `accelerate launch`.")
    if args.check and (args.output or args.overwrite or args.refresh):
        raise ValueError("--check reads only the pages, so it takes no --output, --overwrite or --refresh.")
    language_name(args.language or "en")  # Refuses what is no language.
    # Imported here and below, once the extra's packages have been found.
    from ..sites.captions import read_corrected
    from ..sites.site import Site
    from ..sites.svg import reading_svg

    site = Site(args.site)
    if args.output and Path(absolute(args.output)).resolve().is_relative_to(site.root):
        if args.output.lower().endswith(".html"):
            raise ValueError(f"{args.output} is a page of the site, or would be one. Choose a file outside it.")
        report(f"{args.output} is inside the site. Keep it, and the hidden state beside it, from being published")
    with reading_svg():
        if args.output and not args.overwrite:
            site.corrected = read_corrected(Path(absolute(args.output)), site.root)
        pages = site.survey()
        site.left.tell()
        if not pages:
            raise FileNotFoundError(f"There is no HTML or Markdown page that can be read in {args.site}.")
        gaps = [gap for own in pages.values() for gap in own]
        if args.check:
            return _check(site, gaps, len(pages))
        return _fill(args, site, gaps, [path for path, own in pages.items() if own])


def _check(site: "Site", gaps: list["Gap"], pages: int) -> int:
    for gap in gaps:
        print(f"{gap.place}: {gap.image.source}")
    report(f"{len(gaps):,} missing, {site.left.counts.total():,} left, in {pages:,} pages")
    return SOME_FAILED if gaps else DONE


def _fill(args: argparse.Namespace, site: "Site", gaps: list["Gap"], pages: list[Path]) -> int:
    from ..sites.filling import Filler

    filler = Filler(site, _alt_texts(args, site, gaps) if gaps else {}, args.language or "", args.dry_run)
    count = 0
    for gap, text in filler.fill(pages):
        print(f"{gap.place}: {gap.image.source}", f"+ {text}", sep="\n")
        count += 1
    filler.unfilled.tell()
    report(f"{count:,} {'would be filled' if args.dry_run else 'filled'}, {site.left.counts.total():,} left")
    return SOME_FAILED if filler.unfilled.counts else DONE


def _alt_texts(args: argparse.Namespace, site: "Site", gaps: list["Gap"]) -> dict[Path, "AltText"]:
    from ..sites.captions import read_alt_texts, write_manifest
    from ..sites.filling import suits

    settings = _settings(args)
    own_name = digest([str(site.root), args.style, settings])
    output = Path(absolute(args.output or Path(constants.HF_HOME, "prompt_caption", "sites", f"{own_name}.jsonl")))
    pictures = dict.fromkeys(gap.picture for gap in gaps)
    wanted = [gap for gap in gaps if suits(args.language or "", gap)]
    # Only a run of `caption` can tell whether the file was made with the settings that are given now.
    if not (settings or args.overwrite or args.refresh):
        texts = read_alt_texts(output, site.root, pictures, args.style)
        if all(gap.picture in texts for gap in wanted):
            return texts
    if wanted:
        with TemporaryDirectory() as folder:
            manifest = Path(folder, "pictures.jsonl")
            write_manifest(manifest, wanted, args.language)
            _caption(args, manifest, site.root, args.output or str(output))
    return read_alt_texts(output, site.root, pictures, args.style)


def _caption_arguments(*words: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    flags.caption(parser)
    return parser.parse_args(words)


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given and may change a caption."""
    usual = vars(_caption_arguments("PATH"))
    names = sorted(vars(args).keys() - {*_OWN, *_ONLY_FOR_SPEED})
    return {name: getattr(args, name) for name in names if getattr(args, name) != usual[name]}


def _caption(args: argparse.Namespace, manifest: Path, root: Path, output: str) -> None:
    """Run `caption`, which names each picture that fails."""
    # Imported here, since they bring in torch.
    from ..registration import register
    from . import caption

    register()
    arguments = _caption_arguments(str(manifest), f"--images={root}", f"--output={output}", f"--style={args.style}")
    for name in (*_settings(args), *_ONLY_FOR_SPEED, "overwrite", "refresh"):
        setattr(arguments, name, getattr(args, name))
    if args.output and not args.writer:  # `review` shows the least sure first.
        arguments.confidence = True
    caption.run(arguments)
