"""Where a pipeline's time goes. It works with the package of version 0.1.0 too."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any

STAGES = ("loading", "encoding", "retrieval", "prefill", "decoding")
_REPEATS = 3


def backbones_of(model: Any) -> list[Any]:
    second = getattr(model, "second", None)
    return [one.backbone for one in (model, second and second.on(model.device)) if one is not None]


class Stopwatch:
    """A stage lasts from the call of one of its methods until the next stage begins."""

    def __init__(self, model: Any) -> None:
        self.seconds: Counter[str] = Counter()
        self.stage, self._since = STAGES[0], time.perf_counter()
        starts = [(model.retriever, method, "retrieval") for method in ("embed_images", "embed_quickly", "retrieve")]
        for method, stage in (("encode", "encoding"), ("prefixes", "prefill"), ("logits", "decoding")):
            starts += [(backbone, method, stage) for backbone in backbones_of(model)]
        for owner, method, stage in starts:
            if hasattr(owner, method):
                setattr(owner, method, self._starting(stage, getattr(owner, method)))

    def switch(self, stage: str) -> None:
        now = time.perf_counter()
        self.seconds[self.stage] += now - self._since
        self.stage, self._since = stage, now

    def _starting(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def switched(*args: Any, **kwargs: Any) -> Any:
            self.switch(stage)
            return function(*args, **kwargs)

        return switched


def stage_seconds(captioner: Any, paths: list[str], watch: Stopwatch) -> dict[str, float]:
    """For a photo, in the quickest of a few runs, as the limit is from the quickest of several products."""
    runs = []
    for _ in range(_REPEATS):
        watch.switch(STAGES[0])
        watch.seconds = Counter()
        captioner(paths, batch_size=len(paths))
        watch.switch(STAGES[0])
        runs.append(watch.seconds.copy())
    quickest = min(runs, key=Counter.total)
    return {stage: quickest[stage] / len(paths) for stage in STAGES}
