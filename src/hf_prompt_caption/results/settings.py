"""What decides a run's captions, in a form that can be stored and compared."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..notices import notify
from ..text.wording import EDIT_KEYWORDS
from .formats.rows import Row, digest
from .photos import Photo
from .state import State

RELEASED = "0.1:"  # Starts a digest that was made as version 0.1 made it.
_REWORDED = "reworded"
_DIGEST = "#"


def stored_form(options: Mapping[str, Any]) -> dict[str, Any]:
    """Text such as a name or an instruction may be private, so only its digest is kept."""
    return {
        key: value if key == "style" or isinstance(value, int | float) else _DIGEST + digest(value)
        for key, value in options.items()
        if value is not None
    }


def reworded(text: str | None) -> str | None:
    """Captions that `edit` has changed can be resumed with any prefix, suffix and replacements."""
    return text and json.dumps(json.loads(text) | {_REWORDED: True}, sort_keys=True)


class Settings:
    """`model` is the digest of the checkpoint, and `shipped` its name if it comes with the package.

    `released_model` gives the digest that version 0.1 had for the checkpoint, if it can.
    """

    def __init__(
        self,
        options: Mapping[str, Any],
        model: str,
        shipped: str | None = None,
        released_model: Callable[[], str | None] = lambda: None,
    ) -> None:
        self._options = options
        self._model, self._released_model = {"model": model, "shipped": shipped}, released_model
        self._values = stored_form(self._options) | self._model
        self._differences: dict[str, list[str]] = {}
        self._has_told = False
        self.text = json.dumps(self._values, sort_keys=True)
        self.samples: int | None = options.get("samples")
        self.has_draft = bool(options.get("draft"))
        self.confidence: bool = options.get("confidence", False)

    def labels(self, photo: Photo) -> list[Row]:
        """The style and the sample of each caption that the photo is to have."""
        styles = self._options["style"]
        if "style" in photo.options or "instruction" in photo.options:
            styles = [photo.options.get("style", "instruction")]
        if self.samples is None:
            return [{"style": style} for style in styles]
        return [{"style": style, "sample": sample} for style in styles for sample in range(self.samples)]

    def differences(self, text: str | None, ignored: Collection[str] = ()) -> list[str]:
        """The settings in which stored ones differ from these. Unknown ones differ in none."""
        if text is None:
            return []
        if text not in self._differences:
            stored = json.loads(text)
            free = {"shipped", _REWORDED, *(EDIT_KEYWORDS if stored.get(_REWORDED) else ())}
            keys = (key for key in self._values | stored if key not in free)
            self._differences[text] = [key for key in keys if stored.get(key) != self._values.get(key)]
        return [key for key in self._differences[text] if key not in ignored]

    def upgrade(self, state: State) -> None:
        """Give today's digest to captions of this checkpoint, or of the shipped one of which it is a later version."""
        for text in state.settings():
            if self.differences(text, ignored=["confidence"]) != ["model"]:
                continue
            stored, shipped = json.loads(text), self._model["shipped"]
            is_released = stored["model"].startswith(RELEASED)  # It does not say whether its checkpoint was shipped.
            if not is_released or stored["model"] != f"{RELEASED}{self._released_model()}":
                if not shipped or not (is_released or stored.get("shipped") == shipped):
                    continue
                if not self._has_told:
                    notify(f"keeping the earlier captions, though `{shipped}` may have been retrained since")
                self._has_told = True
            state.replace_settings(text, json.dumps(stored | self._model, sort_keys=True))

    def check(self, state: State, label: str, ignored: Collection[str] = ()) -> None:
        """Refuse to go on with captions of which none were made with these settings."""
        stored = state.settings()
        if any(not self.differences(text, ignored) and state.is_in_use(text) for text in stored):
            return
        for text in filter(state.is_in_use, stored):
            told = "; ".join(self._change(key, json.loads(text).get(key)) for key in self.differences(text, ignored))
            raise ValueError(
                f"{label} was made with other settings: {told}. Choose another destination, or redo these photos "
                "with --overwrite."
            )

    def _change(self, key: str, old: object) -> str:
        if key == "model":
            return "the model was another, or has been retrained"
        was = "other text" if str(old).startswith(_DIGEST) else repr(old)
        return f"{key} was {was}, and is {self._options.get(key)!r:.80}"
