"""ConCap's view of a learned prompt: the token that lies nearest to each of its vectors."""

import torch

from .backbones.base import Backbone


@torch.no_grad()
def nearest_words(backbone: Backbone, prompt: torch.Tensor) -> list[str]:
    """By dot product with the decoder's input embeddings, as in the paper. Control tokens are passed over."""
    tokenizer = backbone.tokenizer
    scores = prompt.float() @ backbone.embed(torch.arange(len(tokenizer))).to(prompt.device).float().T
    scores[:, [*tokenizer.added_tokens_decoder]] = -torch.inf
    return list(tokenizer.batch_decode(scores.argmax(-1, keepdim=True)))
