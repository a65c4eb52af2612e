"""`PromptCaptionPipeline`: the `image-to-text` task."""

import os
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import torch
from transformers import Pipeline

from .captioning.options import REQUEST_KEYWORDS, check_options, requests_for_image
from .checks import check_count
from .generation.decoding import check_generate_kwargs, override
from .generation.request import Request
from .modeling.captioning import Caption, finished_text, generate_captions
from .modeling.features import with_style_tiles
from .processing.images import is_single_image, is_undecoded, iterate
from .processing.processor import PromptCaptionProcessor, check_readable_tiles, pixel_bytes, stack_images
from .processing.tiles import tiles_to_read
from .runtime.devices import checked_device
from .text.names import is_said

Captions = list[dict[str, Any]]

_CALL_KEYWORDS = (*REQUEST_KEYWORDS, "max_new_tokens", "generate_kwargs", "timeout", "batch_size", "num_workers")


class _Repeatable(Iterator[Captions]):
    """A data set's results, made on demand and anew for each loop over them."""

    def __init__(self, start: Callable[[], Iterator[Captions]]) -> None:
        self._start = start
        self._begun: Iterator[Captions] | None = None  # By `next`. A loop goes on from there.

    def __iter__(self) -> Iterator[Captions]:
        begun, self._begun = self._begun, None
        return begun or self._start()

    def __next__(self) -> Captions:
        self._begun = self._begun or self._start()
        try:
            return next(self._begun)
        except StopIteration:
            self._begun = None
            raise


class _Counted(_Repeatable):
    """With a length, for progress bars."""

    def __init__(self, start: Callable[[], Iterator[Captions]], length: int) -> None:
        super().__init__(start)
        self._length = length

    def __len__(self) -> int:
        return self._length


def _with_own_seed(request: Request, pixels: Mapping[str, Any]) -> Request:
    """With one seed for all, every image's captions would take the same turns."""
    if request.seed is None:
        return request
    whole = tiles_to_read(next(iter(pixels.values()))[0], 1)
    seed = zlib.crc32(pixel_bytes(whole) + f"{request.seed} {request.style}".encode())
    return replace(request, seed=seed)


class PromptCaptionPipeline(Pipeline):
    """Captions images in a chosen style.

    One image gives a list with a dict per style: `generated_text`, `style`, `entities` and `entity_scores`,
    `missing_entities` if any were named, `cues` if the style has any, and `confidence` if it was asked for.
    A collection of images gives a list of such lists; a generator or a torch data set gives an iterator of them.
    """

    # The model carries the processor's settings and tokenizer, so a model object alone makes a pipeline too.
    _load_processor = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False
    _load_tokenizer = False

    model: Any
    processor: Any

    def __init__(self, model: Any, processor: Any = None, device: Any = None, **kwargs: Any) -> None:
        # Not `isinstance`: with remote code, the model's class and this one may come from different copies.
        if model.config.model_type != "prompt_caption":
            raise ValueError(
                f"PromptCaptionPipeline needs one of this package's checkpoints, but this is a "
                f"{model.config.model_type} model. For that, use pipeline('image-to-text', model=...)."
            )
        if parts := [key for key in ("tokenizer", "image_processor", "feature_extractor") if kwargs.get(key)]:
            raise TypeError(f"This pipeline takes a PromptCaptionProcessor as processor=, not a separate {parts[0]}.")
        if processor is None:
            processor = PromptCaptionProcessor.from_model(model)
        elif isinstance(processor, str | os.PathLike):
            processor = PromptCaptionProcessor.from_pretrained(processor)
        if device is not None:
            device = checked_device(device)
        elif model.runtime.placed and not hasattr(model, "hf_device_map"):
            device = model.device
        dtype = kwargs.get("torch_dtype") or kwargs.get("dtype")
        if isinstance(dtype, torch.dtype) and dtype != model.runtime.dtype:
            raise ValueError(f"The model is already loaded in {model.runtime.dtype}. Pass {dtype=} to from_pretrained.")
        kwargs.pop("local_files_only", None)  # `pipeline` has used it, and passes it on as well.
        if kwargs.pop("framework", None) not in (None, "pt"):
            raise ValueError("This pipeline runs on PyTorch only: framework must be 'pt'.")
        self._lock = threading.Lock()
        super().__init__(model=model, processor=processor, device=device, **kwargs)
        model.runtime.suit_device()

    def __getstate__(self) -> dict[str, Any]:
        # `Dataset.map` and `copy.deepcopy` pickle the pipeline, and a lock cannot be pickled.
        return {key: value for key, value in vars(self).items() if key != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = {**state, "_lock": threading.Lock()}

    def __call__(self, inputs: Any = None, **kwargs: Any) -> Any:
        """Caption one image or many. A dict, `{"image": ..., "entities": ...}`, gives an image its own settings."""
        if "images" in kwargs and inputs is None:
            inputs = kwargs.pop("images")
        if inputs is None:
            raise ValueError("Pass an image, or a list of images.")
        if hasattr(inputs, "column_names"):
            raise TypeError("Pass the data set's image column, such as dataset['image'], not the whole data set.")
        batch_size = 1 if (size := kwargs.pop("batch_size", self._batch_size)) is None else size
        num_workers = kwargs.pop("num_workers", self._num_workers) or 0
        check_count("batch_size", batch_size, 1)
        check_count("num_workers", num_workers, 0)
        loading, running, _ = self._sanitize_parameters(**kwargs)

        single, loading = is_single_image(inputs), self._preprocess_params | loading
        start = partial(self._stream, [inputs] if single else inputs, batch_size, num_workers, loading, running)
        if single:
            (captions,) = start()
            return captions
        if isinstance(inputs, torch.utils.data.Dataset) and isinstance(inputs, Sized):
            return _Counted(start, len(inputs))
        if isinstance(inputs, torch.utils.data.Dataset):
            return _Repeatable(start)
        return start() if isinstance(inputs, Iterator) else list(start())

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := sorted(kwargs.keys() - set(_CALL_KEYWORDS)):
            raise TypeError(
                f"Unknown keyword: {', '.join(unknown)}. These exist: {', '.join(_CALL_KEYWORDS)}. "
                "Generation settings such as num_beams go inside generate_kwargs."
            )
        timeout = kwargs.pop("timeout", None)
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        given = kwargs.pop("generate_kwargs", None)
        settings = dict(given) if isinstance(given, Mapping) else {} if given is None else check_generate_kwargs(given)
        aids = {"decoding_aids": settings.pop("decoding_aids")} if "decoding_aids" in settings else {}
        if (limit := kwargs.pop("max_new_tokens", None)) is not None:
            if "max_new_tokens" in settings:
                raise ValueError("max_new_tokens is given both directly and inside generate_kwargs. Give it once.")
            settings["max_new_tokens"] = limit
        running = {
            "options": check_options(self.model.config, kwargs),
            "settings": check_generate_kwargs(settings) | aids,
        }
        check_readable_tiles(self.processor, running["options"].get("tiles", 1))
        return {} if timeout is None else {"timeout": timeout}, running, {}

    def _stream(
        self, inputs: Iterable[Any], batch_size: int, workers: int, loading: dict[str, Any], running: dict[str, Any]
    ) -> Iterator[Captions]:
        # transformers' own batching pads and splits tensors by image, and cannot carry settings per image.
        items, prepare = iterate(inputs), partial(self.preprocess, **loading, shared=running["options"])
        with ThreadPoolExecutor(max(workers, 1)) as pool:
            while batch := list(islice(items, batch_size)):
                prepared = list((pool.map if workers else map)(prepare, batch))
                yield from map(self.postprocess, self.forward(prepared, **running))

    def preprocess(self, input_: Any, timeout: float | None = None, shared: Any = None) -> dict[str, Any]:
        options = {}
        if isinstance(input_, Mapping) and not is_undecoded(input_):
            options = dict(input_)
            if "image" not in options:
                raise ValueError(f"A dict input needs the key 'image'; this one has {list(options)}.")
            input_ = options.pop("image")
        options = check_options(self.model.config, options)
        tiles = [request.tiles for request in self._requests(0, shared or {}, options)]
        return {"pixels": dict(self.processor(images=[input_], timeout=timeout, tiles=tiles)), "options": options}

    def _requests(self, image: int, *layers: Mapping[str, Any]) -> list[Request]:
        requests = requests_for_image(self.model.config, image, self._forward_params["options"], *layers)
        return with_style_tiles(self.model, requests)

    def _forward(self, batch: list[dict[str, Any]], **given: dict[str, Any]) -> list[list[Caption]]:
        defaults, options = self._forward_params, given.get("options", {})
        requests = [
            _with_own_seed(request, item["pixels"])
            for image, item in enumerate(batch)
            for request in self._requests(image, options, item["options"])
        ]
        settings = override(defaults["settings"], given.get("settings", {}))
        aids = settings.pop("decoding_aids", True)
        pixels = {name: stack_images([item["pixels"][name][0] for item in batch]) for name in batch[0]["pixels"]}
        with self._lock:
            captions = generate_captions(self.model, requests, pixels, settings, aids)
        return [[one for one in captions if one.request.image == image] for image in range(len(batch))]

    def _ensure_tensor_on_device(self, inputs: Any, device: torch.device) -> Any:
        # The model moves what it needs, to whichever device each of its parts is on.
        return inputs

    def postprocess(self, model_outputs: list[Caption]) -> Captions:
        return [self._result(caption) for caption in model_outputs]

    def _result(self, found: Caption) -> dict[str, Any]:
        request, entities = found.request, found.entities
        caption = finished_text(self.model, found, self.processor.decode(found.tokens))
        text = request.wording.edit(caption)
        result: dict[str, Any] = {"generated_text": text, "style": request.name or request.style}
        if found.confidence is not None:
            result["confidence"] = round(found.confidence, 3)
        lists: dict[str, Any] = {"entities": list(entities.names), "entity_scores": list(entities.scores)}
        if self.model.style_bank[request.style].cues:
            lists["cues"] = list(request.cues or ())
        if request.entities:
            lists["missing_entities"] = [name for name in entities.names if not is_said(name, f"{caption}\n{text}")]
        return result | lists

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> None:
        """Save the model and the processor as a checkpoint. The pipeline's own keywords are not part of one."""
        # The inherited method omits the processor, and writes this machine's paths into the config.
        self.model.save_pretrained(save_directory)
        self.processor.save_pretrained(save_directory)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        """Upload the model, as its own `push_to_hub` does."""
        return self.model.push_to_hub(repo_id, **kwargs)
