"""What the controller and a simulated device tell each other, once per step of the world."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from radio_backends.contract import Sample

MAX_MESSAGE_BYTES = 1_000_000
Name = Annotated[str, Field(min_length=1, max_length=128)]


class Message(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64"
    )


class Letter(Message):
    """Sent from one neighbour to another over the simulated air. It arrives one step later."""

    kind: Literal["gossip", "want", "give", "lack", "hand-off"]
    neighbours: tuple[Name, ...] = Field(
        max_length=64
    )  # on the way out, its recipients; on the way in, its sender
    item: str = Field(default="", max_length=128)
    size_bytes: int = Field(default=1, ge=1, le=2**50)
    gossip: bytes = b""


class Surroundings(Message):
    """The cache's side of a step."""

    cache_bytes: int = Field(default=0, ge=0)
    requests: tuple[tuple[Name, Annotated[int, Field(ge=1, le=2**50)]], ...] = ()  # item and size
    neighbours: tuple[Name, ...] = Field(default=(), max_length=64)
    letters: tuple[Letter, ...] = ()


class Frame(Message):
    """From the controller: what this device's radio measured during one step."""

    version: Literal[1] = 1
    step: int = Field(ge=0)
    step_s: float = Field(gt=0, le=3600)
    sample: Sample
    surroundings: Surroundings = Surroundings()
    refusal: str | None = Field(default=None, max_length=200)  # why the world has no place for the device


class Reply(Message):
    """From the device. One with no step asks to join."""

    version: Literal[1] = 1
    step: int | None = None
    link: Name | None = None
    letters: tuple[Letter, ...] = Field(default=(), max_length=1024)
