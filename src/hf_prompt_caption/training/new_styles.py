"""Giving the model the styles that a run trains: their first prompts, their decoding, and the record of the run."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from ..generation.decoding import Decoding
from ..generation.processors.steering import VoiceWords
from ..model import PromptCaptionModel
from ..modeling.style import Rewording, Style
from ..modeling.style_bank import StyleWeights
from .arguments import PromptCaptionTrainingArguments
from .dataset import CaptionDataset
from .editor import VOICE_VECTORS, voice_prompt
from .presets import CONCAP_PROMPTS
from .rewriting import drafter
from .samples import Sample
from .tuning import backbone_rate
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
            model.detach_style(name)
        if name not in model.styles:
            starts_as_voice = name in rewriting and not anew
            if starts_as_voice:
                _add_voice(model, name)
            else:
                _add(model, name, parent, args)
            search = dict(model.style_bank[name].decoding.generate_kwargs)
            search.update(num_beams=_BEAMS, max_new_tokens=max(_USUAL_TOKENS, tokens + _SPARE_TOKENS))
            if starts_as_voice:
                search["length_penalty"] = _REWORDING_LENGTH_PENALTY
            model.style_bank.update(name, decoding=Decoding(search, narrowing_search=True))
        elif not args.keep_decoding:
            # The second model's captions would take the place of what is taught, and nothing has calibrated that yet.
            model.style_bank.update(name, second_style=None, choice={}, lead={}, calibration={})
        if not args.guard:
            model.style_bank.update(name, never_of_people=())
    model.config.default_style = default or model.config.default_style
    return new


def stop_rewriting(
    model: PromptCaptionModel,
    samples: Sequence[Sample],
    rewriting: Collection[str],
    args: PromptCaptionTrainingArguments,
) -> list[str]:
    """A style that rewrites whole drafts keeps only its prompt if the run can give it none. Returns their names."""
    lacking = {one.style for one in samples if one.is_bare_sentence or args.trains_backbone} - set(rewriting)
    names = [name for name in model.styles if name in lacking and model.style_bank[name].rewords_sentences]
    for name in names:
        steering = replace(model.style_bank[name].steering, silent_e=False)
        model.style_bank.update(name, rewords=None, shapes=(), steering=steering)
        model.set_cues(name, ())
        model.style_bank.set_lora(name, None)
    return names


def _check(
    model: PromptCaptionModel, names: Mapping[str, int], args: PromptCaptionTrainingArguments, anew: bool
) -> None:
    spellings = {name.casefold(): name for name in model.styles}
    for name in names:
        other = spellings.setdefault(name.casefold(), name)
        if other != name:
            raise ValueError(f"The styles {other!r} and {name!r} differ only in letter case. Spell them alike.")
        has_text = name in model.styles and model.style_bank[name].text is not None
        manual = args.prompt_init in ("manual", "none") if anew else has_text
        untrained = model.backbone.added_weights() and model.config.shared_weights_id is None
        if manual and not (args.trains_backbone or args.freeze_prompts or untrained):
            raise ValueError(
                f"{name!r} is a manual style, with no vectors to train. Train under another name, "
                "or train the backbone with tune='lora' or 'full'."
            )
        if args.prompt_init == "manual" and name not in CONCAP_PROMPTS:
            raise ValueError(f"ConCap has no manual prompt for {name!r}, only for {', '.join(CONCAP_PROMPTS)}.")


@torch.no_grad()
def _add_voice(model: PromptCaptionModel, name: str) -> None:
    model.add_style(name, length=VOICE_VECTORS)
    prompt = model.style_bank.prompt(name)
    if prompt is not None:
        prompt.copy_(voice_prompt(model.backbone, name))


@torch.no_grad()
def _add(model: PromptCaptionModel, name: str, parent: str | None, args: PromptCaptionTrainingArguments) -> None:
    if args.prompt_init == "manual":
        model.add_style(name, CONCAP_PROMPTS[name])
        return
    if args.prompt_init == "none":
        model.attach_style(name, Style(text=""), StyleWeights())
        return
    model.add_style(name, init_from=parent, length=args.prompt_length)
    prompt = model.style_bank.prompt(name)
    if prompt is None:
        return
    ids = model.backbone.tokenize(args.prompt_init_text or "")
    if args.prompt_init == "random":
        seed = int.from_bytes(hashlib.sha256(f"{args.seed} {name}".encode()).digest()[:7])
        noise = torch.randn(prompt.shape, generator=torch.Generator().manual_seed(seed))
        prompt.copy_(noise * prompt.std().item())  # As large as the words' vectors that it replaces.
    elif ids:
        prompt.copy_(model.backbone.embed((ids * len(prompt))[: len(prompt)]))


def set_voices(
    model: PromptCaptionModel, taught: CaptionDataset, new: Collection[str], args: PromptCaptionTrainingArguments
) -> None:
    """Give each trained style the decoding that its data calls for. `new` are the styles that the run has added."""
    vocabulary = model.retriever.names if model.retriever is not None else ()
    # A sentence's vector is as good as a photo.
    with_photos = {one.style for one in taught.samples if one.row.photo is not None or model.backbone.reads_vectors}
    for name in dict.fromkeys(taught.styles):
        if args.keep_decoding and name not in new:
            continue
        style, paired = model.style_bank[name], name in with_photos
        if not style.rewords_sentences:
            rewords = None if paired else Rewording(drafter(model, {*taught.styles} - with_photos))
            model.style_bank.update(name, rewords=rewords)
        strength = _voice_strength(style, paired, name in new, args)
        if strength is None:
            continue
        voice = Voice(taught.captions(name), vocabulary)
        # A paired style's words may be facts about the photo, which no lot may hold back.
        words = voice.steering(strength, varied=not (paired or style.is_editors_voice))
        steering = replace(style.steering, voice_words=VoiceWords(words, round(strength * voice.budget, 2)))
        model.style_bank.update(name, steering=steering)


def _voice_strength(style: Style, paired: bool, is_new: bool, args: PromptCaptionTrainingArguments) -> float | None:
    """How hard a style is steered towards its own words. None leaves its steering as it is."""
    if args.voice_strength is not None:
        return args.voice_strength
    if args.tune == "style-lora":
        return _REWORDING_STRENGTH if style.is_editors_voice else 0
    if not paired:
        return None if style.rewords_sentences else 1.0  # One that learns from drafts needs no push.
    is_steered = is_new or bool(style.steering.voice_words.words)
    return _PAIRED_STRENGTH if is_steered and not args.concap_splits else None


def record_run(model: PromptCaptionModel, samples: Sequence[Sample], args: PromptCaptionTrainingArguments) -> None:
    length = "max_steps" if args.max_steps > 0 else "num_train_epochs"
    settings = {key: getattr(args, key) for key in (length, "learning_rate", "entity_dropout", "seed")}
    if args.tune != "prompts":
        settings["tune"] = args.tune
    if args.freeze_prompts:
        settings["learning_rate"] = backbone_rate(args)
    for name in dict.fromkeys(sample.style for sample in samples):
        own = [sample for sample in samples if sample.style == name]
        sentences = sum(sample.row.photo is None for sample in own)
        amounts = {kind: count for kind, count in (("photos", len(own) - sentences), ("sentences", sentences)) if count}
        run: dict[str, Any] = amounts | settings
        origins = dict.fromkeys(sample.source.origin for sample in own if sample.source.origin)
        if origins:
            counts = " and ".join(f"{count} {kind}" for kind, count in amounts.items())
            run["data"] = f"{counts} from {', '.join(origins)}."
        if args.data_terms:
            run["terms"] = args.data_terms
        model.style_bank.update(name, training=(*model.style_bank[name].training, run))


def record_losses(
    model: PromptCaptionModel, trained: Sequence[str], losses: Mapping[str, float], held_out: list[str]
) -> None:
    for name in losses.keys() & trained:
        figures = {"validation_loss": round(losses[name], 4), "on": f"{held_out.count(name)} held-out rows"}
        *earlier, last = model.style_bank[name].training
        model.style_bank.update(name, training=(*earlier, {**last, "metrics": figures}))
