class ModelError(Exception):
    """A model cannot be used. The message is one line: the cause, then the remedy."""
