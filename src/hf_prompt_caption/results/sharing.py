"""What one destination of a run already has takes the place of the model's caption in the others."""

from collections.abc import Mapping, Sequence

from ..notices import Findings
from .destination import Change, Destination
from .formats.rows import ANY, text_digest, with_caption
from .keeper import Keeper, Review
from .photos import Photo
from .state import Author, Caption


def kept_captions(
    photo: Photo,
    keepers: Sequence[Keeper],
    reviews: Sequence[Review],
    wanted: Sequence[str],
    is_styled: bool,
    findings: Findings,
) -> dict[str, Caption]:
    """For each of the `wanted` slots, what a destination has. Where they differ, a person's words come first."""
    found = [
        (keeper.destination.mirrors, caption)
        for keeper, review in zip(keepers, reviews, strict=True)
        for caption in keeper.reusable(review)
    ]
    is_editable = all(keeper.destination.is_editable for keeper in keepers)
    remedy = "`edit` copies from one to another" if is_editable else "delete one, and the next run copies the other"
    kept: dict[str, Caption] = {}
    for is_mirror, caption in sorted(found, key=lambda pair: (pair[0], not pair[1].is_edited)):
        slot = caption.slot
        # With no style on record, it can stand for the default caption, but never for a style that was asked for.
        if slot == ANY and len(wanted) == 1 and not is_styled:
            slot = wanted[0]
        if slot in wanted:
            first = kept.setdefault(slot, caption)
            if first.text.split() != caption.text.split() and not is_mirror:
                findings.add(f"the outputs have different captions; {remedy}", photo.location)
        elif slot == ANY and any(review.missing for review in reviews):
            way = "`edit` copies them" if is_editable else "a run with no --style copies them"
            findings.add(f"did not copy captions whose style is not on record; {way}", photo.location)
    return kept


def carry_corrections(photo: Photo, keepers: Sequence[Keeper], reviews: Sequence[Review], findings: Findings) -> bool:
    """Put a person's corrections in place of the model's text, and of their own earlier copies. Returns if any were."""
    pairs = [pair for pair in zip(keepers, reviews, strict=True) if not pair[0].destination.mirrors]
    corrections: dict[str, list[tuple[Destination, Caption]]] = {}
    for keeper, review in pairs:
        for caption in keeper.reusable(review):
            if caption.is_corrected and caption.origin.author == Author.PERSON and caption.slot != ANY:
                corrections.setdefault(caption.slot, []).append((keeper.destination, caption))
    if not corrections:
        return False
    has_carried = False
    for keeper, review in pairs:
        destination, changes = keeper.destination, []
        for stored in keeper.fitting(review):
            if stored.origin.author == Author.PERSON or stored.origin.is_reviewed:
                continue
            parts = destination.parts(photo, stored)
            corrected = [_corrected(photo, part, corrections.get(part.slot, [])) for part in parts]
            if corrected != parts:
                changes += [Change(stored, new) for new in destination.joined(corrected) if new.text != stored.text]
        if changes:
            destination.commit(photo, changes)
            findings.add(f"{destination.label}: copied your corrections from another output", photo.location)
            has_carried = True
    return has_carried


def _corrected(photo: Photo, caption: Caption, corrections: Sequence[tuple[Destination, Caption]]) -> Caption:
    """It stays unless the corrections agree on one text. An emptied caption would count as missing elsewhere."""
    texts = {" ".join(correction.text.split()) for _, correction in corrections}
    if len(texts) != 1 or texts & {"", " ".join(caption.text.split())}:
        return caption
    source, correction = corrections[0]
    if caption.is_edited:  # A copy of words that the source never had may be the last one.
        state, name = source.locate(photo)
        if text_digest(caption.row) not in {text for _, text, _ in state.versions(name)}:
            return caption
    return reused(caption, correction)


def reused(caption: Caption, kept: Caption | None) -> Caption:
    if kept is None or kept.text == caption.text:
        return caption
    author = Author.COPY if kept.is_edited else Author.MODEL
    return Caption(with_caption(caption.row, kept.text), caption.origin._replace(author=author))


def mirror(destination: Destination, photo: Photo, kept: Mapping[str, Caption]) -> None:
    """Show the other destinations' captions, unless a person has written in this one itself."""
    for shown in destination.captions(photo):
        other = kept.get(shown.slot)
        if other is not None and other.text != shown.text and shown.origin.author != Author.PERSON:
            row, origin = reused(shown, other)
            destination.commit(photo, [Change(shown, Caption(row, origin._replace(picture=other.origin.picture)))])
