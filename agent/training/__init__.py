"""Training a demand model for the cache, and judging it against the one in use."""
