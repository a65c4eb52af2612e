"""Generation settings and the logits processors that steer a caption."""
