"""What becomes of a stored caption: the table in docs/folders.md."""

from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

from .formats.rows import ANY
from .state import Author, Caption

EVERY_ROUND = "every"  # The round of a caption that the next overwriting run must keep, whichever that is.


class Action(Enum):
    KEEP = "keep"
    REDO = "redo"
    REMOVE = "remove"


class Whereabouts(Enum):
    IN_THE_RUN = "in the run"
    LEFT_OUT = "left out"
    GONE = "gone"
    REPLACED = "replaced"  # It has left its shard, or another photo has moved to its name.


class Situation(NamedTuple):
    """A caption's photo as it is now."""

    whereabouts: Whereabouts
    picture: str | None = None
    inputs: str | None = None  # The digest of its manifest's row.
    wanted: Collection[str] = ()  # The slots that the run asks for.


class Flags(NamedTuple):
    refresh: bool = False
    overwrite: str | None = None  # The round: it names an overwriting run, so that the run can resume.


class Verdict(NamedTuple):
    action: Action
    notice: str | None = None


def decide(caption: Caption, now: Situation, flags: Flags) -> Verdict:
    origin = caption.origin
    is_wanted = caption.slot == ANY or caption.slot in now.wanted

    if now.whereabouts is Whereabouts.LEFT_OUT:
        return Verdict(Action.KEEP)

    if now.whereabouts is not Whereabouts.IN_THE_RUN:
        if not caption.is_untouched:
            return Verdict(Action.KEEP, "kept captions whose photo is gone; a person may have written them")
        if flags.refresh or now.whereabouts is Whereabouts.REPLACED:
            return Verdict(Action.REMOVE, "removed captions whose photo is gone")
        return Verdict(Action.KEEP, "kept captions whose photo is gone; --refresh removes them")

    if origin.author == Author.NOBODY:
        return Verdict(Action.REDO if is_wanted else Action.KEEP)

    if flags.overwrite and origin.round not in (flags.overwrite, EVERY_ROUND):
        if is_wanted:
            return Verdict(Action.REDO)
        if caption.is_untouched:
            return Verdict(Action.REMOVE)
        return Verdict(Action.KEEP, "kept captions in other styles that a person may have written")

    if differs(origin.picture, now.picture):
        changed = "picture"
    elif differs(origin.inputs, now.inputs):
        changed = "row"
    else:
        return Verdict(Action.KEEP)

    kept = f"kept captions whose {changed} has changed"
    if caption.is_edited or not (is_wanted or caption.is_untouched):
        return Verdict(Action.KEEP, f"{kept}; a person may have written them, so only --overwrite redoes them")
    if changed == "row" and not (flags.refresh or flags.overwrite):
        return Verdict(Action.KEEP, f"{kept}; --refresh redoes them")
    return Verdict(Action.REDO if is_wanted else Action.REMOVE)


def differs(then: str | None, now: str | None) -> bool:
    """What is unknown has not changed."""
    return then is not None and now is not None and then != now
