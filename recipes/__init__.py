"""Scripts that build and measure the shipped checkpoints. Run each from the repository's root, with `python -m`."""
