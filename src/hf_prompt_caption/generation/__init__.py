"""Searching for a caption, on any decoder."""
