"""Giving the model the styles that a run trains: their first prompts, their decoding, and the record of the run."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ..hub.checkpoint import bundled
from ..model import PromptCaptionModel
from ..modeling.editor import VOICE_VECTORS, voice_prompt
from ..modeling.loading import read_style
from ..modeling.styles import Style, StyleWeights, attach_style, detach_style
from .arguments import PromptCaptionTrainingArguments
from .dataset import CaptionDataset
from .presets import CONCAP_PROMPTS
from .rewriting import drafter
from .samples import Sample
from .voice import Voice

_USUAL_TOKENS = 40
_SPARE_TOKENS = 8
_BEAMS = 5
_PAIRED_STRENGTH = 0.5
# Left alone, the search finds that the likeliest rewording of a plain caption is a short and plain one.
_REWORDING_STRENGTH, _REWORDING_LENGTH_PENALTY = 0.3, 1.5


def start_styles(
    model: PromptCaptionModel,
    longest: Mapping[str, int],
    rewriting: Collection[str],
    args: PromptCaptionTrainingArguments,
) -> list[str]:
    """Add the styles that the model lacks, or all anew if `args` say how, and name them. `longest` is in tokens."""
    anew = any(setting is not None for setting in (args.prompt_init, args.prompt_length, args.prompt_init_text))
    _check(model, longest, args, anew)
    default = model.config.default_style
    parent = default if not anew and default is not None and model.style_bank[default].text is None else None
    new = [name for name in longest if anew or name not in model.styles]
    for name, tokens in longest.items():
        if anew and name in model.styles:
            detach_style(model, name)
        if name not in model.styles:
            starts_as_voice = name in rewriting and not anew
            if starts_as_voice:
                _add_voice(model, name)
            else:
                _add(model, name, parent, args)
            decoding = model.style_bank[name].decoding
            decoding.narrowing_search = True
            decoding.generate_kwargs.update(num_beams=_BEAMS, max_new_tokens=max(_USUAL_TOKENS, tokens + _SPARE_TOKENS))
            if starts_as_voice:
                decoding.generate_kwargs["length_penalty"] = _REWORDING_LENGTH_PENALTY
            if parent is None or starts_as_voice:
                decoding.never_of_people = read_style(Path(bundled()), "factual")[0].decoding.never_of_people
        if not args.guard:
            model.style_bank[name].decoding.never_of_people = []
    model.config.default_style = default or model.config.default_style
    return new


def stop_rewriting(
    model: PromptCaptionModel,
    samples: Sequence[Sample],
    rewriting: Collection[str],
    args: PromptCaptionTrainingArguments,
) -> list[str]:
    """A style that rewrites whole drafts keeps only its prompt if the run can give it none. Returns their names."""
    lacking = {one.style for one in samples if one.row.photo is None or args.trains_backbone} - {*rewriting}
    names = [name for name in model.styles if name in lacking and model.style_bank[name].decoding.whole_draft]
    for name in names:
        decoding = model.style_bank[name].decoding
        decoding.whole_draft, decoding.draft_style, decoding.lora_drafts = False, None, True
        model.set_cues(name, ())
        model.style_bank.set_lora(name, None)
    return names


def _check(
    model: PromptCaptionModel, names: Mapping[str, int], args: PromptCaptionTrainingArguments, anew: bool
) -> None:
    spellings = {name.casefold(): name for name in model.styles}
    for name in names:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise ValueError(f"The styles {other!r} and {name!r} differ only in letter case. Spell them alike.")
        has_text = name in model.styles and model.style_bank[name].text is not None
        manual = args.prompt_init in ("manual", "none") if anew else has_text
        untrained = model.backbone.added_weights() and model.config.shared_weights_id is None
        if manual and not args.trains_backbone and not untrained:
            raise ValueError(
                f"{name!r} is a manual style, with no vectors to train. Train under another name, "
                "or train the backbone with tune='lora' or 'full'."
            )
        if args.prompt_init == "manual" and name not in CONCAP_PROMPTS:
            raise ValueError(f"ConCap has no manual prompt for {name!r}, only for {', '.join(CONCAP_PROMPTS)}.")


@torch.no_grad()
def _add_voice(model: PromptCaptionModel, name: str) -> None:
    model.add_style(name, length=VOICE_VECTORS)
    if (prompt := model.style_bank.prompt(name)) is not None:
        prompt.copy_(voice_prompt(model.backbone, name))


@torch.no_grad()
def _add(model: PromptCaptionModel, name: str, parent: str | None, args: PromptCaptionTrainingArguments) -> None:
    if args.prompt_init == "manual":
        return model.add_style(name, CONCAP_PROMPTS[name])
    if args.prompt_init == "none":
        return attach_style(model, name, Style(text=""), StyleWeights())
    model.add_style(name, init_from=parent, length=args.prompt_length)
    if (prompt := model.style_bank.prompt(name)) is None:
        return None
    if args.prompt_init == "random":
        seed = int.from_bytes(hashlib.sha256(f"{args.seed} {name}".encode()).digest()[:7])
        noise = torch.randn(prompt.shape, generator=torch.Generator().manual_seed(seed))
        prompt.copy_(noise * prompt.std().item())  # As large as the words' vectors that it replaces.
    elif ids := model.backbone.tokenize(args.prompt_init_text or ""):
        prompt.copy_(model.backbone.embed((ids * len(prompt))[: len(prompt)]))
    return None


def set_voices(
    model: PromptCaptionModel, taught: CaptionDataset, new: Collection[str], args: PromptCaptionTrainingArguments
) -> None:
    """Give each trained style the decoding that its data calls for. `new` are the styles that the run has added."""
    vocabulary = model.retriever.names if model.retriever is not None else ()
    # A sentence's vector is as good as a photo.
    with_photos = {one.style for one in taught.samples if one.row.photo is not None or model.backbone.reads_vectors}
    for name in dict.fromkeys(taught.styles):
        decoding, paired = model.style_bank[name].decoding, name in with_photos
        if not decoding.whole_draft:
            decoding.draft_style = None if paired else drafter(model, {*taught.styles} - with_photos)
        strength, rewords = args.voice_strength, not decoding.lora_drafts
        if strength is None and args.tune == "style-lora":
            strength = _REWORDING_STRENGTH if rewords else 0
        if strength is None and paired and (args.concap_splits or not (name in new or decoding.voice_words)):
            continue
        strength = (_PAIRED_STRENGTH if paired else 1.0) if strength is None else strength
        voice = Voice(taught.captions(name), vocabulary)
        # A paired style's words may be facts about the photo, which no lot may hold back.
        decoding.voice_words = voice.steering(strength, varied=not (paired or rewords))
        decoding.voice_budget = round(strength * voice.budget, 2)


def record_run(model: PromptCaptionModel, samples: Sequence[Sample], args: PromptCaptionTrainingArguments) -> None:
    length = "max_steps" if args.max_steps > 0 else "num_train_epochs"
    settings = {key: getattr(args, key) for key in (length, "learning_rate", "entity_dropout", "seed")}
    settings |= {"tune": args.tune} if args.tune != "prompts" else {}
    for name in dict.fromkeys(sample.style for sample in samples):
        own = [sample for sample in samples if sample.style == name]
        sentences = sum(sample.row.photo is None for sample in own)
        amounts = {kind: count for kind, count in (("photos", len(own) - sentences), ("sentences", sentences)) if count}
        run: dict[str, Any] = amounts | settings
        if origins := dict.fromkeys(sample.source.origin for sample in own if sample.source.origin):
            run["data"] = f"{' and '.join(f'{n} {kind}' for kind, n in amounts.items())} from {', '.join(origins)}."
        if args.data_terms:
            run["terms"] = args.data_terms
        model.style_bank[name].training.append(run)


def record_losses(
    model: PromptCaptionModel, trained: Sequence[str], losses: Mapping[str, float], held_out: list[str]
) -> None:
    for name in losses.keys() & trained:
        figures = {"validation_loss": round(losses[name], 4), "on": f"{held_out.count(name)} held-out rows"}
        model.style_bank[name].training[-1]["metrics"] = figures
