"""Loading the frozen models and tokenizers that a thin checkpoint refers to."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from logging import LogRecord
from pathlib import Path
from typing import Any, Self

from huggingface_hub import try_to_load_from_cache
from transformers import (
    PROCESSOR_MAPPING,
    AutoConfig,
    AutoProcessor,
    AutoTokenizer,
    ImageProcessingMixin,
    PreTrainedTokenizerFast,
)
from transformers.integrations import is_fsdp_enabled
from transformers.utils import cached_file, is_protobuf_available, is_sentencepiece_available, logging
from transformers.utils.hub import resolve_revision

_COMMIT = re.compile("[0-9a-f]{40}")
_MODEL_FILES = ("config.json", "model.safetensors")
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
# How `accelerate launch` passes on a config that splits a model's weights between processes.
_SHARDING = {
    "ACCELERATE_USE_FSDP": "FSDP",
    "ACCELERATE_USE_DEEPSPEED": "DeepSpeed",
    "ACCELERATE_USE_MEGATRON_LM": "Megatron-LM",
    "ACCELERATE_USE_PARALLELISM_CONFIG": "a parallelism config",
}


def refuse_sharding() -> None:
    """Training and saving count on each process having the whole weights."""
    for variable, name in _SHARDING.items():
        if os.environ.get(variable, "").lower() in ("1", "true", "yes", "on"):
            raise ValueError(
                f"Accelerate is configured for {name} ({variable}), which is not supported. Launch with a config "
                "whose distributed_type is MULTI_GPU, as examples/accelerate/multi_gpu.yaml."
            )


class _SaltedHash(int):
    """It differs in every process, so it is pickled as 0. Otherwise `Dataset.map` would never find its cache."""

    def __reduce__(self) -> tuple[Any, ...]:
        return int, ()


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
    asked: str | None = None  # The branch or tag that was named, once `revision` is its commit.
    _tokenizers: dict[bool, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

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

    def pinned(self) -> Self:
        """With the commit that the revision now stands for, so that later loads get the same weights."""
        if self.path is not None or _COMMIT.fullmatch(self.revision or ""):
            return self
        options = {key: value for key, value in self.download.items() if key != "force_download"}
        found = resolve_revision(os.path.expanduser(self.name), self.revision, **options)
        return replace(self, revision=getattr(found, "resolved", self.revision), asked=self.revision)

    def config(self) -> Any:
        return self._load(AutoConfig.from_pretrained, trust_remote_code=False)

    def tokenizer(self, sentencepiece: bool = False) -> Any:
        """It is kept, since telling a backbone's family needs it too."""
        if sentencepiece not in self._tokenizers:
            self._tokenizers[sentencepiece] = self._load_tokenizer(sentencepiece)
        return self._tokenizers[sentencepiece]

    def _load_tokenizer(self, sentencepiece: bool) -> Any:
        # A Hub export cannot count on sentencepiece, and `tokenizer.json` gives the same tokens.
        lacking = sentencepiece and not (is_sentencepiece_available() and is_protobuf_available())
        loader = PreTrainedTokenizerFast if lacking else AutoTokenizer
        source = self._offline_with(*_TOKENIZER_FILES)
        # Users' text stays text: "<end_of_utterance>" in a caption or an entity is not a control token.
        return source._load(loader.from_pretrained, split_special_tokens=True, trust_remote_code=False)

    def _is_cached(self, *names: str) -> bool:
        if self.path is not None or self.download.get("force_download") or not _COMMIT.fullmatch(self.revision or ""):
            return False
        cached = partial(try_to_load_from_cache, self.name, cache_dir=self.download.get("cache_dir"))
        return all(isinstance(cached(name, revision=self.revision), str) for name in names)

    def _offline_with(self, *names: str) -> Self:
        """A copy that makes no requests, if these files are cached. transformers would ask again for absent ones."""
        return replace(self, download=self.download | {"local_files_only": True}) if self._is_cached(*names) else self

    def processor(self) -> Any:
        """The model's own processor, without any part for videos, which would need torchvision."""
        kind = PROCESSOR_MAPPING.get(type(self.config()), None)
        if kind is None or "video_processor" not in kind.get_attributes():
            return self._load(AutoProcessor.from_pretrained, trust_remote_code=False)
        parts = [name for name in kind.get_attributes() if name != "video_processor"]
        for_photos: Any = type(kind.__name__, (kind,), {"get_attributes": classmethod(lambda _: parts)})
        processor = self._load(for_photos.from_pretrained, trust_remote_code=False)
        processor.__class__ = kind  # So that it can be pickled.
        return processor

    def copy_to(self, folder: Path, weights: bool) -> None:
        """Copy the model's files as they were published, with or without its weights."""
        published = Path(self._load(cached_file, filename="config.json")).parent
        folder.mkdir()
        for path in published.iterdir():
            is_weights = path.name.endswith((".safetensors", ".safetensors.index.json"))
            is_wanted = weights if is_weights else path.suffix in (".json", ".txt", ".model", ".jinja")
            if is_wanted:
                shutil.copyfile(path, folder / path.name)
        if weights and not any(folder.glob("*.safetensors")):
            raise OSError(
                f"Cannot include {self.name}: its safetensors weights are only in a pull request. "
                f"Name that as the revision, such as {self.role}_revision='refs/pr/1', or leave the frozen models out."
            )

    def image_settings(self, size: int, crop: bool) -> dict[str, Any]:
        """How the processor must prepare this model's pixels, for squares of `size`."""
        published, _ = self._offline_with("preprocessor_config.json")._load(
            ImageProcessingMixin.get_image_processor_dict
        )
        return {
            "size": size,
            "crop": crop,
            "resample": published["resample"],
            "mean": published["image_mean"],
            "std": published["image_std"],
        }

    def _with_weights(self) -> Self:
        """transformers takes safetensors from a repo's conversion pull request only if it is asked for `main`."""
        if self.path is not None or self.revision is None or os.path.isdir(self.name):
            return self
        names = ("model.safetensors", "model.safetensors.index.json")
        if any(self._load(cached_file, filename=name, _raise_exceptions_for_missing_entries=False) for name in names):
            return self
        main = replace(self, revision=None)
        return main if main.pinned().revision == self.revision else self

    def model(self, model_class: Any, **placement: Any) -> Any:
        if is_fsdp_enabled():  # transformers would then leave the weights empty in all processes but the first.
            refuse_sharding()
        options = {"output_loading_info": True, "use_safetensors": True, **placement}
        if os.name == "nt" and self.path is not None:  # Windows cannot replace a mapped file, as a save in place must.
            options["disable_mmap"] = True
        source = self._with_weights()
        if not source._is_cached(*_MODEL_FILES):  # First, as nothing is asked for once the weights are there.
            source._load(cached_file, filename="generation_config.json", _raise_exceptions_for_missing_entries=False)
        model, report = source._offline_with(*_MODEL_FILES)._load(model_class.from_pretrained, **options)
        if missing := sorted(report["missing_keys"]):
            raise OSError(
                f"{self.path or self.name} lacks {len(missing)} weights, such as {missing[0]}, which would be left "
                "random. Download it again, or name a complete copy."
            )
        for part in model.modules():
            own = vars(getattr(part, "generation_config", part))
            if "_original_object_hash" in own:
                own["_original_object_hash"] = _SaltedHash(own["_original_object_hash"])
        return model.requires_grad_(False).eval()
