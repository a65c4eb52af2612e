"""Building the shipped checkpoints and word lists."""
