"""The loop of a run. The main process hands out the batches and does all the writing."""

from dataclasses import dataclass
from itertools import chain, islice

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object
from tqdm.auto import tqdm

from ..notices import notify
from .captioner import Captioner, Outcome
from .outputs import Printed
from .plan import Plan


@dataclass
class Totals:
    captioned: int = 0
    failed: int = 0


def lead(plan: Plan, captioner: Captioner, batch_size: int, processes: PartialState | None) -> Totals:
    totals, photos = Totals(), plan.remaining()
    thumbnails = any(output.needs_thumbnails for output in plan.outputs)
    count, total = processes.num_processes if processes else 1, None if plan.inputs.data_sets else plan.photos
    hidden = isinstance(plan.outputs[0], Printed) or plan.done == total
    with tqdm(total=total, initial=plan.done, unit="photo", disable=hidden) as bar:
        coming = [list(islice(photos, batch_size)) for _ in range(count)]
        while (batches := coming)[0]:
            if processes:
                broadcast_object_list([(batches, thumbnails)])
            try:
                coming = [list(islice(photos, batch_size)) for _ in range(count)]
                captioner.expect([*batches[0], *coming[0]], thumbnails)
            finally:  # A damaged shard does not cost the rows before it.
                outcomes = [captioner(batches[0], thumbnails)]
                for outcome in chain.from_iterable(gather_object(outcomes) if processes else outcomes):
                    _account(plan, outcome, totals)
                    bar.update()
            for output in plan.outputs:
                output.save()
    plan.finish()
    return totals


def _account(plan: Plan, outcome: Outcome, totals: Totals) -> None:
    problem = outcome.problem or _store(plan, outcome)
    lacking = dict.fromkeys(name for row in outcome.rows for name in row.get("missing_entities", ()))
    if note := problem or (lacking and f"A caption of {outcome.photo.location} lacks {', '.join(lacking)}."):
        with tqdm.external_write_mode():
            notify(note)
    for output in plan.outputs if problem else ():
        output.fail(outcome.photo, str(problem))
    totals.failed += bool(problem)
    totals.captioned += not problem


def _store(plan: Plan, outcome: Outcome) -> str | None:
    kept = plan.kept_captions(outcome.photo) if len(plan.outputs) > 1 else {}
    for output in plan.outputs:
        try:
            if output.lacks(outcome.photo):
                output.write(outcome.photo, outcome.rows, kept, outcome.thumbnail)
        except UnicodeError:
            return f"The name of {outcome.photo.location!r}, or a cell of its row, is not valid Unicode."
    return None


def follow(captioner: Captioner, processes: PartialState) -> None:
    while (order := broadcast_object_list([None])[0]) is not None:
        batches, thumbnails = order
        gather_object([captioner(batches[processes.process_index], thumbnails)])


def dismiss() -> None:
    broadcast_object_list([None])
