"""Measuring the shipped checkpoints, and writing the pages of figures."""
