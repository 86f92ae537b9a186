"""The config file. Each table is defined beside the code that uses it."""

import socket
from pathlib import Path
from typing import Literal

from pydantic import Field

from agent.cache.settings import CacheSettings
from agent.formats.toml import ConfigPath, load_toml
from agent.mqtt.settings import MqttSettings
from agent.paths import default_config_file, default_state_dir
from agent.selection.settings import SelectionSettings
from radio_backends.netlink.settings import LinkSettings, ProbeSettings
from radio_backends.settings import Settings


class Config(Settings):
    version: Literal[1] = 1
    backend: Literal["netlink", "simulated", "replay"] = "netlink"
    steer: bool = False
    name: str = Field(default_factory=socket.gethostname, min_length=1, max_length=64)
    state_dir: ConfigPath = Field(default_factory=default_state_dir)
    tick_s: float = Field(default=1.0, ge=0.01, le=60)
    selection: SelectionSettings = SelectionSettings()
    probe: ProbeSettings = ProbeSettings()
    links: dict[str, LinkSettings] = Field(default_factory=dict)
    mqtt: MqttSettings = MqttSettings()
    cache: CacheSettings = CacheSettings()


def load_config(path: Path | None) -> Config:
    path = path or default_config_file()
    return load_toml(Config, path) if path else Config()
