"""Which samples each process sees in each step."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .arguments import PromptCaptionTrainingArguments

_STEPS_SORTED_TOGETHER = 12


class Draw(NamedTuple):
    sample: int
    seed: str | None  # For what is drawn by chance. None, as in validation, drops no entity.
    blank: bool = False  # It only fills a process's last batch, and counts for nothing.


class CaptionBatchSampler:
    """A process's batches. A step holds the same samples, once each, however many processes share it.

    Accelerate's own sampler would fill the last batches with samples from the start of the epoch.
    """

    def __init__(
        self,
        styles: Sequence[str],
        args: PromptCaptionTrainingArguments,
        training: bool,
        sizes: Sequence[tuple[int, int]] = (),
    ) -> None:
        """`sizes` are what the samples are grouped by, if `args` ask for that."""
        self._args, self._training, self._sizes = args, training, sizes
        self._epoch = 0
        self._size = args.per_device_train_batch_size if training else args.per_device_eval_batch_size
        self._by_style = defaultdict(list)
        for index, style in enumerate(styles):
            self._by_style[style].append(index)
        weights = (args.style_weights or {}) if training else {}
        self._counts = {style: math.ceil(len(own) * weights.get(style, 1)) for style, own in self._by_style.items()}

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        rounds = sum(self._counts.values()) / (self._size * self._args.world_size)
        return math.floor(rounds) if self._training and self._args.dataloader_drop_last else math.ceil(rounds)

    def __iter__(self) -> Iterator[list[Draw]]:
        draws, size, processes = self._draws(), self._size, self._args.world_size
        for start in range(self._args.process_index * size, len(self) * size * processes, size * processes):
            yield draws[start : start + size] or [draws[-1]._replace(blank=True)]

    def _draws(self) -> list[Draw]:
        seed = f"{self._args.seed if self._args.data_seed is None else self._args.data_seed} {self._epoch}"
        chance, chosen = random.Random(seed), []
        for style, own in self._by_style.items():
            rounds, rest = divmod(self._counts[style], len(own))
            chosen += [(index, copy) for copy in range(rounds) for index in own]
            chosen += [(index, rounds) for index in chance.sample(own, rest)]
        chosen.sort()
        if self._training and self._args.train_sampling_strategy != "sequential":
            chance.shuffle(chosen)
        if self._training and self._args.train_sampling_strategy == "group_by_length":
            chosen = self._grouped(chosen, chance)
        return [Draw(index, f"{seed} {index} {copy}" if self._training else None) for index, copy in chosen]

    def _grouped(self, chosen: list[tuple[int, int]], chance: random.Random) -> list[tuple[int, int]]:
        """Steps of like samples, in random order. Only a few steps' samples are sorted together, so epochs differ."""
        step = self._size * self._args.world_size * self._args.gradient_accumulation_steps
        whole = len(chosen) - len(chosen) % step
        steps = []
        for start in range(0, whole, step * _STEPS_SORTED_TOGETHER):
            stop = min(start + step * _STEPS_SORTED_TOGETHER, whole)
            ordered = sorted(chosen[start:stop], key=lambda one: self._sizes[one[0]])
            steps += [ordered[first : first + step] for first in range(0, len(ordered), step)]
        chance.shuffle(steps)
        return [one for own in steps for one in own] + chosen[whole:]
