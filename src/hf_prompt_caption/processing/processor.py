"""`PromptCaptionProcessor`: photos to pixels, captions to labels, and tokens back to captions."""

import os
from collections.abc import Sequence
from typing import Any, Self

import torch
from transformers import BatchFeature, CLIPImageProcessorPil, PreTrainedModel, ProcessorMixin

from ..hub.atomic import writing
from ..hub.checkpoint import CONFIG_FILE, PROCESSOR_FILE, open_checkpoint, read_json, reading, write_json
from ..hub.frozen import FrozenSource
from ..hub.remote_code import read_processor_settings
from ..hub.upload import push
from ..text.sentences import as_sentence
from ..text.spacing import read_tokens
from .chat_format import ChatFormat
from .images import is_single_image, iterate, load_image
from .kept_pictures import pack_pictures
from .tiles import WHOLE, WHOLE_TOKEN, check_tiles, choose_grid, cut, overview

IGNORED = -100
MAX_CAPTION_TOKENS = 256


def image_processor(size: int, crop: bool, resample: int, mean: list[float], std: list[float]) -> Any:
    # Always the Pillow class, so that pixels, captions and cached features are the same with and without torchvision.
    square = {"height": size, "width": size}
    return CLIPImageProcessorPil(
        size={"shortest_edge": size} if crop else square,
        do_center_crop=crop,
        crop_size=square,
        resample=resample,
        image_mean=mean,
        image_std=std,
    )


def stack_images(entries: Sequence[Any]) -> Any:
    """One batch of images' pixels or features: a tensor, or a list if each image is a dict of its own shapes."""
    if all(isinstance(entry, torch.Tensor) for entry in entries):
        return torch.stack(list(entries))
    return [{WHOLE: entry} if isinstance(entry, torch.Tensor) else entry for entry in entries]


def pixel_bytes(entry: Any) -> bytes:
    """The content of one image's entry in a batch of pixels."""
    tensors = [entry] if isinstance(entry, torch.Tensor) else [entry[key] for key in sorted(entry)]
    return b"".join(tensor.numpy().tobytes() for tensor in tensors)


def pad_labels(rows: Sequence[Sequence[Sequence[int]]]) -> torch.Tensor:
    """Stack each image's tokenised captions as (images, captions, tokens)."""
    shape = (len(rows), max(map(len, rows)), max(len(ids) for row in rows for ids in row))
    labels = torch.full(shape, IGNORED)
    for i, row in enumerate(rows):
        for j, ids in enumerate(row):
            labels[i, j, : len(ids)] = torch.tensor(ids)
    return labels


class PromptCaptionProcessor(ProcessorMixin):
    """Prepares inputs for `PromptCaptionModel`. Build it with `from_pretrained` or `from_model`."""

    def __init__(self, tokenizer: Any, settings: dict[str, Any], chat_format: ChatFormat | None = None) -> None:
        super().__init__(tokenizer)
        self.settings, self._chat_format = settings, chat_format
        squares = {name: image for name, image in settings["images"].items() if "own_processor" not in image}
        self._images = {name: image_processor(**image) for name, image in squares.items()}

    @classmethod
    def from_model(cls, model: PreTrainedModel) -> Self:
        """Make the processor that suits a loaded model."""
        return cls(model.backbone.tokenizer, model.processor_settings, model.backbone.chat_format)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> Self:
        """Load from a checkpoint folder or Hub repo. `backbone_path` names a local copy of the backbone."""
        folder, download = open_checkpoint(pretrained_model_name_or_path, kwargs)
        backbone_path = kwargs.pop("backbone_path", None)
        if kwargs:
            raise TypeError(f"PromptCaptionProcessor.from_pretrained takes no argument {', '.join(kwargs)}.")
        settings = read_processor_settings(folder)
        config = read_json(folder / CONFIG_FILE) if (folder / CONFIG_FILE).exists() else {}
        if backbone_path is None and "backbone" in config.get("included", ()):
            backbone_path = folder / "backbone"
        with reading(folder / PROCESSOR_FILE):
            source = FrozenSource(
                "backbone", settings["backbone"], settings["backbone_revision"], backbone_path, download
            )
            own = settings["images"].get("pixel_values", {})
            chat_format = ChatFormat(source.processor(), own["size"]) if "own_processor" in own else None
            return cls(source.tokenizer(), settings, chat_format)

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> list[str]:
        """Write `processor_config.json`. The tokenizer is referred to, not copied."""
        with writing(save_directory) as folder:
            write_json(folder / PROCESSOR_FILE, self.settings)
        return [os.path.join(save_directory, PROCESSOR_FILE)]

    def push_to_hub(self, repo_id: str, **hub_options: Any) -> Any:
        """Upload `processor_config.json` alone. The model's `push_to_hub` includes it already."""
        return push(self.save_pretrained, repo_id, **hub_options)

    def __call__(
        self,
        images: Any = None,
        text: str | Sequence[str | Sequence[str]] | None = None,
        *,
        return_tensors: str = "pt",
        padding: bool | str = True,
        timeout: float | None = None,
        tiles: int | Sequence[int] = 1,
    ) -> BatchFeature:
        """Return pixels for `images` and, for `text` (a caption or a list of captions per image), `labels`.

        With `tiles` above 1, a large picture also gets a grid of up to that many. A list asks for a grid for each.
        """
        counts: list[Any] = list(tiles) if isinstance(tiles, list | tuple) else [tiles]
        for count in counts:
            check_readable_tiles(self, count)
        if return_tensors != "pt":
            raise ValueError(f"The model takes PyTorch tensors: return_tensors must be 'pt', not {return_tensors!r}.")
        if padding not in (True, "longest"):
            raise ValueError(f"Captions are always padded to the longest, so padding cannot be {padding!r}.")
        data: dict[str, Any] = {}
        if images is not None:
            sources = [images] if is_single_image(images) else iterate(images)
            loaded = [load_image(source, timeout=timeout) for source in sources]
            if not loaded:
                raise ValueError("`images` is empty. Pass at least one image.")
            if self._chat_format is not None:
                data["pixel_values"] = [*map(self._chat_format, loaded)]
            views = [*map(overview, loaded)]
            for name, prepare in self._images.items():
                data[name] = prepare(views, return_tensors="pt")["pixel_values"]
            if self.settings.get("keep_pictures"):
                data |= pack_pictures(loaded)
            if max(counts, default=1) > 1:
                pairs = zip(data["pixel_values"], loaded, strict=True)
                data["pixel_values"] = stack_images([self._tiled(whole, image, counts) for whole, image in pairs])
        if text is not None:
            rows = [[row] if isinstance(row, str) else row for row in ([text] if isinstance(text, str) else text)]
            if not rows or not all(rows):
                raise ValueError("`text` needs at least one caption for each image.")
            if images is not None and len(rows) != len(loaded):
                raise ValueError(f"Got {len(loaded)} images but text for {len(rows)}. Give one entry per image.")
            data["labels"] = pad_labels([[caption_labels(self, caption) for caption in row] for row in rows])
        if not data:
            raise ValueError("Pass `images`, `text` or both.")
        return BatchFeature(data)

    def _tiled(self, whole: torch.Tensor, image: Any, counts: Sequence[int]) -> Any:
        entry = {WHOLE: whole}
        for rows, columns in sorted({choose_grid(image.size, whole.shape[-1], most) for most in counts} - {(1, 1)}):
            pixels = self._images["pixel_values"](cut(image, rows, columns), return_tensors="pt")["pixel_values"]
            entry[f"{rows}x{columns}"] = pixels.unflatten(0, (rows, columns))
        return entry if len(entry) > 1 else whole

    def decode(self, token_ids: Any, skip_special_tokens: bool = True, **kwargs: Any) -> str:
        """Turn one row of `model.generate` into its caption."""
        return decode_caption(self.tokenizer, self.settings, token_ids, skip_special_tokens, **kwargs)

    def batch_decode(self, sequences: Any, skip_special_tokens: bool = True, **kwargs: Any) -> list[str]:
        """Turn the output of `model.generate` into captions."""
        return [self.decode(row, skip_special_tokens, **kwargs) for row in sequences]


def decode_caption(
    tokenizer: Any, settings: dict[str, Any], token_ids: Any, skip_special_tokens: bool = True, **kwargs: Any
) -> str:
    text = read_tokens(tokenizer, token_ids, skip_special_tokens, **kwargs).strip()
    if settings.get("sentence_case") and skip_special_tokens:
        return as_sentence(text, ended=settings["end_token_id"] in token_ids)
    return text


def check_readable_tiles(processor: PromptCaptionProcessor, tiles: Any) -> None:
    check_tiles(tiles)
    is_square = "mean" in processor.settings["images"].get("pixel_values", {})
    if tiles > 1 and not (is_square and WHOLE_TOKEN in processor.tokenizer.added_tokens_encoder):
        raise ValueError(f"tiles={tiles} needs a SmolVLM backbone, such as the `default` checkpoint's.")


def caption_tokens(processor: PromptCaptionProcessor, caption: str) -> list[int]:
    text = processor.settings["caption_start"] + " ".join(caption.split())
    return list(processor.tokenizer.encode(text, add_special_tokens=False, verbose=False))


def caption_labels(processor: PromptCaptionProcessor, caption: str) -> list[int]:
    if not isinstance(caption, str) or not caption.strip():
        raise ValueError(f"A caption must be text with at least one word, not {caption!r:.80}.")
    if len(ids := caption_tokens(processor, caption)) > MAX_CAPTION_TOKENS:
        raise ValueError(f"A caption has {len(ids)} tokens; the limit is {MAX_CAPTION_TOKENS}: {caption[:40]!r}...")
    return [*ids, processor.settings["end_token_id"]]
