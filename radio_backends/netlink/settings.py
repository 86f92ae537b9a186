"""The `[probe]` and `[links.NAME]` tables."""

from pydantic import Field

from radio_backends.settings import Settings


class ProbeSettings(Settings):
    targets: tuple[str, ...] = ()


class LinkSettings(Settings):
    metered: bool | None = None  # unset: ask the system
    monthly_budget_bytes: int | None = Field(default=None, ge=0)
    budget_day: int = Field(default=1, ge=1, le=28)  # the day on which its month begins
