"""The figures kept for each hour. Every one is a sum, so hours add up to days and weeks."""

from pydantic import BaseModel, ConfigDict, Field

MAX_LINKS = 16
#: Stands for the links past the cap. No interface has so long a name.
OTHER_LINKS = "(all other links)"


class Sums(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    def _add_numbers(self, other: "Sums") -> None:
        for name, value in other:
            if isinstance(value, int | float):
                setattr(self, name, getattr(self, name) + value)


class LinkTotals(Sums):
    active_s: float = 0.0
    down_s: float = 0.0
    carried_bytes: int = 0
    metered_bytes: int = 0


class Totals(Sums):
    watched_s: float = 0.0
    offline_s: float = 0.0
    avoidable_offline_s: float = 0.0  # of that, while another link worked
    switches: int = 0
    outages_avoided: int = 0  # the agent left a dead link for a working one
    local_bytes: int = 0
    peer_bytes: int = 0
    origin_bytes: int = 0
    links: dict[str, LinkTotals] = Field(default_factory=dict)

    def link(self, name: str) -> LinkTotals:
        if name not in self.links and len(self.links) >= MAX_LINKS:
            name = OTHER_LINKS
        if name not in self.links:
            self.links[name] = LinkTotals()
        return self.links[name]

    def add(self, other: "Totals") -> None:
        self._add_numbers(other)
        for name, totals in other.links.items():
            self.link(name)._add_numbers(totals)
