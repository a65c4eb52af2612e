"""Learning styles from captioned photos, or from sentences alone."""
