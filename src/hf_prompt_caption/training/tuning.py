"""The weights that a run trains: freeing them, keeping track of them, and restoring them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import nn

from ..hub.checkpoint import STYLES_FOLDER
from ..hub.frozen import FrozenSource
from ..model import PromptCaptionModel
from ..modeling.loading import read_backbone_weights, read_style
from ..modeling.lora import add_lora, lora_weights
from ..modeling.style_bank import REWORDER_FOLDERS
from ..modeling.style_lora import StyleLora, hook_layers
from ..runtime.devices import cast_weights
from ..runtime.weights import digest, set_weights
from .arguments import PromptCaptionTrainingArguments

_LORA_RANK = 16
_STYLE_LORA_RANK = 6
_STYLE_LORA_BYTES = 7_900_000
_LEARNING_RATES = {"prompts": 0.0, "style-lora": 1e-3, "lora": 2e-4, "full": 1e-5}


def backbone_rate(args: PromptCaptionTrainingArguments) -> float:
    return _LEARNING_RATES[args.tune] if args.backbone_learning_rate is None else args.backbone_learning_rate


def _style_loras(
    model: PromptCaptionModel, styles: Sequence[str], args: PromptCaptionTrainingArguments
) -> dict[str, StyleLora]:
    """Give each style the LoRA that it trains."""
    bank = model.style_bank
    held = {name: bank.lora(name) for name in styles}
    existing = [lora for lora in dict.fromkeys(held.values()) if lora is not None]
    for name, lora in held.items():
        if lora is not None and args.lora_rank not in (None, lora.rank):
            raise ValueError(f"The style {name!r} already has a LoRA, of rank {lora.rank}.")

    def untrained() -> StyleLora:
        return StyleLora.untrained(model.backbone, args.lora_rank or _STYLE_LORA_RANK, args.seed)

    if not args.share_lora:
        # Copies, so that no style outside the run changes. Styles in the run that share one go on sharing it.
        copies = {lora: StyleLora(lora.weights) for lora in existing}
        loras = {name: untrained() if lora is None else copies[lora] for name, lora in held.items()}
    elif len(existing) <= 1:
        loras = dict.fromkeys(styles, existing[0] if existing else untrained())
    else:
        holders = ", ".join(name for name, lora in held.items() if lora is not None)
        raise ValueError(f"share_lora trains one LoRA, but these styles have {len(existing)} among them: {holders}.")
    for name, lora in loras.items():
        hook_layers(model.backbone, lora.to(model.backbone.device))
        bank.set_lora(name, lora)
    return loras


def _matrices(lora: StyleLora) -> dict[str, torch.Tensor]:
    return {f"{layer}.{side}": pair[side] for layer, pair in lora.weights.matrices.items() for side in (0, 1)}


class Tuning:
    def __init__(self, model: PromptCaptionModel, styles: Sequence[str], args: PromptCaptionTrainingArguments) -> None:
        self._model, self._styles, self._tune = model, styles, args.tune
        self._free_prompts = () if args.freeze_prompts else styles
        self._rate, self._projector_rate = backbone_rate(args), args.projector_learning_rate
        config, added = model.config, model.backbone.added_weights()
        # Once it is trained, a projector changes only along with the backbone, so that the other styles stay valid.
        self.is_new = bool(added) and config.shared_weights_id is None
        self._projector = added if self.is_new or args.trains_backbone else []
        self._start = config.shared_weights_id or ""
        if args.tune == "full" and config.lora_rank is not None:
            raise ValueError("This model has a LoRA. Train that further with tune='lora', or start from one without.")
        if args.tune == "lora" and config.lora_rank is None:
            config.lora_rank = args.lora_rank or _LORA_RANK
            add_lora(model.backbone, config.lora_rank, args.seed)
        self._loras = _style_loras(model, styles, args) if args.tune == "style-lora" else {}
        if args.tune == "lora" and args.lora_rank not in (None, config.lora_rank):
            raise ValueError(f"This model already has a LoRA, of rank {config.lora_rank}.")
        if args.tune == "full":
            model.runtime.train_in_float32()
        elif args.mixed_precision == "bf16" and args.device.type == "cpu":
            # Autocast alone would cast every frozen weight again in every step.
            cast_weights(model.backbone.model, torch.bfloat16)
        for weight in (*self.shared, *model.style_bank.parameters()):  # The user may have cast the whole model.
            weight.data = weight.data.float()
        # Unscaled, the gradients that pass through a float16 backbone underflow.
        if model.runtime.dtype == torch.float16 and args.mixed_precision == "no" and args.device.type != "cpu":
            args.fp16, args.mixed_precision = True, "fp16"

    @property
    def _backbone(self) -> dict[str, nn.Parameter]:
        backbone = self._model.backbone.model
        if self._tune == "full":
            return dict(backbone.named_parameters())
        return lora_weights(backbone) if self._tune == "lora" else {}

    @property
    def shared(self) -> dict[nn.Parameter, float]:
        """The trained weights that every style depends on, each with its learning rate."""
        return dict.fromkeys(self._backbone.values(), self._rate) | dict.fromkeys(self._projector, self._projector_rate)

    @property
    def rates(self) -> dict[nn.Parameter, float]:
        """The trained weights other than the prompts, each with its learning rate."""
        return self.shared | {weight: self._rate for lora in self._loras.values() for weight in lora.parameters()}

    @property
    def outdated(self) -> list[str]:
        """The learned styles that would no longer suit the shared weights."""
        others = [name for name in self._model.styles if name not in self._styles]
        return [name for name in others if self.shared and self._model.style_bank[name].text is None]

    @contextmanager
    def training(self) -> Iterator[None]:
        model = self._model
        frozen = [weight for weight in self.rates if not weight.requires_grad]
        for name in self.outdated:
            model.detach_style(name)
        if self.shared:
            for name in REWORDER_FOLDERS:
                model.style_bank.set_lora(name, None)
        model.config.default_style = model.config.default_style or self._styles[0]
        model.config.fine_tuned |= self._tune == "full"
        try:
            with model.style_bank.training_only(self._free_prompts):
                for weight in self.rates:
                    weight.requires_grad_(True)
                yield
        finally:
            for weight in frozen:
                weight.requires_grad_(False)
            for lora in set(self._loras.values()):
                if sum(weight.nbytes for weight in lora.parameters()) > _STYLE_LORA_BYTES:
                    lora.half().float()  # It is then stored in half the space, and loads as it is now.
            self.stamp()

    def stamp(self) -> None:
        """Name the shared weights as they now are, so that a style learned on others is refused."""
        model = self._model
        if self.shared and not self.outdated:
            model.config.shared_weights_id = digest(self.shared, self._start)
            for name in self._styles:
                is_learned = model.style_bank[name].text is None
                model.style_bank.update(name, fingerprint=model.fingerprint() if is_learned else None)

    @torch.no_grad()
    def restore(self, folder: Path) -> None:
        restored = set()
        for name in self._styles:
            if not (folder / STYLES_FOLDER / name).is_dir():
                raise FileNotFoundError(f"{folder} is not a checkpoint of a run that trains {name!r}.")
            prompt, lora = self._model.style_bank.prompt(name), self._loras.get(name)
            if (prompt is None or not self._free_prompts) and (lora is None or lora in restored):
                continue
            stored = read_style(folder, name)[1]
            if prompt is not None:
                set_weights({name: prompt}, {name: torch.empty(0) if stored.prompt is None else stored.prompt})
            if lora is not None:
                if stored.lora is None:
                    raise FileNotFoundError(f"{folder} is not a checkpoint of a run with tune='style-lora'.")
                set_weights(_matrices(lora), _matrices(stored.lora))
                restored.add(lora)
        read_backbone_weights(folder, self._model.backbone)
        if self._tune == "full":
            source = FrozenSource("backbone", str(folder / "backbone"))
            stored_model = source.model(type(self._model.backbone.model), dtype=torch.float32)
            set_weights(self._backbone, stored_model.state_dict())
