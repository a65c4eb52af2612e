"""`PromptCaptionTrainingArguments`: transformers' training arguments, with defaults that suit a prompt."""

from dataclasses import dataclass, field

from transformers import TrainingArguments


@dataclass
class PromptCaptionTrainingArguments(TrainingArguments):
    """One row of a batch is one photo with all its captions."""

    style: str | None = field(default=None, metadata={"help": "The style to learn from rows that name none."})
    entity_dropout: float = field(default=0.4, metadata={"help": "The chance that each retrieved entity is left out."})
    feature_cache_dir: str | None = field(
        default=None, metadata={"help": "Where the frozen encoders' output is kept. Default: under HF_HOME."}
    )

    learning_rate: float = 0.015
    num_train_epochs: float = 2.0
    per_device_train_batch_size: int = 2
    warmup_steps: float = 0.03
    logging_steps: float = 25
    save_steps: float = 50
    save_total_limit: int | None = 2
    dataloader_pin_memory: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.entity_dropout <= 1:
            raise ValueError(f"entity_dropout must be from 0 to 1, not {self.entity_dropout}.")
        for name in ("label_smoothing_factor", "gradient_checkpointing", "push_to_hub", "neftune_noise_alpha"):
            if getattr(self, name):
                raise ValueError(f"PromptCaptionTrainer does not support {name}.")
        super().__post_init__()
