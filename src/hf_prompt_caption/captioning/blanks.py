"""The caption of a picture that shows nothing, to which a writer would give some subject all the same."""

from .records import Candidate, Request
from .styles import Styles


def blank_captions(request: Request, styles: Styles) -> list[Candidate]:
    """Empty if a writer is to write after all, as when the user has said what the picture shows."""
    colour, style = request.picture.blank_colour, request.style
    if colour is None or request.opening or request.entities or request.draft:
        return []
    template = style.blank_caption
    drafter = styles.drafter(style)
    if template is None and drafter is not None:  # A voice has nothing to reword.
        template = drafter.blank_caption
    if not template:
        return []
    count = style.decoding.settings(request.generate_kwargs)["num_return_sequences"]
    for word in (colour, ""):
        text = " ".join(template.replace("{}", word).split()).replace(", ,", ",")
        if not request.wording.is_banned(text):
            return [Candidate(text, confidence=1.0 if request.confidence else None)] * count
    return []
