"""The `edit` command."""

import argparse
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from ..data.photo_files import PhotoFinder
from ..notices import Findings
from ..results.destination import Destination, write_errors
from ..results.editing import Editor, Rewording
from ..results.following import find_root
from ..results.formats.rows import THUMBNAIL
from ..results.photos import Photo, absolute
from ..results.result_file import ResultFile
from ..results.sidecars import Sidecars
from ..text.wording import Wording, check_wording
from .common import DONE, SOME_FAILED, report


def run(args: argparse.Namespace) -> int:
    given = {"prefix": args.prefix, "suffix": args.suffix, "replace": dict(args.replace)}
    reword = Rewording(Wording.of(check_wording(given)), args.remove_prefix)
    path = Path(absolute(args.path))
    if not path.exists():
        raise FileNotFoundError(f"No such file or folder: {args.path}")
    to_sidecars = not path.is_dir() and (args.sidecar or args.sidecar_extension is not None)
    is_copying = bool(args.output or to_sidecars)
    if not is_copying and (reword.is_empty or args.overwrite):
        raise ValueError("Say what to change, such as --replace, or where to copy to, with --output or --sidecar.")
    count = 0

    def show(name: str, old: str | None, new: str) -> None:
        nonlocal count
        count += 1
        if args.dry_run:
            print(name, *([] if old is None else [f"- {old}"]), f"+ {new}", sep="\n")

    with write_errors("the state, or a temporary file", (sqlite3.Error,)), ExitStack() as stack:
        source, photos, root = _open_source(stack, args, path, read_only=is_copying or args.dry_run)
        editor = Editor(source, photos, reword, show, args.dry_run)
        editor.check_source()
        targets = _open_files(stack, args, editor, root)
        if to_sidecars:
            sidecars = stack.enter_context(Sidecars(args.sidecar_extension or "txt"))
            sidecars.open([root], read_only=args.dry_run)
            targets.append(sidecars)
        for target in targets:
            for photo in photos():
                target.claim(photo)
        are_whole = [editor.copy_to(target, args.overwrite) for target in targets]
        if not is_copying:
            editor.edit_in_place()
    done = "written" if is_copying else "changed"
    report(f"{count:,} captions would be {done}" if args.dry_run else f"{count:,} captions {done}")
    return DONE if all(are_whole) else SOME_FAILED


def _open_source(
    stack: ExitStack, args: argparse.Namespace, path: Path, read_only: bool
) -> tuple[Destination, Callable[[], Iterable[Photo]], Path]:
    """With its photos, and the folder that they are named from."""
    if path.is_dir():
        sidecars = stack.enter_context(Sidecars(args.sidecar_extension or "txt"))
        sidecars.open([path], read_only=read_only)
        photos = _photos_with_sidecars(sidecars, path)
        return sidecars, lambda: photos, path
    file = stack.enter_context(ResultFile(args.path))
    file.open(path.parent, read_only)
    file.move_root(find_root(file, [path.parent]) if args.images is None else Path(absolute(args.images)))
    return file, file.photos, file.root


def _open_files(stack: ExitStack, args: argparse.Namespace, editor: Editor, root: Path) -> list[Destination]:
    if not args.output:
        return []
    columns = {"file_name": None}
    for photo in editor.photos():
        for caption in editor.source.split(editor.source.captions(photo)):
            columns |= dict.fromkeys(key for key in caption.row if key != THUMBNAIL)
    files: list[Destination] = []
    used = {Path(absolute(args.path)).resolve()}
    for output in args.output:
        file = stack.enter_context(ResultFile(output, [*columns]))
        if file.path.resolve() in used:
            raise ValueError(f"{output} is also an input or another output. Choose another file.")
        used.add(file.path.resolve())
        file.open(root, read_only=args.dry_run)
        file.move_root(find_root(file, [root]))
        files.append(file)
    return files


def _photos_with_sidecars(sidecars: Sidecars, root: Path) -> list[Photo]:
    findings, suffix = Findings(), sidecars.suffix
    photos = [Photo(str(path)) for path in sorted(PhotoFinder(findings, own_suffixes=[suffix]).below(root))]
    captioned = []
    for photo in photos:
        sidecars.claim(photo)
        if sidecars.obstacle(photo):
            findings.add("passed over files that are not plain captions in UTF-8", sidecars.path(photo))
        elif sidecars.captions(photo):
            captioned.append(photo)
        else:
            findings.add(f"passed over photos with no {suffix} file", photo.location)
    for path in sorted(set(root.rglob(f"[!.]*{suffix}")) - set(map(sidecars.path, photos))):
        findings.add(f"passed over {suffix} files with no photo", path)
    findings.tell()
    if not captioned:
        raise FileNotFoundError(f"No photo in {root} has a {suffix} file. --sidecar-extension names another kind.")
    return captioned
