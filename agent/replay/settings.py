"""The `[replay]` table."""

from agent.formats.toml import ConfigPath
from radio_backends.settings import Settings


class ReplaySettings(Settings):
    trace: ConfigPath | None = None
