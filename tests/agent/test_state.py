import asyncio
import errno
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.errors import UserError
from agent.selection.device import DeviceSelector
from agent.selection.settings import SelectionSettings
from agent.state import StateKeeper, restore_learned, write_learned
from radio_backends.contract import Health, Link, Rat, Sample


def fresh():
    return DeviceSelector(SelectionSettings(), np.random.default_rng(0))


def teach(selector, start_s=0):
    for second in range(start_s, start_s + 10):
        link = Link("a", "a", Rat.WIFI, Health.UP, phy_mbps=50, throughput_mbps=5 + second)
        selector.decide(Sample((link,), "a", backlogged=True), {}, second)
    return selector


@given(st.data())
def test_a_file_with_any_byte_changed_is_read_whole_or_set_aside(tmp_path_factory, data):
    path, taught, restored = tmp_path_factory.mktemp("state") / "learned.npz", teach(fresh()), fresh()
    write_learned(path, taught.snapshot())
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    restore_learned(path, restored)
    if path.exists():
        np.testing.assert_equal(dict(restored.snapshot()), dict(taught.snapshot()))
    else:
        assert path.with_name("learned.npz.damaged-1").read_bytes() == content
        assert restored.counters() == fresh().counters()


def test_a_newer_version_is_refused_and_left_as_it_is(tmp_path):
    write_learned(path := tmp_path / "learned.npz", {**teach(fresh()).snapshot(), "version": np.array(99)})
    with pytest.raises(UserError, match=str(path)):
        restore_learned(path, fresh())
    assert list(tmp_path.iterdir()) == [path]


async def test_a_full_disk_keeps_the_last_good_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    selector = teach(fresh())
    write_learned(path := tmp_path / "learned.npz", selector.snapshot())
    before, keeper = path.read_bytes(), StateKeeper(path, selector)
    teach(selector, 10)
    monkeypatch.setattr(os, "fsync", full)
    running = asyncio.create_task(keeper.run())
    await asyncio.sleep(0)
    running.cancel()
    await asyncio.wait([running])
    assert "No space" in keeper.status()["problem"]
    assert path.read_bytes() == before
