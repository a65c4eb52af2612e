"""`PromptCaptionTrainer`: learning style prompts from pairs of photos and captions."""

from collections import Counter
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, TrainerCallback

from ..hub.checkpoint import STYLES_FOLDER
from ..modeling.model import PromptCaptionModel
from ..modeling.storage import read_style
from ..processing.processor import PromptCaptionProcessor
from .arguments import PromptCaptionTrainingArguments
from .feature_cache import FeatureCache
from .pairs import Pairs, collate


class _TellEpoch(TrainerCallback):
    def __init__(self, pairs: Pairs) -> None:
        self._pairs = pairs

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._pairs.epoch = int(state.epoch or 0)


class PromptCaptionTrainer(Trainer):
    """Trains the prompts of the styles that the data names, and nothing else.

    Rows have `image`, `caption` (or `captions`) and optionally `style`. A style that the model lacks is added,
    starting from the default style's prompt if there is one.
    """

    args: PromptCaptionTrainingArguments
    model: Any

    def __init__(
        self,
        model: PromptCaptionModel,
        args: PromptCaptionTrainingArguments,
        train_dataset: Any,
        eval_dataset: Any = None,
        processing_class: PromptCaptionProcessor | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(args, PromptCaptionTrainingArguments):
            raise TypeError(f"args must be PromptCaptionTrainingArguments, not {type(args).__name__}.")
        kwargs = {key: value for key, value in kwargs.items() if value is not None}
        if unsupported := kwargs.keys() - {"callbacks", "optimizers", "optimizer_cls_and_kwargs"}:
            raise TypeError(f"PromptCaptionTrainer does not support {', '.join(sorted(unsupported))}.")
        if args.n_gpu > 1:
            raise ValueError("For several GPUs, start with `accelerate launch`; for one, set CUDA_VISIBLE_DEVICES.")
        self._processor = processing_class or PromptCaptionProcessor.from_model(model)
        pairs = Pairs(train_dataset, self._processor, args.style, "train_dataset")
        pairs.entity_dropout, pairs.seed = args.entity_dropout, args.seed
        if eval_dataset is not None:
            eval_dataset = Pairs(eval_dataset, self._processor, args.style, "eval_dataset")
        self._photos = Counter(pairs.styles)
        if args.style is not None and args.style not in self._photos:
            raise ValueError(f"style={args.style!r} would be ignored: every row names another style.")
        for index, name in enumerate([] if eval_dataset is None else eval_dataset.styles):
            if name not in self._photos and name not in model.styles:
                raise ValueError(f"Row {index} of eval_dataset: the style {name!r} is neither known nor being trained.")
        _add_missing_styles(model, list(self._photos))

        # The processor is not handed on: Trainer would rewrite the model's special tokens from its tokenizer.
        super().__init__(
            model=model, args=args, data_collator=collate, train_dataset=pairs, eval_dataset=eval_dataset, **kwargs
        )
        self.add_callback(_TellEpoch(pairs))
        # Trainer takes a model that it does not know for one that predicts all labels but the first.
        self._loss_shifts_labels = False
        self._cache = FeatureCache(model, args.feature_cache_dir)

    def _encoded(self, pairs: Any) -> Pairs:
        if not isinstance(pairs, Pairs):
            pairs = Pairs(pairs, self._processor, self.args.style, "the data set")
        pairs.encode(self.model, self._cache, self.is_local_process_zero() and not self.args.disable_tqdm)
        return pairs

    def train(self, *args: Any, **kwargs: Any) -> Any:
        # Both sets now, so that a bad photo in either is found before any training.
        for pairs in (self.train_dataset, self.eval_dataset):
            if pairs is not None:
                self._encoded(pairs)
        length = "max_steps" if self.args.max_steps > 0 else "num_train_epochs"
        settings = {key: getattr(self.args, key) for key in (length, "learning_rate", "entity_dropout", "seed")}
        for name, photos in self._photos.items():
            self.model._styles[name].training.append({"photos": photos, **settings})
        with self.model._styles.training_only(self._photos):
            return super().train(*args, **kwargs)

    def _get_collator_with_removed_columns(self, data_collator: Any, description: str | None = None) -> Any:
        # `Pairs` has dropped the unused columns; Trainer would also drop those that `forward` takes as **options.
        return data_collator

    def get_train_dataloader(self) -> Any:
        self._encoded(self.train_dataset)
        return super().get_train_dataloader()

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        rows = self.eval_dataset if eval_dataset is None else eval_dataset
        return super().get_eval_dataloader(None if rows is None else self._encoded(rows))

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        return super().get_test_dataloader(self._encoded(test_dataset))

    def prediction_step(self, model: Any, inputs: Any, prediction_loss_only: bool, ignore_keys: Any = None) -> Any:
        # The logits have a row per token, which Trainer cannot gather by image.
        return super().prediction_step(model, inputs, True, ignore_keys)

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        # Trainer's own also writes a pickle of the arguments.
        if self.args.should_save:
            self.model.save_pretrained(output_dir or self.args.output_dir)
            self._processor.save_pretrained(output_dir or str(self.args.output_dir))

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        # Trainer's own reads model.safetensors alone, which would leave the prompts as they started.
        for name in self._photos:
            if not Path(resume_from_checkpoint, STYLES_FOLDER, name).is_dir():
                raise FileNotFoundError(f"{resume_from_checkpoint} is not a checkpoint of a run that trains {name!r}.")
            _, prompt = read_style(Path(resume_from_checkpoint), name)
            with torch.no_grad():
                self.model._styles.prompt(name).copy_(prompt)

    def _load_best_model(self) -> None:
        self._load_from_checkpoint(str(self.state.best_model_checkpoint))


def _add_missing_styles(model: PromptCaptionModel, names: list[str]) -> None:
    learned = [name for name in model.styles if model._styles[name].text is None]
    for name in names:
        if name in model.styles and name not in learned:
            raise ValueError(f"{name!r} is a manual style, with no vectors to train. Train under another name.")
    start = model.config.default_style if model.config.default_style in learned else None
    for name in names:
        if name not in model.styles:
            model.add_style(name, init_from=start)
