"""The `[probe]` and `[links.NAME]` tables."""

from collections.abc import Mapping

from pydantic import Field, field_validator

from radio_backends.netlink.targets import Target
from radio_backends.settings import Settings

# Several operators, by name for their pages and by address for when no resolver answers.
DEFAULT_TARGETS = (
    "http://cp.cloudflare.com/generate_204",
    "http://connectivitycheck.gstatic.com/generate_204",
    "tcp://9.9.9.9:443",
    "tcp://1.1.1.1:443",
    "tcp://[2620:fe::fe]:443",
    "tcp://[2606:4700:4700::1111]:443",
)


class ProbeSettings(Settings):
    targets: tuple[str, ...] = Field(default=DEFAULT_TARGETS, min_length=1, max_length=16)

    @field_validator("targets")
    @classmethod
    def _can_be_probed(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        for url in urls:
            Target.parse(url)
        return urls


class LinkSettings(Settings):
    metered: bool | None = None  # unset: ask the system
    uplink: bool | None = None  # unset: any interface with a default route, unless it is a tunnel
    monthly_budget_bytes: int | None = Field(default=None, ge=0)
    budget_day: int = Field(default=1, ge=1, le=28)  # the day on which its month begins


def declared_uplinks(links: Mapping[str, LinkSettings]) -> dict[str, bool]:
    return {name: link.uplink for name, link in links.items() if link.uplink is not None}


def declared_metered(links: Mapping[str, LinkSettings]) -> dict[str, bool]:
    return {name: link.metered for name, link in links.items() if link.metered is not None}
