"""The part of a device's status that the page shows. Whatever else a device sends is dropped."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

MAX_REPORT_BYTES = 65_536
MAX_LINKS = 128
MAX_STATES = 64

Count = Annotated[int, Field(ge=0, le=2**62)]
Figure = Annotated[float, Field(ge=-1e15, le=1e15)]
PerState = Annotated[list[Figure], Field(max_length=MAX_STATES)]


class Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, serialize_by_alias=True)


class LinkReport(Part):
    name: str
    rat: str
    health: Literal["up", "degraded", "down", "barred"]
    problem: str | None = None
    metered: bool = False
    signal_dbm: Figure | None = None
    rtt_ms: Figure | None = None
    verdict: str | None = None
    state: Count | None = None
    q: Figure | None = None
    expected_mbps: Figure | None = None


class SwitchReport(Part):
    time: Figure | None = None  # by the device's clock
    step: Count | None = None  # or in the simulation
    origin: str | None = Field(alias="from")
    to: str
    reason: str
    made: bool = True


class Learned(Part):
    features: list[str] = Field(max_length=16)
    states: list[PerState] = Field(max_length=MAX_STATES)
    q: dict[str, PerState] = Field(max_length=MAX_LINKS)


class CacheReport(Part):
    local_bytes: Count = 0
    peer_bytes: Count = 0
    origin_bytes: Count = 0


class UsageReport(Part):
    metered_bytes: Count | None = None


class Services(Part):
    cache: CacheReport | None = None
    usage: UsageReport = UsageReport()


class Report(Part):
    version: Literal[1]
    backend: str
    policy: str
    steering: bool = True
    link: str | None
    chosen: str | None = None
    reason: str | None = None
    problem: str | None = None
    throughput_mbps: Figure | None = None
    uptime_s: Figure | None = None
    switch_count: Count = 0
    links: list[LinkReport] = Field(max_length=MAX_LINKS)
    switches: list[SwitchReport] = Field(default=[], max_length=100)
    learned: Learned | None = None
    services: Services = Services()

    @property
    def active(self) -> LinkReport | None:
        return next((link for link in self.links if link.name == self.link), None)
