import asyncio
import time

import numpy as np

from agent.selection.device import DeviceSelector
from agent.selection.settings import SelectionSettings
from radio_backends.contract import Sample
from radio_backends.netlink import backend
from radio_backends.netlink.evidence import FINE
from radio_backends.netlink.interfaces import Interface
from radio_backends.netlink.link import LinkState
from radio_backends.netlink.settings import LinkSettings, ProbeSettings
from radio_backends.netlink.targets import Targets
from radio_backends.netlink.topology import Uplink
from tests.radio_backends.still import link


def test_one_slow_spell_does_not_keep_a_quiet_device_on_a_metered_link_for_ever():
    free = LinkState(Uplink(Interface(2, "free0"), {}), LinkSettings(), Targets(()), court=None)
    selector = DeviceSelector(SelectionSettings(), np.random.default_rng(0))

    def choice_after(age_s):
        free.capacity_mbps, free.capacity_s = 0.6, time.monotonic() - age_s
        sample = Sample((free.describe(FINE), link("wwan0", metered=True)), "wwan0")
        return selector.decide(sample, {}, age_s).link

    assert [choice_after(age_s) for age_s in (10, 3600)] == ["wwan0", "free0"]


async def test_a_metered_mark_that_the_system_sets_late_is_soon_seen_and_outlasts_its_silence(monkeypatch):
    marks, silent = iter([False, True]), asyncio.Event()

    async def marked_metered(*_):
        if (mark := next(marks, None)) is None:
            silent.set()
        return mark

    monkeypatch.setattr(backend, "marked_metered", marked_metered)
    unopened = backend.NetlinkBackend(ProbeSettings(), {}, steer=False)
    monkeypatch.setattr(unopened, "_report", lambda: None)
    unopened._links.follow({"free0": Uplink(Interface(2, "free0"), {})})
    following = asyncio.create_task(unopened._follow_metered())
    async with asyncio.timeout(backend.METERED_POLL_S / 2):
        await silent.wait()
    following.cancel()
    assert unopened._links["free0"].is_metered
