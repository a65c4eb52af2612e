"""`PromptCaptionPipeline`: the `image-to-text` task."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import torch
from transformers import Pipeline

from .captioning.captioner import Captioner
from .captioning.encoder import PictureEncoder
from .captioning.options import REQUEST_KEYWORDS, check_options, check_request
from .captioning.records import Candidate, Picture, Request
from .captioning.requests import asked_styles, requests_for
from .captioning.results import result_of
from .checks import check_count
from .generation.decoding import check_generate_kwargs, override
from .model import PromptCaptionModel
from .notices import notify
from .processing.images import is_single_image, is_undecoded, iterate, load_image
from .processing.processor import PromptCaptionProcessor, check_readable_tiles
from .runtime.batches import HalvingBatches
from .runtime.devices import best_device, checked_device
from .writers.captioner import WriterCaptioner, check_writer_options
from .writers.chat import picture_of
from .writers.choice import WRITER_KEYWORDS, open_chat_model

Captions = list[dict[str, Any]]
Answers = list[tuple[Request, Candidate]]  # One picture's, in the order of its styles.

_CALL_KEYWORDS = (*REQUEST_KEYWORDS, "max_new_tokens", "generate_kwargs", "timeout", "batch_size", "num_workers")


class Prepared(NamedTuple):
    picture: Picture
    options: dict[str, Any]  # Its own keywords, checked.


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


class PromptCaptionPipeline(Pipeline):
    """Captions images in a chosen style.

    One image gives a list with a dict per style: `generated_text`, `style`, `entities` and `entity_scores`,
    `missing_entities` if any were named, `cues` if the style has any, and `confidence` if it was asked for.
    A collection of images gives a list of such lists; a generator or a torch data set gives an iterator of them.

    With `writer`, a chat vision-language model or an OpenAI-compatible server writes in place of the checkpoint's
    backbone. Where it gives no caption, `generated_text` is empty and `problem` says why.
    """

    # The model carries the processor's settings and tokenizer, so a model object alone makes a pipeline too.
    _load_processor = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False
    _load_tokenizer = False

    model: PromptCaptionModel
    processor: PromptCaptionProcessor

    def __init__(self, model: PromptCaptionModel, processor: Any = None, device: Any = None, **kwargs: Any) -> None:
        # Not `isinstance`: with remote code, the model's class and this one may come from different copies.
        if model.config.model_type != "prompt_caption":
            raise ValueError(
                f"PromptCaptionPipeline needs one of this package's checkpoints, but this is a "
                f"{model.config.model_type} model. For that, use pipeline('image-to-text', model=...)."
            )
        for part in ("tokenizer", "image_processor", "feature_extractor"):
            if kwargs.get(part):
                raise TypeError(f"This pipeline takes a PromptCaptionProcessor as processor=, not a separate {part}.")
        kwargs.pop("local_files_only", None)  # `pipeline` has used it, and passes it on as well.
        device = None if device is None else checked_device(device)
        of_writer = {key: kwargs.pop(key, None) for key in WRITER_KEYWORDS}
        has_writer = any(value is not None for value in of_writer.values())
        self.chat_model = open_chat_model(model.load_options, best_device(device), **of_writer) if has_writer else None
        if self.chat_model is None:
            # Straight onto the device, in the precision that suits it: a large model would not fit there in float32.
            model.load_frozen_models(best_device(device), for_captions=True)
        elif kwargs.get("batch_size") is None:
            kwargs["batch_size"] = self.chat_model.batch_size
        if model.is_loaded:
            if device is None and model.runtime.placed and not hasattr(model, "hf_device_map"):
                device = model.device
            _check_dtype(model, kwargs.get("dtype"))
            processor = PromptCaptionProcessor.from_model(model) if processor is None else processor
        if isinstance(processor, str | os.PathLike):
            processor = PromptCaptionProcessor.from_pretrained(processor)
        self._lock = threading.Lock()
        self._batches = HalvingBatches()
        if model.is_loaded:
            model.runtime.cast_before_move(best_device(device))
        super().__init__(model=model, processor=processor, device=device, **kwargs)
        if self.chat_model is None:
            model.runtime.suit_device()

    def __getstate__(self) -> dict[str, Any]:
        # `Dataset.map` and `copy.deepcopy` pickle the pipeline, and a lock cannot be pickled.
        return {key: value for key, value in vars(self).items() if key != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = {**state, "_lock": threading.Lock()}

    def __call__(self, inputs: Any = None, **kwargs: Any) -> Any:
        """Caption one image or many. A dict, `{"image": ..., "entities": ...}`, gives an image its own settings."""
        if inputs is None:
            raise ValueError("Pass an image, or a list of images.")
        if hasattr(inputs, "column_names"):
            raise TypeError("Pass the data set's image column, such as dataset['image'], not the whole data set.")
        batch_size = kwargs.pop("batch_size", self._batch_size)
        batch_size = 1 if batch_size is None else batch_size
        num_workers = kwargs.pop("num_workers", self._num_workers) or 0
        check_count("batch_size", batch_size, 1)
        check_count("num_workers", num_workers, 0)
        loading, running, _ = self._sanitize_parameters(**kwargs)

        loading = self._preprocess_params | loading
        single = is_single_image(inputs)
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
        if kwargs.keys() & set(WRITER_KEYWORDS):
            raise TypeError(
                "A writer is chosen when the pipeline is made, as in pipeline('image-to-text', writer=...)."
            )
        unknown = sorted(kwargs.keys() - set(_CALL_KEYWORDS))
        if unknown:
            raise TypeError(
                f"Unknown keyword: {', '.join(unknown)}. These exist: {', '.join(_CALL_KEYWORDS)}. "
                "Generation settings such as num_beams go inside generate_kwargs."
            )
        timeout = kwargs.pop("timeout", None)
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        settings = _checked_settings(kwargs.pop("generate_kwargs", None), kwargs.pop("max_new_tokens", None))
        running = {"options": check_options(self.model.config, kwargs), "settings": settings}
        if self.chat_model is None:
            check_readable_tiles(self.processor, running["options"].get("tiles", 1))
        else:
            check_writer_options(running["options"], settings)
        return {} if timeout is None else {"timeout": timeout}, running, {}

    def _stream(
        self, inputs: Iterable[Any], batch_size: int, workers: int, loading: dict[str, Any], running: dict[str, Any]
    ) -> Iterator[Captions]:
        # transformers' own batching pads and splits tensors by image, and cannot carry settings per image.
        items = iterate(inputs)
        prepare = partial(self.preprocess, **loading, shared=running["options"])
        loads_ahead = self.chat_model is not None and batch_size > 1  # While a server works, this machine is idle.
        with ThreadPoolExecutor(max(workers, 1)) as pool:
            load = pool.map if workers or loads_ahead else map
            batches = (load(prepare, batch) for batch in iter(lambda: list(islice(items, batch_size)), []))
            if loads_ahead:
                batches = (batch for batch, _ in pairwise(chain(batches, [iter(())])))
            for prepared in batches:
                for captions in map(self.postprocess, self.forward(list(prepared), **running)):
                    _tell_problems(captions)
                    yield captions

    def preprocess(self, input_: Any, timeout: float | None = None, shared: Any = None) -> Prepared:
        """`shared` are the checked keywords of the call."""
        own: dict[str, Any] = {}
        if isinstance(input_, Mapping) and not is_undecoded(input_):
            own = dict(input_)
            if "image" not in own:
                raise ValueError(f"A dict input needs the key 'image'; this one has {list(own)}.")
            input_ = own.pop("image")
        own = check_options(self.model.config, own)
        options = self._options(shared or {}, own)
        if self.chat_model is not None:
            check_writer_options(options, {})
            return Prepared(picture_of(load_image(input_, timeout=timeout)), own)
        # Only the backbone reads tiles, so no model need be asked where an instruction goes.
        styles = asked_styles(options, self.model.config, replace(self.model.captioner().styles, asks_for_manner=None))
        tiles = [options.get("tiles", style.tiles) for style in styles]
        picture = PictureEncoder(self.model).picture_of(load_image(input_, timeout=timeout), self.processor, tiles)
        return Prepared(picture, own)

    def _options(self, *layers: Mapping[str, Any]) -> dict[str, Any]:
        return check_request(self.model.config, self._forward_params["options"], *layers)

    def _captioner(self) -> Captioner | WriterCaptioner:
        if self.chat_model is None:
            return self.model.captioner()
        return WriterCaptioner(self.chat_model, self.model, self.model.captioner, self.device)

    def _forward(self, batch: list[Prepared], **call: dict[str, Any]) -> list[Answers]:
        return self._batches.run(partial(self._answers, call), batch)

    def _answers(self, call: Mapping[str, dict[str, Any]], batch: Sequence[Prepared]) -> list[Answers]:
        captioner = self._captioner()
        settings = override(self._forward_params["settings"], call.get("settings", {}))
        if self.chat_model is not None:
            check_writer_options({}, settings)
        requests, places = [], []
        with self._lock:
            for place, (picture, own) in enumerate(batch):
                options = self._options(call.get("options", {}), own)
                for request in requests_for(picture, options, self.model.config, captioner.styles, settings):
                    requests.append(replace(request, tiles=request.tiles or request.style.tiles))
                    places.append(place)
            written = captioner(requests)
        answers: list[Answers] = [[] for _ in batch]
        for place, request, captions in zip(places, requests, written, strict=True):
            answers[place] += [(request, caption) for caption in captions]
        return answers

    def _ensure_tensor_on_device(self, inputs: Any, device: torch.device) -> Any:
        # The model moves what it needs, to whichever device each of its parts is on.
        return inputs

    def postprocess(self, model_outputs: Answers) -> Captions:
        return [result_of(request, caption) for request, caption in model_outputs]

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> None:
        """Save the model and the processor as a checkpoint. The pipeline's own keywords are not part of one."""
        # The inherited method omits the processor, and writes this machine's paths into the config.
        self.model.save_pretrained(save_directory)
        if self.processor is not None:  # With a writer there may be none. The model has saved its own.
            self.processor.save_pretrained(save_directory)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        """Upload the model, as its own `push_to_hub` does."""
        return self.model.push_to_hub(repo_id, **kwargs)


def _check_dtype(model: PromptCaptionModel, dtype: object) -> None:
    if isinstance(dtype, torch.dtype) and dtype != model.runtime.dtype:
        raise ValueError(f"The model is already loaded in {model.runtime.dtype}. Pass {dtype=} to from_pretrained.")


def _tell_problems(captions: Captions) -> None:
    """One picture does not stop the rest, but a program that reads only `generated_text` must not miss it."""
    for caption in captions:
        if "problem" in caption:
            notify(f"A caption is empty. {caption['problem']}")


def _checked_settings(generate_kwargs: Any, max_new_tokens: int | None) -> dict[str, Any]:
    if not isinstance(generate_kwargs, Mapping | None):
        raise TypeError(f"generate_kwargs must be a dict, not {generate_kwargs!r:.80}.")
    settings = dict(generate_kwargs or {})
    if max_new_tokens is not None:
        if "max_new_tokens" in settings:
            raise ValueError("max_new_tokens is given both directly and inside generate_kwargs. Give it once.")
        settings["max_new_tokens"] = max_new_tokens
    aids = {"decoding_aids": settings.pop("decoding_aids")} if "decoding_aids" in settings else {}
    return check_generate_kwargs(settings) | aids
