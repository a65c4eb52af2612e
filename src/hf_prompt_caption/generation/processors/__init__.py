"""The logits processors that steer a caption."""
