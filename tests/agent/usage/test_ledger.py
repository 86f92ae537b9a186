import asyncio
import json
import shutil
import time
from contextlib import suppress
from pathlib import Path

import pytest

from agent.errors import UserError
from agent.usage.ledger import DAYS_KEPT, HOUR_S, Ledger, hour_of
from agent.usage.report import in_words
from agent.usage.service import Usage
from agent.usage.totals import LinkTotals, Totals
from radio_backends.contract import Health, Link, Rat, Sample
from tests.support import AGENT, run

SAMPLE = Path(__file__).parents[2] / "formats" / "usage-1.json"
HOUR = 486120
NOW = HOUR * HOUR_S + 100


@pytest.fixture
def day_file(tmp_path):
    (tmp_path / "usage").mkdir()
    return shutil.copy(SAMPLE, tmp_path / "usage" / "2025-06-16.json")


def test_version_1_opens_and_reads_well(tmp_path, day_file):
    report = Ledger(tmp_path).report("day", NOW, {})
    assert (report["metered_bytes"], report["saved_bytes"]) == (7_500_000, 44_000_000)
    words = " ".join(in_words(report).split())
    assert "outages avoided 2 " in words
    assert "44 MB of 53 MB (3 MB local, 41 MB from neighbours)" in words
    assert "wwan0 15 min 25% - 7.5 MB 7.5 MB" in words


def test_a_period_holds_its_own_hours_saved_or_not(tmp_path):
    ledger = Ledger(tmp_path)
    for hours_ago, switches in ((0, 1), (0, 2), (23, 4), (24, 8), (167, 16), (168, 32), (-1, 64)):
        ledger.add(HOUR - hours_ago, Totals(switches=switches))
    unsaved = {HOUR: Totals(switches=128)}
    counts = [ledger.report(period, NOW, unsaved)["switches"] for period in ("day", "week")]
    assert counts == [135, 159]


def test_old_days_go_but_a_wrong_clock_takes_none_with_it(tmp_path):
    ledger = Ledger(tmp_path)
    for day in range(DAYS_KEPT + 5):
        ledger.add(HOUR + 24 * day, Totals(switches=1))
    ledger.add(HOUR * 2, Totals())
    assert len(list((tmp_path / "usage").iterdir())) == DAYS_KEPT
    assert ledger.report("week", NOW + (DAYS_KEPT + 4) * 86400, {})["switches"] == 7
    ledger.add(HOUR + 24 * (DAYS_KEPT + 5), Totals())
    assert max(path.name for path in (tmp_path / "usage").iterdir()).startswith("2025")


@pytest.mark.parametrize(
    "content", [b"", b"\xff\0", b"[]", b"[" * 9999, b'{"hours":{"1":{"offline_s":NaN}}}']
)
def test_a_damaged_day_is_set_aside(tmp_path, day_file, content):
    day_file.write_bytes(content)
    ledger = Ledger(tmp_path)
    assert ledger.report("day", NOW, {})["watched_s"] == 0
    ledger.add(HOUR, Totals(switches=1))
    assert ledger.report("day", NOW, {})["switches"] == 1
    assert day_file.with_suffix(".json.damaged-1").read_bytes() == content


def test_a_newer_version_is_refused_and_left_alone(tmp_path, day_file):
    day_file.write_text('{"version": 2}')
    with pytest.raises(UserError, match="version 2"):
        Ledger(tmp_path).add(HOUR, Totals())
    assert day_file.read_text() == '{"version": 2}'


async def stop(service):
    task = asyncio.create_task(service.run())
    await asyncio.sleep(0)
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task


async def test_nothing_is_lost_while_the_disk_refuses(tmp_path):
    state_dir = tmp_path / "not yet"
    usage = Usage(state_dir, 1, lambda: {"services": {"cache": {"peer_bytes": 9}}})
    for now_s in range(4):
        usage.observe(Sample((), None), now_s)
    await stop(usage)
    assert usage.status()["problem"]
    assert (await usage.answer({"period": "day"}))["offline_s"] == 3
    state_dir.mkdir()
    await stop(usage)
    report = Ledger(state_dir).report("day", time.time(), {})
    assert (report["offline_s"], report["peer_bytes"], usage.status()["problem"]) == (3, 9, None)


async def test_one_switch_of_the_agents_earns_credit_once(tmp_path):
    status = {"services": {}, "switches": [{"time": 1.0, "to": "b", "made": True}]}
    usage = Usage(tmp_path, 1, lambda: status)
    links = Link("a", "a", Rat.OTHER, Health.DOWN), Link("b", "b", Rat.OTHER, Health.UP)
    for now_s, active in enumerate("abab"):
        usage.observe(Sample(links, active), now_s)
    report = await usage.answer({"period": "week"})
    assert (report["switches"], report["outages_avoided"]) == (3, 1)


def test_the_verb_needs_no_daemon_and_keeps_names_as_text(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text('state_dir = "."')
    assert "nothing was measured" in run(AGENT, "report", "--config", config).stdout
    name = "cafe\x1b[2J"
    Ledger(tmp_path).add(hour_of(time.time()), Totals(watched_s=9, links={name: LinkTotals(active_s=9)}))
    assert "cafe\\x1b[2J" in run(AGENT, "report", "Week", "--config", config).stdout
    assert (
        json.loads(run(AGENT, "report", "--json", "--config", config).stdout)["links"][name]["active_s"] == 9
    )
