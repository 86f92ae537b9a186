class BackendError(Exception):
    """A backend cannot do what was asked. The message is one line: the cause, then the remedy."""
