"""The `[metrics]` table."""

from pydantic import field_validator

from agent.addresses import split_address
from radio_backends.settings import Settings

DEFAULT_PORT = 7072


class MetricsSettings(Settings):
    listen: str | None = None  # unset: no metrics

    @field_validator("listen")
    @classmethod
    def _is_address(cls, listen: str) -> str:
        split_address(listen, DEFAULT_PORT)
        return listen
