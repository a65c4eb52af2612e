"""Captioning many photos into files that people also edit.

`run` finds the photos (`inputs`), and takes each destination (`result_file`, `sidecars`, `photo_library`) through four
steps:

- pull: read what is there. `state` tells our text from a person's, and which picture it was written for.
- `decide`: keep, redo or remove each caption.
- commit: store a batch of changes in one transaction.
- push: pull again, and replace the visible file in one step.

`editing` and `review` take the same steps with no model. Only `model` and `processes` import torch.
"""
