"""Captioning many photos: finding them, writing their captions, and going on after an interruption."""
