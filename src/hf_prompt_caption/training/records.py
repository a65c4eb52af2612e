"""What a style remembers of its training, for its model card."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..modeling.model import PromptCaptionModel
from .arguments import PromptCaptionTrainingArguments
from .mixing import Lesson


def record_run(model: PromptCaptionModel, lessons: Sequence[Lesson], args: PromptCaptionTrainingArguments) -> None:
    length = "max_steps" if args.max_steps > 0 else "num_train_epochs"
    settings = {key: getattr(args, key) for key in (length, "learning_rate", "entity_dropout", "seed")}
    settings |= {"tune": args.tune} if args.tune != "prompts" else {}
    for name in dict.fromkeys(lesson.style for lesson in lessons):
        own = [lesson for lesson in lessons if lesson.style == name]
        sentences = sum(lesson.row.photo is None for lesson in own)
        amounts = {kind: count for kind, count in (("photos", len(own) - sentences), ("sentences", sentences)) if count}
        run: dict[str, Any] = amounts | settings
        if origins := dict.fromkeys(lesson.source.origin for lesson in own if lesson.source.origin):
            run["data"] = f"{' and '.join(f'{n} {kind}' for kind, n in amounts.items())} from {', '.join(origins)}."
        if args.data_terms:
            run["terms"] = args.data_terms
        model._styles[name].training.append(run)


def record_losses(
    model: PromptCaptionModel, trained: Sequence[str], losses: Mapping[str, float], held_out: list[str]
) -> None:
    for name in losses.keys() & trained:
        figures = {"validation_loss": round(losses[name], 4), "on": f"{held_out.count(name)} held-out rows"}
        model._styles[name].training[-1]["metrics"] = figures
