"""One module for each ecosystem, which maps its requests to items and their digests."""
