"""From what users have (photos, word lists, captions) to what the model takes."""
