"""`PromptCaptionTrainingArguments`: transformers' training arguments, with defaults that suit a prompt."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from transformers import TrainingArguments

from ..checks import check_count
from ..hub.frozen import refuse_sharding
from .presets import PRESETS

TUNE_CHOICES = ("prompts", "style-lora", "lora", "full")
PROMPT_INITS = ("random", "text", "manual", "none")
MAX_PROMPT_LENGTH = 1024
MAX_STYLE_WEIGHT = 1000
_SAMPLING_STRATEGIES = ("random", "sequential", "group_by_length")
# What the arguments that are left open are, unless the data is a voice's. See `method`.
_USUAL = {"tune": "prompts", "learning_rate": 0.015, "backbone_learning_rate": None, "per_device_train_batch_size": 2}


def _setting(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass
class PromptCaptionTrainingArguments(TrainingArguments):
    """One row of a batch is one photo with all its captions, or one sentence."""

    style: str | None = _setting(None, "The style to learn from rows that name none.")
    entity_dropout: float = _setting(0.4, "The chance that each entity is left out.")
    feature_cache_dir: str | None = _setting(None, "Where the frozen encoders' output is kept. Default: under HF_HOME.")
    tune: str = _setting(None, "prompts, style-lora, lora or full. Default: prompts, or style-lora for a voice.")
    share_lora: bool = _setting(False, "Train one style-lora for all the styles, or go on with the one they have.")
    freeze_prompts: bool = _setting(False, "Train the LoRA or the backbone alone.")
    keep_decoding: bool = _setting(False, "Leave the steering and the draft of the model's styles as they are.")
    lora_rank: int | None = _setting(None, "The rank of a new LoRA. Default: 16 if shared, 6 for a style's.")
    backbone_learning_rate: float | None = _setting(None, "Default: 1e-3 for style-lora, 2e-4 for lora, 1e-5 for full.")
    projector_learning_rate: float = _setting(0.003, "Of a text-only model's projector.")
    centring_photos: list[str] | None = _setting(None, "Any photos, for the mean that the bridge `centre` needs.")
    prompt_length: int | None = _setting(None, "Start the styles anew, with this many vectors.")
    prompt_init: str | None = _setting(None, "Start the styles anew: random, text, manual (ConCap's words) or none.")
    prompt_init_text: str | None = _setting(None, "The words that a prompt starts from. Default: a plain instruction.")
    style_weights: dict[str, float] | None = _setting(None, "How often an epoch shows each row of a style. Default: 1.")
    concap_splits: bool = _setting(False, "Sort captions that are `factual`, or of no style, into ConCap's six styles.")
    entities: bool = _setting(True, "False trains, and saves, a model that retrieves no entities.")
    guard: bool = _setting(True, "False lets the trained styles say unkind words of people.")
    voice_strength: float | None = _setting(None, "Of the steering towards the data's own words. 0 draws it off.")
    global_batch_size: int | None = _setting(None, "Rows per step over all processes. It sets the accumulation.")
    validation_share: float | None = _setting(None, "Held out if there is no eval_dataset.")
    sample_photos: list[str] | None = _setting(None, "Captioned before and after. Default: some of the data.")
    data_terms: str | None = _setting(None, "The data's licence or terms, for the model card.")

    learning_rate: float = _setting(None, "Of the prompts. Default: 0.015, or 0.005 for a voice.")
    num_train_epochs: float = 2.0
    per_device_train_batch_size: int = _setting(None, "Default: 2, or 6 for a voice.")
    warmup_steps: float = 0.03
    logging_steps: float = 25
    save_steps: float = 50
    save_total_limit: int | None = 2
    dataloader_pin_memory: bool = False

    @property
    def trains_backbone(self) -> bool:
        """Whether weights change that every style depends on."""
        return self.tune in ("lora", "full")

    @classmethod
    def from_preset(cls, name: str, **settings: Any) -> Self:
        """A paper's settings, of which `settings` replace any."""
        if name not in PRESETS:
            raise ValueError(f"No preset is called {name!r}. Choose from: {', '.join(PRESETS)}.")
        return cls(**PRESETS[name].training | settings)

    def is_open(self, name: str) -> bool:
        """Whether an argument was left to the trainer, which chooses it by the data."""
        return name in self._open and getattr(self, name) == _USUAL[name]

    def __post_init__(self) -> None:
        if self.tune is None and self.share_lora:
            self.tune = "style-lora"
        self._open = [name for name in _USUAL if getattr(self, name) is None]
        for name in self._open:
            setattr(self, name, _USUAL[name])
        self._check_values()
        self._check_combinations()
        if self.ddp_find_unused_parameters is None:  # type: ignore[has-type]
            # A step of sentences leaves the encoder unused, and a step without a style its LoRA.
            self.ddp_find_unused_parameters = self.tune in ("full", "style-lora")
        if self.bf16 and not torch.accelerator.is_available():  # transformers would refuse it.
            self.use_cpu = True
        super().__post_init__()
        if self.global_batch_size is not None:
            self._open = [name for name in self._open if name != "per_device_train_batch_size"]
            self._divide_batch(self.global_batch_size)

    def _check_values(self) -> None:
        def require(name: str, valid: bool, expected: str) -> None:
            if not valid:
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r:.80}.")

        for name in ("lora_rank", "prompt_length", "global_batch_size", "per_device_train_batch_size"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)
        check_count("gradient_accumulation_steps", self.gradient_accumulation_steps, 1)
        for name in ("learning_rate", "backbone_learning_rate", "projector_learning_rate", "num_train_epochs"):
            require(name, 0 <= (getattr(self, name) or 0) < math.inf or self.max_steps > 0, "0 or more")
        weights = (self.style_weights or {}).values()
        require("entity_dropout", 0 <= self.entity_dropout <= 1, "from 0 to 1")
        require("validation_share", 0 <= (self.validation_share or 0) <= 0.5, "from 0 to 0.5")
        require("voice_strength", 0 <= (self.voice_strength or 0) <= 5, "from 0 to 5")
        require("tune", self.tune in TUNE_CHOICES, " or ".join(TUNE_CHOICES))
        require("prompt_init", self.prompt_init in (None, *PROMPT_INITS), " or ".join(PROMPT_INITS))
        require("prompt_length", (self.prompt_length or 1) <= MAX_PROMPT_LENGTH, f"at most {MAX_PROMPT_LENGTH}")
        require("style_weights", all(0 < one <= MAX_STYLE_WEIGHT for one in weights), "above 0 and at most 1000")
        for name in ("sample_photos", "centring_photos"):
            require(name, not isinstance(getattr(self, name), str), "a list")

    def _check_combinations(self) -> None:
        refuse_sharding()
        for name in ("label_smoothing_factor", "neftune_noise_alpha", "fsdp", "deepspeed", "parallelism_config"):
            if getattr(self, name):
                raise ValueError(f"PromptCaptionTrainer does not support {name}.")
        if self.train_sampling_strategy not in _SAMPLING_STRATEGIES:
            raise ValueError(f"train_sampling_strategy must be {' or '.join(_SAMPLING_STRATEGIES)}.")
        if self.share_lora and self.tune != "style-lora":
            raise ValueError("share_lora has no effect without tune='style-lora'.")
        if self.freeze_prompts and self.tune == "prompts":
            raise ValueError("freeze_prompts leaves nothing to train. Add tune='style-lora', 'lora' or 'full'.")
        if self.keep_decoding and self.voice_strength is not None:
            raise ValueError("voice_strength sets the steering, which keep_decoding leaves alone. Give one of them.")
        if self.lora_rank is not None and self.tune not in ("lora", "style-lora"):
            raise ValueError("lora_rank has no effect without tune='lora' or 'style-lora'.")
        if self.prompt_init_text is not None and self.prompt_init not in (None, "text"):
            raise ValueError("prompt_init_text has no effect without prompt_init='text'.")

    def _divide_batch(self, rows: int) -> None:
        share, left = divmod(rows, self.world_size)
        if left:
            raise ValueError(f"A global batch of {rows} cannot be shared equally by {self.world_size} processes.")
        size = max(size for size in range(1, self.per_device_train_batch_size + 1) if share % size == 0)
        if self.gradient_accumulation_steps not in (1, share // size):  # type: ignore[has-type]
            raise ValueError("The global batch size sets the gradient accumulation. Give one of them.")
        self.per_device_train_batch_size = size
        self.gradient_accumulation_steps = share // size
