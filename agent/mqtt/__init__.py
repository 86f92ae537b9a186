"""The connection to the broker, which is optional at every moment."""
