"""The model: a frozen backbone, style prompts and entity prompts."""
