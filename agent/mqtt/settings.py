"""The `[mqtt]` table."""

from typing import Any, Self

from pydantic import Field

from agent.addresses import split_address
from agent.errors import UserError
from agent.formats.toml import ConfigPath
from radio_backends.settings import Settings


class MqttSettings(Settings):
    host: str | None = Field(default=None, min_length=1)  # unset: no broker
    port: int | None = Field(default=None, ge=1, le=65535)  # unset: 1883, or 8883 with TLS
    username: str | None = None  # unset, with a password: the device's name
    password_file: ConfigPath | None = None
    tls: bool = False
    ca_file: ConfigPath | None = None  # implies TLS; unset: the system's authorities
    report: bool = False  # publish this device's status for a dashboard

    def at(self, address: str | None) -> Self:
        return self.model_copy(update=address_keys(address))


def address_keys(address: str | None) -> dict[str, Any]:
    """The keys that a `--broker HOST[:PORT]` option stands for."""
    if address is None:
        return {}
    try:
        host, port = split_address(address, 0)
    except ValueError:
        raise UserError(f"--broker {address}: expected HOST or HOST:PORT, such as 127.0.0.1:1883") from None
    return {"host": host} | ({"port": port} if port else {})
