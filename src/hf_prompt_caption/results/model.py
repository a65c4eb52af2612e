"""All that the results need to know about a checkpoint and its styles."""

from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ..captioning.identity import caption_identity
from ..captioning.options import check_options, check_request
from ..captioning.styles import INSTRUCTED, split_style
from ..hub.checkpoint import bundled, bundled_names
from ..modeling.config import PromptCaptionConfig
from ..modeling.loading import read_style
from ..writers.captioner import check_writer_options
from .migrations import released_model_digest
from .settings import Settings


class AskedModel:
    """`options` are the command's checked keywords, and `more` its other settings that decide a caption."""

    def __init__(
        self, folder: Path, config: PromptCaptionConfig, options: Mapping[str, Any], more: Mapping[str, Any]
    ) -> None:
        self._folder, self._config, self._options, self._more = folder, config, options, more

    def settings(self) -> Settings:
        """The checkpoint counts by what it holds, so a moved one is the same and a retrained one is not."""
        asked = self._options.get("style", ())
        identity = caption_identity(self._folder, asked, self._options.get("style_strength", 1) != 1)
        shipped = next((name for name in bundled_names() if self._folder.samefile(bundled(name))), None)
        released = cache(lambda: released_model_digest(self._folder, self._config, self._own_names(self._options)))
        return Settings({"style": [INSTRUCTED], **self._options, **self._more}, identity, shipped, released)

    def check_row(self, own: Mapping[str, Any]) -> None:
        """Refuse a photo's own keywords, if they are wrong or do not go with the command's."""
        options = check_request(self._config, self._options, check_options(self._config, own))
        if self._more.get("writer"):
            check_writer_options(options, {})
        elif "language" in own:
            raise ValueError("It takes a --writer to write another language.")
        if "draft" in options and ("instruction" in options or self._voices.isdisjoint(self._own_names(options))):
            raise ValueError("A draft is for a voice that rewords a caption, which this style does not.")

    def _own_names(self, options: Mapping[str, Any]) -> list[str]:
        return [split_style(self._config.styles, name)[0] for name in options.get("style", ())]

    @cached_property
    def _voices(self) -> set[str]:
        return {name for name in self._config.styles if read_style(self._folder, name)[0].rewords}
