"""The servers and their pages. `security`, `server` and `responses` need no torch."""
