"""Words, sentences and edits to a caption. Nothing here needs torch."""
