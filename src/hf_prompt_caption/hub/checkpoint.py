"""Finding and reading the files of a thin checkpoint."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from safetensors.torch import load

CONFIG_FILE = "config.json"
PROCESSOR_FILE = "processor_config.json"
WEIGHTS_FILE = "model.safetensors"
VOCABULARY_FILE = "vocabulary.txt"
VOCABULARY_TENSOR = "vocabulary_embeddings"
STYLES_FOLDER = "styles"
EDITOR_FOLDER = "editor"
NAMER_FOLDER = "namer"
VOICER_FOLDER = "voicer"
REWORDER_FOLDERS = (EDITOR_FOLDER, NAMER_FOLDER, VOICER_FOLDER)
SECOND_FOLDER = "second"
FROZEN_ROLES = ("backbone", "dual_encoder")  # A checkpoint that includes one has it in a folder of this name.
OWN_FOLDERS = (STYLES_FOLDER, *REWORDER_FOLDERS, SECOND_FOLDER, *FROZEN_ROLES)

_BUNDLED = Path(__file__).resolve().parent.parent / "checkpoints"
_CHECKPOINT_FILES = ("*.json", "*.txt", "*.model", "*.jinja", f"*{STYLES_FOLDER}/*.safetensors", "*model*.safetensors")
DOWNLOAD_KEYS = frozenset({"cache_dir", "token", "local_files_only", "force_download"})
# transformers' Auto classes and `pipeline` add these for their own bookkeeping.
_AUTO_CLASS_KEYS = "_from_auto _from_pipeline _commit_hash name_or_path adapter_kwargs trust_remote_code code_revision"


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in _BUNDLED.glob(f"*/{CONFIG_FILE}"))


def default_checkpoint() -> str:
    """The default checkpoint's folder, unchecked, so that the package imports while that is being rebuilt."""
    return str(_BUNDLED / "default")


def bundled(name: str = "default") -> str:
    """Return the folder of a checkpoint that ships inside the package."""
    if name not in bundled_names():
        raise ValueError(f"No bundled checkpoint is called {name!r}. Choose from: {', '.join(bundled_names())}.")
    return str(_BUNDLED / name)


def open_checkpoint(
    source: str | os.PathLike[str], kwargs: dict[str, Any], patterns: Sequence[str] = _CHECKPOINT_FILES
) -> tuple[Path, dict[str, Any]]:
    """Return a checkpoint's local folder, and the download options that its frozen models should share.

    The `from_pretrained` arguments that concern locating files are removed from `kwargs`.
    """
    for key in _AUTO_CLASS_KEYS.split():
        kwargs.pop(key, None)
    if kwargs.pop("proxies", None):
        raise TypeError("`proxies` is not supported by the Hub client. Set HTTPS_PROXY instead.")
    download = {key: kwargs.pop(key) for key in DOWNLOAD_KEYS if key in kwargs}
    revision, subfolder = kwargs.pop("revision", None), kwargs.pop("subfolder", None) or ""
    folder = Path(source).expanduser()
    if not folder.is_dir():
        try:
            folder = Path(snapshot_download(str(source), revision=revision, allow_patterns=[*patterns], **download))
        except Exception as error:  # The Hub client's errors share no base class.
            raise OSError(
                f"{source} is neither a checkpoint folder nor a Hub repo that can be downloaded. "
                f"Check the name, the network and, for a private repo, your token. ({error})"
            ) from error
    return folder / subfolder, download


def damaged(path: Path, problem: object) -> OSError:
    return OSError(f"The checkpoint is damaged: {path} {problem}. Download, install or save it again.")


def open_named_checkpoint(name: str | os.PathLike[str]) -> Path:
    """The folder of a checkpoint given by a bundled name, a path or a Hub repo id."""
    return open_checkpoint(bundled(str(name)) if name in bundled_names() else name, {})[0]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in making sense of `path` into an error that names the file."""
    try:
        yield
    except FileNotFoundError as error:
        raise damaged(path, "is missing") from error
    except KeyError as error:
        raise damaged(path, f"lacks {error}") from error
    except (ValueError, TypeError, SafetensorError) as error:
        raise damaged(path, f"cannot be read ({error})") from error


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        content = json.loads(path.read_bytes())
    if not isinstance(content, dict):
        raise damaged(path, "does not hold a JSON object")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_matrix(path: Path, name: str) -> torch.Tensor:
    # Read, not memory-mapped: Windows cannot replace a mapped file, and models are saved where they were loaded.
    with reading(path):
        matrix = load(path.read_bytes())[name]
    if matrix.ndim != 2 or not matrix.isfinite().all():
        raise damaged(path, f"does not hold a matrix of finite numbers as {name!r}")
    return matrix.float()
