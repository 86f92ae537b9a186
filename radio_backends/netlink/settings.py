"""The `[probe]` and `[links.NAME]` tables."""

from radio_backends.settings import Settings


class ProbeSettings(Settings):
    targets: tuple[str, ...] = ()


class LinkSettings(Settings):
    metered: bool | None = None  # unset: ask the system
    monthly_budget_bytes: int | None = None
