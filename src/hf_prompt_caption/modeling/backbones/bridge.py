"""Closing the gap between the dual encoder's vectors of sentences, which training has, and of images."""

from collections.abc import Mapping

import torch
from torch.nn.functional import normalize

from .projector import ProjectorSettings

_PREFIX = "bridge."
_SAME = 0.99  # Sentences this similar are one and the same.
_INT8 = 127


class Bridge:
    """Brings both kinds of vector to the one space that the projector reads.

    - `none`: as they are. Only the noise of training covers the gap, as in ViECap.
    - `centre`: each less its own kind's mean.
    - `memory`: an image becomes a weighted mean of the training sentences that are most like it. The memory holds
      them centred, along their principal directions, as 8-bit integers.

    Its tensors are measured and not trained, and stay in float32 on the CPU whatever the model is cast or moved to.
    """

    def __init__(self, settings: ProjectorSettings, vector_width: int) -> None:
        self.settings = settings
        self.width = min(settings.memory_width, vector_width) if settings.bridge == "memory" else vector_width
        self._tensors = {"text_mean": torch.zeros(vector_width), "image_mean": torch.zeros(vector_width)}
        if settings.bridge == "memory":
            self._tensors["directions"] = torch.eye(vector_width, self.width)
            self._tensors["memory"] = torch.zeros(0, self.width, dtype=torch.int8)
        self._memory = torch.zeros(0, self.width)

    @property
    def tensors(self) -> dict[str, torch.Tensor]:
        return {_PREFIX + name: tensor for name, tensor in self._tensors.items()}

    def load(self, stored: Mapping[str, torch.Tensor]) -> None:
        for name, own in self._tensors.items():
            tensor = stored[_PREFIX + name]
            shape = (*tensor.shape[:1], self.width) if name == "memory" else own.shape
            if tensor.shape != shape or not tensor.isfinite().all():
                raise ValueError(f"{_PREFIX}{name} is not {tuple(shape)} finite numbers")
            self._tensors[name] = tensor.to(own.dtype).contiguous()
        self._memory = normalize(self._tensors.get("memory", self._memory).float(), dim=-1)

    def fit(self, sentences: torch.Tensor, images: torch.Tensor | None) -> None:
        """Measure the training sentences' vectors and, for `centre`, those of some photos."""
        if self.settings.bridge == "none":
            return
        found = self._tensors | {"text_mean": sentences.mean(0)}
        if images is not None:
            found["image_mean"] = images.mean(0)
        if self.settings.bridge == "memory":
            kept = torch.linspace(0, len(sentences) - 1, min(len(sentences), self.settings.memory_size)).round().long()
            centred = sentences[kept] - found["text_mean"]
            spread = centred.double().T @ centred.double()
            found["directions"] = torch.linalg.eigh(spread).eigenvectors.flip(1)[:, : self.width].float()
            found["memory"] = (normalize(centred @ found["directions"], p=torch.inf, dim=-1) * _INT8).round()
        self.load({_PREFIX + name: tensor for name, tensor in found.items()})

    def from_images(self, vectors: torch.Tensor) -> torch.Tensor:
        own = self._centred(vectors.float(), "image_mean")
        return self._recalled(own @ self._memory.T) if len(self._memory) > 1 else own

    def from_sentence(self, vector: torch.Tensor, seed: int | None) -> torch.Tensor:
        """What stands in for a photo of the sentence. Without a seed it has no noise."""
        own = self._centred(vector, "text_mean")
        similarity = self._memory @ own
        others = similarity < _SAME
        # Like an image's, it leans on other sentences, so the model learns what they agree on.
        if self.settings.neighbour_share and others.sum() > 1:
            own = normalize(own.lerp(self._recalled(similarity, others), self.settings.neighbour_share), dim=-1)
        if seed is None:
            return own
        noise = torch.randn(own.shape, generator=torch.Generator().manual_seed(seed))
        return normalize(own + self.settings.noise**0.5 * noise, dim=-1)

    def _centred(self, vectors: torch.Tensor, mean: str) -> torch.Tensor:
        vectors = vectors - self._tensors[mean]
        return normalize(vectors @ self._tensors["directions"] if "directions" in self._tensors else vectors, dim=-1)

    def _recalled(self, similarity: torch.Tensor, allowed: torch.Tensor | None = None) -> torch.Tensor:
        # In standard deviations, so that one sharpness suits images and sentences, and any dual encoder.
        scores = self.settings.sharpness * similarity / similarity.std(-1, keepdim=True).clamp(min=1e-6)
        scores = scores if allowed is None else scores.masked_fill(~allowed, -torch.inf)
        return normalize(scores.softmax(-1) @ self._memory, dim=-1)
