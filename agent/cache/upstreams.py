"""The upstreams that `cache setup` learned from the tools. Those in the config come first."""

import json
from pathlib import Path
from typing import Any

from agent.cache.settings import Upstreams
from agent.formats.toml import validate
from agent.storage import read_versioned, set_aside, write_atomically

VERSION = 1


class KnownUpstreams:
    def __init__(self, path: Path, configured: Upstreams) -> None:
        self._path, self._configured = path, configured
        self._adopt(self._read())

    def _read(self) -> Upstreams:
        try:
            return Upstreams.model_validate(read_versioned(self._path, VERSION)["upstreams"])
        except FileNotFoundError:
            pass
        except (ValueError, TypeError, KeyError) as error:
            set_aside(self._path, type(error).__name__)
        return Upstreams()

    def _adopt(self, learned: Upstreams) -> None:
        self._learned, configured = learned, self._configured
        joined = {
            "apt": tuple(dict.fromkeys(configured.apt + learned.apt)),
            "registries": configured.registries | learned.registries | configured.registries,
        }
        self.all = learned.model_copy(update=configured.model_dump(exclude_defaults=True) | joined)

    def learn(self, changes: dict[str, Any]) -> None:
        learned = validate(Upstreams, self._learned.model_dump() | changes, Path("upstream"))
        content = {"version": VERSION, "upstreams": learned.model_dump(exclude_defaults=True)}
        write_atomically(self._path, json.dumps(content).encode())
        self._adopt(learned)
