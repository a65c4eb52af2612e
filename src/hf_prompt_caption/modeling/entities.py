"""ViECap's entity prompt: choosing names by their similarity to an image, and writing them into a template."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import torch
from transformers import PreTrainedConfig

MAX_ENTITIES = 32
MAX_TEMPLATE_LENGTH = 500


class Entities(NamedTuple):
    names: list[str]
    scores: list[float]


@dataclass(frozen=True)
class EntitySettings:
    """The fields are named as the keywords and the config's attributes are."""

    entity_top_k: int
    entity_threshold: float
    entity_temperature: float
    entity_template: str
    entity_min_similarity: float | None

    @classmethod
    def of(cls, config: PreTrainedConfig, **overrides: Any) -> Self:
        given = {key: value for key, value in overrides.items() if value is not None}
        return cls(**{**{field.name: getattr(config, field.name) for field in fields(cls)}, **given})

    def __post_init__(self) -> None:
        def require(name: str, valid: bool, expected: str) -> None:
            if not valid or isinstance(getattr(self, name), bool):
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r:.80}.")

        k, threshold, temperature = self.entity_top_k, self.entity_threshold, self.entity_temperature
        template, floor = self.entity_template, self.entity_min_similarity
        require("entity_top_k", isinstance(k, Integral) and 0 <= k <= MAX_ENTITIES, f"from 0 to {MAX_ENTITIES}")
        require("entity_threshold", isinstance(threshold, Real) and 0 <= threshold <= 1, "from 0 to 1")
        require("entity_temperature", isinstance(temperature, Real) and temperature > 0, "above 0")
        require(
            "entity_min_similarity", floor is None or (isinstance(floor, Real) and -1 <= floor <= 1), "from -1 to 1"
        )
        require(
            "entity_template",
            isinstance(template, str)
            and template.count("{}") == bool(template)
            and len(template) <= MAX_TEMPLATE_LENGTH,
            f"text of up to {MAX_TEMPLATE_LENGTH} characters with one {{}} where the names go, or '' for none",
        )

    def select(self, similarity: torch.Tensor, names: Sequence[str], default_floor: float) -> Entities:
        """Pick one image's entities from its cosine with each name."""
        floor = default_floor if self.entity_min_similarity is None else self.entity_min_similarity
        probability = ((similarity.double() - similarity.max()) / self.entity_temperature).softmax(-1)
        best = similarity.topk(min(self.entity_top_k, len(names))).indices.tolist()
        # A softmax names something whatever the image shows, so each name must also be similar in its own right.
        kept = [i for i in best if probability[i] >= self.entity_threshold and similarity[i] >= floor]
        return Entities([names[i] for i in kept], [round(probability[i].item(), 4) for i in kept])

    def hard_prompt(self, names: Sequence[str]) -> str:
        return self.entity_template.replace("{}", ", ".join(names)) if names else ""


ENTITY_KEYWORDS = tuple(field.name for field in fields(EntitySettings))
