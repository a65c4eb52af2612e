"""Saving a model, and handing it or one of its styles to other people."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..hub import checkpoint as files
from ..hub.atomic import check_replaceable, writing
from ..hub.cards import CARD_FILE, Styles, model_card, style_card
from ..hub.remote_code import IS_REMOTE, add_code
from ..hub.style_files import STYLE_FILE
from ..hub.upload import push
from .loading import read_style_folder
from .saving import frozen_sources, write_checkpoint, write_style_folder
from .weights import CaptionWeights

Metrics = Mapping[str, Mapping[str, Any]]  # What `evaluate_captions` returns.
_Path = str | os.PathLike[str]


def _are_figures(figures: Any) -> bool:
    return isinstance(figures, Mapping) and all(
        isinstance(figures.get(key), int | float) for key in ("photos", "cider")
    )


class SavableWeights(CaptionWeights):
    """Adds the methods that save a model or a style, and that load a style."""

    def save_pretrained(self, save_directory: _Path, is_main_process: bool = True) -> None:
        """Write the config, the processor's settings, the vocabulary and the styles.

        A frozen model is left out, unless it was fine-tuned or the checkpoint that was loaded had it.
        """
        if is_main_process:
            with writing(save_directory) as folder:
                write_checkpoint(self, folder, self.styles, self.config.included)
                if IS_REMOTE:  # There may be no package to load it with.
                    add_code(folder)

    def export(
        self,
        folder: _Path,
        *,
        styles: Sequence[str] | None = None,
        with_backbones: bool = False,
        license: str | None = None,
        metrics: Metrics | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write a checkpoint with its code and a model card, which loads with `trust_remote_code` and no install."""
        check_replaceable(folder, overwrite)
        with writing(folder) as scratch:
            self._export(scratch, Path(folder).resolve().name, styles, with_backbones, license, metrics)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        styles: Sequence[str] | None = None,
        with_backbones: bool = False,
        license: str | None = None,
        metrics: Metrics | None = None,
        **hub_options: Any,
    ) -> Any:
        """Upload an `export`. `hub_options` are `private`, `token`, `commit_message`, `revision` and `create_pr`."""
        replaces = [f"{folder}/*" for folder in files.OWN_FOLDERS]
        arguments = (repo_id, styles, with_backbones, license, metrics)
        return push(lambda folder: self._export(folder, *arguments), repo_id, replaces, **hub_options)

    def _export(
        self,
        folder: Path,
        name: str,
        styles: Sequence[str] | None,
        with_backbones: bool,
        license: str | None,
        metrics: Metrics | None,
    ) -> None:
        names = [styles] if isinstance(styles, str) else list(self.styles if styles is None else styles)
        # A style cannot do without the one that writes its drafts.
        rewordings = [self.style_bank[name].rewords for name in names]
        names += [rewords.style for rewords in rewordings if rewords is not None and rewords.style]
        described = self._described(names, metrics)
        if not described:
            raise ValueError("An export needs at least one style.")
        frozen = {role: getattr(self.config, role) for role in frozen_sources(self)}
        # A model that is named by a folder on this machine could not be found from any other.
        included = [role for role, source in frozen.items() if with_backbones or os.path.isabs(source)]
        config = write_checkpoint(self, folder, list(described), included)
        add_code(folder)
        card = model_card(name, config, described, license)
        (folder / CARD_FILE).write_text(card, encoding="utf-8")

    def _described(self, names: Sequence[str], metrics: Metrics | None) -> Styles:
        described = {name: self.style_bank[name].to_dict() for name in names}
        if not isinstance(metrics or {}, Mapping) or not all(map(_are_figures, (metrics or {}).values())):
            raise ValueError("The metrics must be each style's figures, as `evaluate --json` gives them.")
        for name, figures in (metrics or {}).items():
            self.style_bank[name]  # Refuses an unknown name.
            for run in described[name]["training"][-1:] if name in described else ():
                run["metrics"] = {**figures, "on": f"{figures['photos']} photos"}
        return described

    def save_style(self, name: str, folder: _Path, *, license: str | None = None, overwrite: bool = False) -> None:
        """Write one style as a folder that `load_style`, and stock PEFT, can read."""
        self.style_bank[name]  # Refuses an unknown name before a folder is made.
        check_replaceable(folder, overwrite)
        with writing(folder) as scratch:
            self._write_style(scratch, name, Path(folder).resolve().name, license)

    def push_style(self, name: str, repo_id: str, *, license: str | None = None, **hub_options: Any) -> Any:
        """Upload one style as a repo of its own. `hub_options` are those of `push_to_hub`."""
        return push(lambda folder: self._write_style(folder, name, repo_id, license), repo_id, **hub_options)

    def _write_style(self, folder: Path, name: str, repo_id: str, license: str | None) -> None:
        write_style_folder(self, name, folder, among=[name])
        card = style_card(repo_id, self.config.backbone, self._described([name], None), license)
        (folder / CARD_FILE).write_text(card, encoding="utf-8")

    def load_style(self, source: _Path, name: str | None = None, **download: Any) -> str:
        """Add the style in a folder or Hub repo, under `name` or else its own, and return the name.

        `download` takes `revision`, `subfolder`, `token` and the Hub's other options. One style of a whole checkpoint
        is `subfolder="styles/NAME"`.
        """
        folder, _ = files.open_checkpoint(
            source, download, [f"*{STYLE_FILE}", "*adapter_*.json", "*adapter_*.safetensors", "*cues.safetensors"]
        )
        if download:
            raise TypeError(f"load_style takes no argument {', '.join(download)}.")
        if not (folder / STYLE_FILE).is_file():
            raise FileNotFoundError(
                f"{source} has no {STYLE_FILE}. For a style inside a checkpoint, add subfolder='styles/NAME'."
            )
        style, weights = read_style_folder(folder)
        name = str(style.name) if name is None else name
        if style.rewords is not None and style.rewords.style not in ("", *self.styles):
            raise ValueError(
                f"The style {name!r} rewords the captions of {style.rewords.style!r}. Load that style first."
            )
        self.attach_style(name, style, weights)
        return name
