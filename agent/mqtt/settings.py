"""The `[mqtt]` table."""

from pydantic import Field

from agent.formats.toml import ConfigPath
from radio_backends.settings import Settings


class MqttSettings(Settings):
    host: str | None = None  # unset: no broker
    port: int | None = Field(default=None, ge=1, le=65535)  # unset: 1883, or 8883 with TLS
    username: str | None = None
    password_file: ConfigPath | None = None
    tls: bool = False
    ca_file: ConfigPath | None = None  # implies TLS; unset: the system's authorities
    report: bool = False  # publish this device's status for a dashboard
