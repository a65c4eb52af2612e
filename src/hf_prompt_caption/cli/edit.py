"""The `edit` command."""

import argparse
import os
from contextlib import ExitStack, closing
from pathlib import Path

from ..batch.editing import Copier, Rewording, check_text, edit_in_place
from ..batch.ledger import Ledger
from ..batch.outputs import Kept, Policy
from ..batch.photo import Photo
from ..batch.result_files import ResultFile
from ..batch.sidecars import Sidecars, sidecar_suffix
from ..data.photo_files import PhotoFinder
from ..notices import Findings
from ..text.wording import Wording, check_wording
from .common import DONE, report

_KEEP = Policy(lambda photo: [])


def run(args: argparse.Namespace) -> int:
    given = {"prefix": args.prefix, "suffix": args.suffix, "replace": dict(args.replace)}
    reword, count = Rewording(Wording.of(check_wording(given)), args.remove_prefix), 0
    path = Path(os.path.expanduser(args.path))
    if not path.exists():
        raise FileNotFoundError(f"No such file or folder: {path}")
    to_sidecars = not path.is_dir() and (args.sidecar or args.sidecar_extension is not None)
    if not (copying := bool(args.output or to_sidecars)) and (reword == Rewording(Wording()) or args.overwrite):
        raise ValueError("Say what to change, such as --replace, or where to copy to, with --output or --sidecar.")

    def show(name: str, old: str | None, new: str) -> None:
        nonlocal count
        count += 1
        if args.dry_run:
            print(name, *([] if old is None else [f"- {old}"]), f"+ {new}", sep="\n")

    with ExitStack() as stack:
        ledger, extension = stack.enter_context(closing(Ledger())), args.sidecar_extension or "txt"
        source: Kept
        if path.is_dir():
            source, root = stack.enter_context(Sidecars(extension, _KEEP, ledger)), Path(os.path.abspath(path))
            _find_sidecars(source, root, sidecar_suffix(extension), copying or args.dry_run)
        else:
            source = stack.enter_context(ResultFile(args.path, ["file_name", "caption"], _KEEP, ledger))
            source.open(source.path.parent, None, copying or args.dry_run, args.images)
            root = source.root
        check_text(source)
        columns = [*dict.fromkeys(key for _, held in source.contents() for one in held for key in one.row)]
        targets: list[Kept] = []
        for output in args.output:
            targets.append(
                file := stack.enter_context(
                    ResultFile(output, [*dict.fromkeys(["file_name", *columns])], _KEEP, ledger)
                )
            )
            file.open(root, None, args.dry_run)
            if isinstance(source, ResultFile) and not file.path.exists():
                file.record.settings, file.record.edited = source.record.settings, True
        if to_sidecars:
            targets.append(sidecars := stack.enter_context(Sidecars(extension, _KEEP, ledger)))
            sidecars.open([root], iter(()), args.dry_run)
        copiers = [Copier(source, target, reword, args.overwrite) for target in targets]
        for copier in copiers:
            copier.plan()
        for copier in copiers:
            copier.copy(show, args.dry_run)
        if not copying:
            edit_in_place(source, reword, show, args.dry_run)
    report(f"{count:,} captions {'would be ' * args.dry_run}{'written' if copying else 'changed'}")
    return DONE


def _find_sidecars(sidecars: Sidecars, root: Path, suffix: str, reading: bool) -> None:
    sidecars.open([root], iter(()), reading)
    findings, owned = Findings(), set()
    for photo in (
        Photo(str(path), {}, {}) for path in sorted(PhotoFinder(findings, own_suffixes=[suffix]).below(root))
    ):
        sidecars.plan(photo)
        owned.add(sidecars.path(photo))
        if not sidecars.held(photo):
            findings.add(f"passed over photos with no {suffix} file", photo.location)
    for path in sorted(set(root.rglob(f"[!.]*{suffix}")) - owned):
        findings.add(f"passed over {suffix} files with no photo", path)
    findings.tell()
    if next(sidecars.contents(), None) is None:
        raise FileNotFoundError(f"No photo in {root} has a {suffix} file. --sidecar-extension names another kind.")
