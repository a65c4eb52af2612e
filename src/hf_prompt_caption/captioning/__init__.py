"""How a caption is read, written, checked and chosen."""
