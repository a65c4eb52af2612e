"""Merging the `tags` style into a photo's keywords, and knowing later which of them were ours."""

from collections.abc import Collection, Sequence

from .formats.rows import Row, digest


def merge(present: Sequence[str], old: Row, caption: str) -> tuple[list[str], Row]:
    """The keywords with the caption's in place of those that the `old` record added, and the new record.

    A record has the digests of the caption's `keywords`, and of those among them that were `added`.
    """
    merged = [keyword for keyword in present if _key(keyword) not in old.get("added", ())]
    there = {*map(_key, merged)}
    own = {_key(tag): tag.strip() for tag in caption.split(",") if tag.strip()}
    added = [key for key in own if key not in there]
    return merged + [own[key] for key in added], {"keywords": [*own], "added": added}


def caption_among(present: Collection[str], record: Row) -> str:
    """As much of the record's caption as is there."""
    spellings = {_key(keyword): keyword for keyword in present}
    return ", ".join(spellings[key] for key in record["keywords"] if key in spellings)


def written_record(present: Collection[str], records: Sequence[Row]) -> Row | None:
    """Which of the records, last seen first, the keywords came from. A kill may leave one that was never written."""
    there = {*map(_key, present)}
    whole = [record for record in records if there.issuperset(record["keywords"])]
    if whole:
        return max(whole, key=lambda record: len(record["keywords"]))
    return next((record for record in records if there.intersection(record["added"])), None)


def _key(keyword: str) -> str:
    return digest(keyword.casefold().split())[:8]
