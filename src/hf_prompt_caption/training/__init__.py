"""Learning styles from photos and captions."""
