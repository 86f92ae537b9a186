"""The load message: what a station, or a neighbour that uses it, says about how busy it is."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

MAX_MESSAGE_BYTES = 1024
Share = Annotated[float, Field(ge=0, le=1)]
Mbps = Annotated[float, Field(ge=0, le=1e6)]


class StationLoad(BaseModel):
    """A hint, never a command. It holds no clock time: the receiver ages it from its arrival."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    version: Literal[1] = 1
    station: str = Field(min_length=1, max_length=128)
    valid_s: float = Field(default=5.0, gt=0, le=300)
    airtime: Share | None = None  # how much of the time the channel is busy
    devices: int | None = Field(default=None, ge=0, le=100_000)  # associated, busy or not
    carried_mbps: Mbps | None = None  # the sum over its devices
    backhaul_use: Share | None = None
    offered_mbps: Mbps | None = None  # what one device that wanted more got from it
