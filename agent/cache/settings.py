"""The `[cache]` table."""

from agent.formats.toml import ConfigPath
from radio_backends.settings import Settings


class CacheSettings(Settings):
    listen: str = "127.0.0.1:7070"
    max_bytes: int = 2_000_000_000
    group_file: ConfigPath | None = None
    model: ConfigPath | None = None
