"""The `[cache]` table."""

import re
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator

from agent.addresses import split_address
from agent.formats.toml import ConfigPath
from radio_backends.settings import Settings


def check_upstream(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.username is not None:
        raise ValueError("an upstream that needs credentials is never shared; let the tool reach it directly")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.port == 0:
        raise ValueError(f"{text!r:.60} is not an http:// or https:// address without a query")
    return parts._replace(fragment="").geturl().rstrip("/")


def mirror_folder(registry: str) -> str:
    """A registry's name as one step of an image's path."""
    return re.sub(r"[^a-z0-9.]+", "-", registry.lower())


Upstream = Annotated[str, AfterValidator(check_upstream)]


class Upstreams(Settings):
    """All that the local port will reach."""

    pip: Upstream | None = None
    uv: Upstream | None = None
    huggingface: Upstream | None = None
    apt: tuple[Upstream, ...] = Field(default=(), max_length=256)
    #: By the name that images carry. The first also serves clients that name none, except Docker.
    registries: dict[str, Upstream] = Field(default={}, max_length=256)


class CacheSettings(Settings):
    listen: str = "127.0.0.1:7070"
    max_bytes: int = Field(default=2_000_000_000, ge=0)
    max_age_days: float = Field(default=90, gt=0)
    model: ConfigPath | None = None
    upstreams: Upstreams = Upstreams()
    group_file: ConfigPath | None = None
    group_port: int = Field(default=7071, ge=0, le=65535)
    members: tuple[str, ...] = Field(default=(), max_length=128)
    mdns: bool = True
    interfaces: tuple[str, ...] | None = None  # unset: every LAN that is not metered

    @property
    def local_address(self) -> tuple[str, int]:
        return _local_address(self.listen)

    @field_validator("listen")
    @classmethod
    def _on_loopback(cls, listen: str) -> str:
        if not ip_address(_local_address(listen)[0]).is_loopback:
            raise ValueError(
                "this port asks nobody who they are, so it must be on loopback, such as 127.0.0.1:7070;"
                " other devices join with group_file"
            )
        return listen

    @field_validator("members")
    @classmethod
    def _are_addresses(cls, members: tuple[str, ...]) -> tuple[str, ...]:
        for member in members:
            if ":" in split_address(member, 0)[0]:
                raise ValueError(f"members talk over IPv4; give a name or IPv4 address for {member!r:.60}")
        return members


def _local_address(listen: str) -> tuple[str, int]:
    host, port = split_address(listen, 7070)
    return "127.0.0.1" if host == "localhost" else host, port
