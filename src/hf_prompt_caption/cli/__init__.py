"""The `prompt-caption` command: arguments and printing."""
