"""The cache that real programs download through."""
