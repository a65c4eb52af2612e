"""A voice that learns, from sentences alone, to reword a plain caption. The editor supplies the plain side."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import torch
from accelerate.utils import gather_object
from transformers.utils.logging import tqdm

from ..captioning.styles import KEEPS_DRAFT
from ..model import PromptCaptionModel
from ..modeling.style import Rewording
from ..modeling.style_lora import StyleLora
from ..text.sentences import as_sentence
from .arguments import PromptCaptionTrainingArguments
from .editor import plain_captions
from .samples import Sample

_BATCH = 50
_NEARLY_ALL = 0.9
_LEAST_WORDS = 3


def drafter(model: PromptCaptionModel, unpaired: Collection[str]) -> str:
    """A style that has seen photos, or else "" for a style's own prompt."""
    able = {name for name in model.styles if name not in unpaired and model.style_bank[name].rewords is None}
    return next((name for name in ("factual", model.config.default_style) if name in able), "")


def drafted_styles(samples: Sequence[Sample]) -> list[str]:
    """Those of which every row has a draft in place of a photo."""
    others = {one.style for one in samples if one.row.photo is not None or one.is_bare_sentence}
    return sorted({one.style for one in samples} - others)


def rewriting_styles(
    model: PromptCaptionModel, samples: Sequence[Sample], args: PromptCaptionTrainingArguments
) -> list[str]:
    """The styles that learn, without photos, to reword whole sentences."""
    unpaired = {one.style for one in samples} - {one.style for one in samples if one.row.photo is not None}
    if _starts_from_editor(model, unpaired, args):
        return sorted(unpaired)
    return drafted_styles(samples)


def _starts_from_editor(
    model: PromptCaptionModel, names: Collection[str], args: PromptCaptionTrainingArguments
) -> bool:
    has_own_lora = args.tune == "style-lora" and not args.share_lora
    return has_own_lora and model.style_bank.editor is not None and bool(drafter(model, names))


def start_rewriting(
    model: PromptCaptionModel, names: Sequence[str], samples: Sequence[Sample], args: PromptCaptionTrainingArguments
) -> None:
    """Make voices of them. One that already rewords sentences as its rows teach goes on as it is."""
    bank, editor = model.style_bank, model.style_bank.editor
    drafted = drafted_styles(samples)
    for name in names:
        if bank[name].is_editors_voice or (bank[name].rewords_sentences and name in drafted):
            continue
        if editor is None or not _starts_from_editor(model, names, args):
            bank.update(name, rewords=Rewording(drafter(model, names), whole_sentence=True))
            continue
        rewords = Rewording(drafter(model, names), whole_sentence=True, from_editor=True)
        bank.update(name, rewords=rewords, steering=replace(bank[name].steering, silent_e=True))
        bank.update(name, checks=tuple(dict.fromkeys([*bank[name].checks, KEEPS_DRAFT])))
        if name not in drafted:
            model.set_cues(name, ())
            bank.update(name, shapes=())
        bank.set_lora(name, StyleLora(editor.weights) if args.lora_rank in (None, editor.rank) else None)


def without_frame(sentences: Sequence[str]) -> list[str]:
    """The sentences without any opening and ending that nearly all of them have."""
    rows, framed = [sentence.split() for sentence in sentences], False
    for end in (0, -1):
        while any(len(words) > _LEAST_WORDS for words in rows):
            word, count = Counter(words[end] for words in rows if len(words) > _LEAST_WORDS).most_common(1)[0]
            if count < _NEARLY_ALL * len(rows) or (end == 0 and word.lower() in ("a", "an")):
                break
            for words in rows:
                if len(words) > _LEAST_WORDS and words[end] == word:
                    del words[end]
                    framed = True
    return [as_sentence(" ".join(words), ended=True) for words in rows] if framed else [*sentences]


@torch.no_grad()
def plain_versions(
    model: PromptCaptionModel, sentences: Sequence[str], voice: Sequence[str], args: PromptCaptionTrainingArguments
) -> dict[str, str]:
    """`voice` is all that is taught. The processes share the batches, which are the same however many there are."""
    bare = dict(zip(sentences, without_frame([*sentences, *voice]), strict=False))
    ordered = sorted(set(bare.values()), key=lambda sentence: (len(sentence), sentence))
    batches = [ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH)]
    hidden = args.disable_tqdm or args.process_index > 0 or len(batches) < 2
    found: list[tuple[str, str]] = []
    for batch in tqdm(batches[args.process_index :: args.world_size], desc="Reading sentences", disable=hidden):
        found += zip(batch, plain_captions(model, batch), strict=True)
    plain = dict(gather_object(found))
    return {sentence: plain[own] for sentence, own in bare.items()}
