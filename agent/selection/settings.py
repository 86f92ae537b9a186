"""The `[selection]` table."""

from radio_backends.settings import Settings


class SelectionSettings(Settings):
    policy: str = "learner"
    profile: str = "balanced"
