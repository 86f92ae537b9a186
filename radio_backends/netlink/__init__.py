"""The uplinks of a Linux machine."""
