class BackendError(Exception):
    """A backend cannot do what was asked. The message is one line: the cause, then the remedy."""


class OutdatedChoice(BackendError):
    """What a link was chosen on has just changed. It is no fault of the link's: decide again."""
