"""The writers, which turn prompts into candidates."""
