"""`PromptCaptionTrainer`: learning styles from captioned photos, or from sentences alone."""

import sys
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader
from transformers import Trainer, TrainerCallback
from transformers.trainer_utils import EvalLoopOutput

from ..data.training_data import TrainingData
from ..hub.atomic import writing
from ..model import PromptCaptionModel
from ..modeling.saving import write_checkpoint
from ..processing.images import load_image
from ..processing.processor import PromptCaptionProcessor, caption_labels
from .arguments import PromptCaptionTrainingArguments
from .dataset import CaptionDataset, collate
from .feature_cache import FeatureCache
from .method import can_reword, wants_editor, with_method
from .new_styles import record_losses, record_run, set_voices, start_styles, stop_rewriting
from .resuming import last_whole_checkpoint
from .rewriting import rewriting_styles, start_rewriting
from .sampler import CaptionBatchSampler
from .samples import check_row_options, hold_out, read_sources, samples_of
from .sentence_vectors import check_sentences, fit_backbone
from .tuning import Tuning, backbone_rate
from .validation import Losses, sample_captions, validation_losses
from .voice_trial import complaint, trial_captions


class _TellEpoch(TrainerCallback):
    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        batches = kwargs["train_dataloader"].batch_sampler
        if isinstance(batches, CaptionBatchSampler):
            batches.set_epoch(int(state.epoch or 0))


class PromptCaptionTrainer(Trainer):
    """Trains the styles that the data names.

    A data set is a file, a folder, a Hub id, a `datasets.Dataset`, a list of dicts or of sentences, or a dict that
    gives one of these for each style. Rows have `caption` (or `captions`), and optionally `image`, `style`,
    `rejected` (a worse caption), `draft`, `cue`, `tiles`, `fact_subject`, `fact_place`, `fact_date` and `fact_context`.
    A style that the model lacks is added, starting from the default style's prompt if there is one.
    """

    args: PromptCaptionTrainingArguments
    model: PromptCaptionModel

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
        unsupported = kwargs.keys() - {"callbacks", "optimizers", "optimizer_cls_and_kwargs"}
        if unsupported:
            raise TypeError(f"PromptCaptionTrainer does not support {', '.join(sorted(unsupported))}.")
        model.runtime.refuse_int8("Training")
        model.runtime.be_exact()
        if args.n_gpu > 1:
            raise ValueError("For several GPUs, start with `accelerate launch`; for one, set CUDA_VISIBLE_DEVICES.")
        sources = read_sources(train_dataset, args, "train_dataset")
        from_editor = can_reword(model.style_bank.editor is not None, model.styles) and wants_editor(sources, args)
        args = with_method(args, sources, from_editor)
        self.args, self.model = args, model
        self._processor = processing_class or PromptCaptionProcessor.from_model(model)
        self._sources: list[TrainingData] = []
        self._reported: set[str] = set()
        taught = self._read(sources, "train_dataset")
        if eval_dataset is None:
            taught.samples, held = hold_out(taught.samples, args.validation_share, args.seed)
            eval_dataset = CaptionDataset(held, self._processor, 0) if held else None
        else:
            eval_dataset = self._read(eval_dataset, "eval_dataset")
        self._styles = list(dict.fromkeys(taught.styles))
        self._check_styles(model, eval_dataset)
        check_sentences(model, taught.samples, args)
        for photo in args.sample_photos or ():
            load_image(photo)

        longest = dict.fromkeys(self._styles, 0)
        for sample in taught.samples:
            if args.share_lora and sample.is_bare_sentence and not model.backbone.reads_vectors:
                raise ValueError(f"{sample.where} has neither a photo nor a `draft`, which share_lora needs.")
            tokens = len(caption_labels(self._processor, max(sample.captions, key=len)))
            longest[sample.style] = max(longest[sample.style], tokens)
        rewriting = rewriting_styles(model, taught.samples, args)
        self._new = start_styles(model, longest, rewriting, args)
        stopped = stop_rewriting(model, taught.samples, rewriting, args)
        start_rewriting(model, rewriting, taught.samples, args)
        self._tuning = Tuning(model, self._styles, args)
        if not args.entities:
            model.config.entity_top_k = 0

        # The processor is not handed on: Trainer would rewrite the model's special tokens from its tokenizer.
        super().__init__(
            model=model, args=args, data_collator=collate, train_dataset=taught, eval_dataset=eval_dataset, **kwargs
        )
        self.add_callback(_TellEpoch())
        if stopped:
            self._say(f"{', '.join(stopped)}: training starts from the prompt alone, without the cues and the LoRA.")
        # Trainer takes a model that it does not know for one that predicts all labels but the first.
        self._loss_shifts_labels = False
        if self._tuning.is_new:
            fit_backbone(model, taught.samples, self._processor, args)
        self._cache = None if args.tune == "full" else FeatureCache(model, args.feature_cache_dir)

    def _read(self, data: Any, label: str) -> CaptionDataset:
        sources = read_sources(data, self.args, label)
        self._sources += [source for _, source in sources]
        samples = samples_of(sources, self.args.concap_splits, self._processor)
        check_row_options(self.model, samples, self._processor)
        return CaptionDataset(samples, self._processor, self.args.entity_dropout)

    def _check_styles(self, model: PromptCaptionModel, validation: CaptionDataset | None) -> None:
        if self.args.style is not None and self.args.style not in self._styles:
            raise ValueError(f"style={self.args.style!r} would be ignored: every row names another style.")
        unknown = [name for name in self.args.style_weights or () if name not in self._styles]
        if unknown:
            raise ValueError(f"There is a weight for {unknown[0]!r}, but the data has only {', '.join(self._styles)}.")
        kept = [] if self.args.trains_backbone else model.styles
        for sample in validation.samples if validation else ():
            if sample.style not in self._styles and sample.style not in kept:
                raise ValueError(f"{sample.where}: the style {sample.style!r} is neither known nor being trained.")

    def _say(self, message: str) -> None:
        if self.is_world_process_zero():
            print(message, file=sys.stderr, flush=True)

    def _prepared(self, data: Any) -> CaptionDataset:
        dataset = data if isinstance(data, CaptionDataset) else self._read(data, "the data set")
        if not dataset.prepared:
            dataset.prepare(self.model, self._cache, self.args, self.train_dataset)
            if self._cache is not None and dataset.cache is None:
                self._say(f"{self._cache.folder} has too little room, so photos are encoded anew in every epoch.")
        for tally in (source.tally for source in self._sources):
            tally.check()
            report = tally.report()
            if report and report not in self._reported:
                self._reported.add(report)
                self._say(report)
        return dataset

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        if resume_from_checkpoint is True:
            resume_from_checkpoint = last_whole_checkpoint(Path(self.args.output_dir))
            if resume_from_checkpoint is None:
                raise ValueError(f"{self.args.output_dir} has no whole checkpoint to resume from.")
        # Both sets now, so that their faults are known before any training.
        sets = [self._prepared(data) for data in (self.eval_dataset, self.train_dataset) if data is not None]
        usable = set(self.train_dataset.styles)
        lost = [name for name in self._styles if name not in usable]
        if lost:
            raise ValueError(f"No usable row is left for the style {lost[0]!r}.")
        shown = not self.args.disable_tqdm
        losses_before, captions_before = self._observe(sets) if shown else (None, {})
        outdated = self._tuning.outdated
        if outdated:
            self._say(f"These styles were learned on weights that now change, and are dropped: {', '.join(outdated)}.")
        record_run(self.model, self.train_dataset.samples, self.args)
        with self._tuning.training():
            set_voices(self.model, self.train_dataset, self._new, self.args)
            output = super().train(resume_from_checkpoint and str(resume_from_checkpoint), *args, **kwargs)
        losses, captions = self._observe(sets, shown)
        if losses is not None:
            record_losses(self.model, self._styles, losses.by_style, self.eval_dataset.styles)
        if losses is not None and losses_before is not None:
            change = f"{losses_before.overall:.3f} before, {losses.overall:.3f} after"
            self._say(f"Validation loss on {losses.rows} rows: {change}.")
        for (style, subject), caption in captions.items():
            self._say(f"{style}, for {subject}\n  before: {captions_before[style, subject]}\n  after:  {caption}")
        if self.is_world_process_zero():
            self._try_voices()
        return output

    def _try_voices(self) -> None:
        for name in self._styles:
            alone = all(one.is_bare_sentence for one in self.train_dataset.samples if one.style == name)
            if alone and self.model.style_bank[name].rewords is not None:
                captions = trial_captions(self.model.eval(), name)
                told = complaint(name, self.train_dataset.captions(name), captions)
                if told:
                    self._say(told)

    def _observe(
        self, sets: list[CaptionDataset], shown: bool = True
    ) -> tuple[Losses | None, dict[tuple[str, str], str]]:
        losses = self._losses(self.get_eval_dataloader()) if self.eval_dataset else None
        if not shown or not self.is_world_process_zero():
            return losses, {}
        return losses, sample_captions(self.model.eval(), self._styles, sets, self.args.sample_photos)

    def _loader(self, data: Any, training: bool) -> DataLoader[Any]:
        dataset, args = self._prepared(data), self.args
        batches = CaptionBatchSampler(dataset.styles, args, training, [sample.size for sample in dataset.samples])
        workers = {"num_workers": args.dataloader_num_workers, "prefetch_factor": args.dataloader_prefetch_factor}
        return DataLoader(
            dataset, batch_sampler=batches, collate_fn=collate, pin_memory=args.dataloader_pin_memory, **workers
        )

    def get_train_dataloader(self) -> Any:
        self.args.per_device_train_batch_size = self._train_batch_size  # `auto_find_batch_size` may have lowered it.
        return self._loader(self.train_dataset, training=True)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        if eval_dataset is None and self.eval_dataset is None:
            raise ValueError("Evaluation needs an eval_dataset, or a validation_share above 0.")
        return self._loader(self.eval_dataset if eval_dataset is None else eval_dataset, training=False)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        return self._loader(test_dataset, training=False)

    def _losses(self, loader: Any) -> Losses:
        with self.accelerator.autocast():
            return validation_losses(self.model.eval(), map(self._prepare_inputs, loader))

    def evaluation_loop(self, dataloader: Any, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> Any:
        # Trainer's own averages the batches' means, which weighs tokens unequally and counts filler rows.
        losses = self._losses(dataloader)
        metrics = {"loss": losses.overall, "rows": losses.rows}
        metrics |= {f"{style}_loss": loss for style, loss in losses.by_style.items() if len(losses.by_style) > 1}
        return EvalLoopOutput(None, None, {f"{metric_key_prefix}_{k}": v for k, v in metrics.items()}, losses.rows)

    def floating_point_ops(self, inputs: dict[str, Any]) -> int:
        return 0  # Trainer's estimate takes each pixel for a token, and fails on photos of several shapes.

    def create_optimizer(self, *args: Any, **kwargs: Any) -> Any:
        is_given = self.optimizer is not None
        optimizer = super().create_optimizer(*args, **kwargs)
        rates = self._tuning.rates
        if is_given or not rates:
            return optimizer
        for group in list(optimizer.param_groups):
            weights = group["params"]
            group["params"] = [one for one in weights if one not in rates]
            if self.args.freeze_prompts:  # The first group, now empty, has the rate that is logged.
                group["lr"] = backbone_rate(self.args)
            for rate in dict.fromkeys(rates.values()):
                own_rate = {"params": [one for one in weights if rates.get(one) == rate], "lr": rate}
                optimizer.add_param_group(group | own_rate)
        return optimizer

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        # Trainer's own also writes a pickle of the arguments.
        if not self.args.should_save:
            return
        self._tuning.stamp()
        folder = output_dir or self.args.output_dir
        if self.is_in_train:  # Without copies of the frozen models, which would take gigabytes each time.
            with writing(folder) as scratch:
                write_checkpoint(self.model, scratch, self.model.styles, included=())
        else:
            self.model.save_pretrained(folder)
        self._processor.save_pretrained(folder)

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        self.accelerator.wait_for_everyone()  # So that the state file, which marks a whole checkpoint, comes last.

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: PromptCaptionModel | None = None) -> None:
        # Trainer's own reads model.safetensors alone, which would leave the prompts as they started.
        self._tuning.restore(Path(resume_from_checkpoint))

    def _load_best_model(self) -> None:
        self._load_from_checkpoint(str(self.state.best_model_checkpoint))

    def init_hf_repo(self, token: str | None = None) -> None:
        """`push_to_hub` makes the repo."""

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Only the finished model is pushed."""

    def push_to_hub(self, commit_message: str | None = None, blocking: bool = True, **options: Any) -> Any:
        """Upload the model to `args.hub_model_id`. `options` are those of the model's `push_to_hub`."""
        args = self.args
        options = {"token": args.hub_token, "private": args.hub_private_repo, "revision": args.hub_revision} | options
        if self.is_world_process_zero():
            repo_id = args.hub_model_id or Path(args.output_dir).resolve().name
            return self.model.push_to_hub(repo_id, commit_message=commit_message, **options)
        return None
