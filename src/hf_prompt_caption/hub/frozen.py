"""Loading the frozen models and tokenizers that a thin checkpoint refers to."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from logging import LogRecord
from pathlib import Path
from typing import Any

from transformers import AutoConfig, AutoTokenizer, ImageProcessingMixin, PreTrainedTokenizerFast
from transformers.utils import cached_file, is_protobuf_available, is_sentencepiece_available, logging


def _hide_bar(factory: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return factory(*args, **{**kwargs, "disable": True})


def _is_not_about_unused_token_ids(record: LogRecord) -> bool:
    # SigLIP's config inherits CLIP's start and end token ids, which lie outside its vocabulary and are never used.
    return not str(record.msg).startswith(("Model config: bos_token_id must", "Model config: eos_token_id must"))


@contextmanager
def quietly() -> Iterator[None]:
    # Unlike `disable_progress_bar`, the hook leaves the Hub's download bars on, which a first run needs.
    previous = logging.set_tqdm_hook(_hide_bar)
    config_logger = logging.get_logger("transformers.configuration_utils")
    config_logger.addFilter(_is_not_about_unused_token_ids)
    try:
        yield
    finally:
        config_logger.removeFilter(_is_not_about_unused_token_ids)
        logging.set_tqdm_hook(previous)


@dataclass(frozen=True)
class FrozenSource:
    """Where one frozen model comes from: a repo id and revision, or a folder that stands in for them."""

    role: str  # "backbone" or "dual_encoder"
    name: str
    revision: str | None = None
    path: str | os.PathLike[str] | None = None
    download: dict[str, Any] = field(default_factory=dict)

    def _load(self, loader: Callable[..., Any], **kwargs: Any) -> Any:
        location = self.name if self.path is None else os.path.expanduser(self.path)
        if self.path is not None and not os.path.isdir(location):
            raise FileNotFoundError(f"{self.role}_path is not a folder: {location}")
        revision = {"revision": self.revision} if self.revision and self.path is None else {}
        try:
            with quietly():
                return loader(location, **revision, **self.download, **kwargs)
        except Exception as error:  # The Hub client, safetensors and tokenizers share no base class.
            raise OSError(
                f"Cannot load the {self.role.replace('_', ' ')} {location}: {error}\n"
                "It is downloaded on first use: check the name, the network and the free disk space, or name a "
                f"folder that holds {self.name} with `{self.role}_path` (--{self.role.replace('_', '-')}-path)."
            ) from error

    def config(self) -> Any:
        return self._load(AutoConfig.from_pretrained, trust_remote_code=False)

    def tokenizer(self, sentencepiece: bool = False) -> Any:
        # A Hub export cannot count on sentencepiece, and `tokenizer.json` gives the same tokens.
        lacking = sentencepiece and not (is_sentencepiece_available() and is_protobuf_available())
        loader = PreTrainedTokenizerFast if lacking else AutoTokenizer
        # Users' text stays text: "<end_of_utterance>" in a caption or an entity is not a control token.
        return self._load(loader.from_pretrained, split_special_tokens=True, trust_remote_code=False)

    def copy_to(self, folder: Path, weights: bool) -> None:
        """Copy the model's files as they were published, with or without its weights."""
        published = Path(self._load(cached_file, filename="config.json")).parent
        folder.mkdir()
        for path in published.iterdir():
            is_weights = path.name.endswith((".safetensors", ".safetensors.index.json"))
            if weights if is_weights else path.suffix in (".json", ".txt", ".model"):
                shutil.copyfile(path, folder / path.name)

    def image_settings(self, size: int, crop: bool) -> dict[str, Any]:
        """How the processor must prepare this model's pixels, for squares of `size`."""
        published, _ = self._load(ImageProcessingMixin.get_image_processor_dict)
        return {
            "size": size,
            "crop": crop,
            "resample": published["resample"],
            "mean": published["image_mean"],
            "std": published["image_std"],
        }

    def model(self, model_class: Any, **placement: Any) -> Any:
        model, report = self._load(
            model_class.from_pretrained, output_loading_info=True, use_safetensors=True, **placement
        )
        if missing := sorted(report["missing_keys"]):
            raise OSError(
                f"{self.path or self.name} lacks {len(missing)} weights, such as {missing[0]}, which would be left "
                "random. Download it again, or name a complete copy."
            )
        return model.requires_grad_(False).eval()
