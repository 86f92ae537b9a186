"""Scenario files: what they may hold, and how one is found and laid over its base."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from agent.errors import UserError
from agent.formats.toml import laid_over, read_toml, validate
from radio_backends.settings import Settings

BUILT_IN = Path(__file__).with_name("scenarios")
MAX_DEVICES = 100_000
MAX_LINKS = 2_000_000  # devices × stations, which sets the memory of a step

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=1e7)]
Positive = Annotated[float, Field(ge=1e-3, le=1e7)]
Decibels = Annotated[float, Field(ge=-300, le=300)]
Spread = Annotated[float, Field(ge=0, le=100)]
Metres = Annotated[float, Field(ge=-1e7, le=1e7)]
Point = tuple[Metres, Metres]


class Hotspot(Settings):
    at_m: Point
    weight: Positive
    sigma_m: Amount


class Hole(Settings):
    at_m: Point
    radius_m: Positive
    loss_db: Spread


class Area(Settings):
    size_m: tuple[Positive, Positive]
    hotspots: list[Hotspot] = Field(max_length=1000)
    holes: list[Hole] = Field(max_length=100)


class Devices(Settings):
    count: int = Field(ge=1, le=MAX_DEVICES)
    speed_mps: Positive
    dwell_s: Amount
    uniform_share: Share


class Demand(Settings):
    on_s: float = Field(ge=1)
    off_s: Amount
    mbps: list[Positive] = Field(min_length=1)
    weights: list[Positive]

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        if len(self.weights) != len(self.mbps):
            raise ValueError(f"{len(self.mbps)} rates in mbps need as many weights, not {len(self.weights)}")
        return self


class Stations(Settings):
    """All the stations of one technology."""

    at_m: list[Point] = Field(max_length=1000)
    peak_mbps: Positive
    snr_at_1m_db: Decibels
    loss_db_per_decade: Spread
    noise_dbm: Decibels
    shadowing_db: Spread
    shadowing_m: Positive
    jitter_db: Spread
    backhauls_mbps: list[Amount] = Field(min_length=1)
    outage_every_s: Amount
    outage_s: Amount
    rtt_ms: Amount
    handover_s: Share
    metered: bool


class Network(Settings):
    handover_across_s: Share
    queue_ms: Amount


class Broadcasts(Settings):
    heard_share: Share
    delay_s: int = Field(ge=0, le=3600)
    false_share: Share
    lie: Literal["idle", "full", "noise"]


class Relay(Settings):
    neighbours: int = Field(ge=0, le=8)
    range_m: Positive


class Caches(Settings):
    capacity_bytes: int = Field(ge=0, le=10**15)
    requests_per_s: float = Field(ge=0, le=10)
    catalogue: int = Field(ge=1, le=1_000_000)
    zipf: float = Field(ge=0, le=5)
    median_bytes: float = Field(ge=1, le=1e12)


class Scenario(Settings):
    version: Literal[1] = 1
    description: str = Field(max_length=500)
    duration_s: int = Field(ge=1, le=31 * 86_400)
    area: Area
    devices: Devices
    demand: Demand
    lte: Stations
    wifi: Stations
    network: Network
    broadcasts: Broadcasts
    relay: Relay
    caches: Caches

    @model_validator(mode="after")
    def _fits(self) -> Self:
        stations = len(self.lte.at_m) + len(self.wifi.at_m)
        if not stations:
            raise ValueError("there is no station; give a position in lte.at_m or wifi.at_m")
        if self.devices.count * stations > MAX_LINKS:
            raise ValueError(f"devices × stations is over the limit of {MAX_LINKS:,}; use fewer of either")
        return self

    def changed(self, **changes: Any) -> "Scenario":
        """As if a file said so: `changed(devices={"count": 5}, duration_s=60)`."""
        return validate(Scenario, laid_over(self.model_dump(), changes), Path("scenario"))


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_scenario(name: str, *, devices: int | None = None, duration_s: int | None = None) -> Scenario:
    """A built-in scenario by its name, or a TOML file by its path."""
    path = built_in(name) or Path(name)
    if not path.is_file():
        raise UserError(f"{name}: no such scenario; give a TOML file or one of {', '.join(built_in_names())}")
    table = _with_base(path)
    overrides = {"devices": {"count": devices}, "duration_s": duration_s}
    return validate(Scenario, laid_over(table, overrides), Path(name))


def built_in(name: str) -> Path | None:
    return BUILT_IN / f"{name.lower()}.toml" if name.lower() in built_in_names() else None


def _with_base(path: Path) -> dict[str, Any]:
    table = read_toml(path)
    if path == built_in("hetnet"):
        return table
    if not table:
        raise UserError(f'{path}: the file sets nothing; start it with base = "hetnet"')
    name = table.pop("base", "hetnet")
    base = built_in(str(name))
    if base is None:
        raise UserError(f"{path}: base: {name!r:.60} is not one of {', '.join(built_in_names())}")
    return laid_over(_with_base(base), {"description": "", **table})
