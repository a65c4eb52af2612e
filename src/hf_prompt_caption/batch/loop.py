"""The loop of a run. The main process hands out the batches and does all the writing."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object
from tqdm.auto import tqdm

from .captioner import Captioner, Outcome
from .outputs import Printed
from .plan import Plan


@dataclass
class Totals:
    captioned: int = 0
    failed: int = 0


def lead(
    plan: Plan, captioner: Captioner, batch_size: int, processes: PartialState | None, report: Callable[[str], None]
) -> Totals:
    totals, photos = Totals(), plan.remaining()
    thumbnails = any(output.needs_thumbnails for output in plan.outputs)
    count = processes.num_processes if processes else 1
    hidden = isinstance(plan.outputs[0], Printed) or not plan.to_do
    with tqdm(total=plan.photos, initial=plan.photos - plan.to_do, unit="photo", disable=hidden) as bar:
        while (batches := [list(islice(photos, batch_size)) for _ in range(count)])[0]:
            if processes:
                broadcast_object_list([(batches, thumbnails)])
            outcomes = [captioner(batches[0], thumbnails)]
            for outcome in chain.from_iterable(gather_object(outcomes) if processes else outcomes):
                problem = outcome.problem or _store(plan, outcome)
                lacking = dict.fromkeys(name for row in outcome.rows for name in row.get("missing_entities", ()))
                if note := problem or (
                    lacking and f"A caption of {outcome.photo.location} lacks {', '.join(lacking)}."
                ):
                    with bar.external_write_mode():
                        report(note)
                totals.failed += bool(problem)
                totals.captioned += not problem
                bar.update()
    for output in plan.outputs:
        output.finish()
    return totals


def _store(plan: Plan, outcome: Outcome) -> str | None:
    for output in plan.outputs:
        try:
            if output.lacks(outcome.photo):
                output.write(outcome.photo, outcome.rows, outcome.thumbnail)
        except UnicodeError:
            return f"The name of {outcome.photo.location!r}, or a cell of its row, is not valid Unicode."
    return None


def follow(captioner: Captioner, processes: PartialState) -> None:
    while (order := broadcast_object_list([None])[0]) is not None:
        batches, thumbnails = order
        gather_object([captioner(batches[processes.process_index], thumbnails)])


def dismiss() -> None:
    broadcast_object_list([None])
