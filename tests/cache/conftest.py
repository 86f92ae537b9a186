import logging
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from agent.cache import poll
from agent.group.file import create_group_file
from tests.cache.support import Device, Origin


@pytest.fixture(autouse=True)
def nothing_leaves_this_machine(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def origin():
    with closing(Origin()) as origin:
        yield origin


@pytest.fixture
def device(tmp_path, origin, monkeypatch, caplog):
    """Starts a device. All are in one group, and may use `origin` through the local port as apt would."""
    monkeypatch.setattr(poll, "PATIENCE_S", 30)  # on a busy machine, a slow neighbour is not a missing one
    create_group_file(tmp_path / "group.pem")
    started = {}

    def start(name=None, alone=False, **settings):
        name = name or f"device{len(started)}"
        if name in started:
            started.pop(name).stop()
        neighbours = [] if alone else [other for other in started.values() if other.group]
        settings.setdefault("upstreams", {"apt": [origin.url]})
        started[name] = Device(
            tmp_path / name, None if alone else tmp_path / "group.pem", neighbours, **settings
        )
        stack.callback(started[name].stop)
        return started[name]

    with ExitStack() as stack:
        yield start
    assert [r.getMessage() for r in caplog.get_records("call") if r.levelno >= logging.ERROR] == []


@pytest.fixture
def later():
    """Runs a call in the background, and gives its future."""
    pool = ThreadPoolExecutor(8)
    yield pool.submit
    pool.shutdown(wait=False)
