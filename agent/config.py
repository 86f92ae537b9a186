"""The config file. Each table is defined beside the code that uses it."""

import socket
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from agent.cache.settings import CacheSettings
from agent.formats.toml import ConfigPath, laid_over, read_toml, validate
from agent.lending.settings import LendingSettings
from agent.metrics.settings import MetricsSettings
from agent.mqtt.settings import MqttSettings
from agent.paths import default_config_file, default_state_dir
from agent.replay.settings import ReplaySettings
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
    control_group: str | None = None  # its members may use the control socket
    hook: tuple[str, ...] = ()  # a program and its arguments
    selection: SelectionSettings = SelectionSettings()
    replay: ReplaySettings = ReplaySettings()
    probe: ProbeSettings = ProbeSettings()
    links: dict[str, LinkSettings] = Field(default_factory=dict)
    mqtt: MqttSettings = MqttSettings()
    cache: CacheSettings = CacheSettings()
    lending: LendingSettings = LendingSettings()
    metrics: MetricsSettings = MetricsSettings()


def load_config(path: Path | None, overrides: Mapping[str, Any] | None = None) -> Config:
    """The config, with `overrides` from the command line on top. An override of None changes nothing."""
    path = path or default_config_file()
    table = read_toml(path) if path else {}
    config = validate(Config, table, path or Path())
    if overrides:
        config = validate(
            Config, laid_over(config.model_dump(exclude_unset=True), overrides), Path("options")
        )
    if config.backend == "simulated" and "name" not in config.model_fields_set:
        # Simulated devices share a host name, but never a state folder.
        suffix = zlib.crc32(bytes(config.state_dir)) & 0xFFFFFF
        config = config.model_copy(update={"name": f"{config.name[:56]}-{suffix:06x}"})
    return config
