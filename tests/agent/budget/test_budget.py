import shutil
from contextlib import asynccontextmanager
from datetime import date
from pathlib import Path

import pytest

from agent.budget.backend import BudgetBackend
from agent.budget.ledger import Reading, period_of, read_ledger
from agent.errors import UserError
from radio_backends.contract import Health, Rat
from radio_backends.netlink.settings import LinkSettings
from tests.radio_backends.still import Still, link


class Device:
    def __init__(self, folder):
        self.folder, self.today, self.life, self.count_bytes = folder, date(2027, 3, 20), "boot/3", 5000
        self.inner = Still(link("wwan0", Rat.CELLULAR, network="modem:a"), link("eth0"))

    @asynccontextmanager
    async def agent(self, **settings):
        links = {"wwan0": LinkSettings(monthly_budget_bytes=1000, **settings)}
        async with BudgetBackend(
            self.inner,
            links,
            self.folder,
            self.inner.bar,
            lambda interface: Reading(life=f"{self.life}/{interface}", count_bytes=self.count_bytes),
            lambda: self.today,
        ) as self.backend:
            await self.carry(0)
            yield

    async def carry(self, count_bytes):
        self.count_bytes += count_bytes
        return (await self.backend.sample()).links[0]

    def used(self):
        return self.backend.status()["budgets"]["wwan0"]["used_bytes"]


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path)


async def test_a_spent_link_is_barred_until_its_billing_day(device):
    async with device.agent(budget_day=15):
        modem = await device.carry(999)
        assert (modem.health, modem.metered, modem.details["month_bytes"]) == (Health.UP, True, 999)
        assert "budget of 1,000 bytes" in (await device.carry(1)).problem
        assert device.backend.status() == {
            "budgets": {"wwan0": {"used_bytes": 1000, "budget_bytes": 1000, "since": "2027-03-15"}}
        }
        device.today = date(2027, 4, 14)
        assert ((await device.carry(0)).health, device.inner.barred) == (Health.BARRED, {"wwan0": True})
        device.today = date(2027, 4, 15)
        assert ((await device.carry(0)).health, device.inner.barred) == (Health.UP, {"wwan0": False})


async def test_bytes_count_across_restarts_and_reboots(device):
    async with device.agent():
        await device.carry(100)
    device.count_bytes += 20  # while the agent was stopped
    async with device.agent():
        assert device.used() == 120
    device.life, device.count_bytes = "next boot/3", 9000
    async with device.agent():
        assert (device.used(), device.inner.barred) == (9120, {"wwan0": True})


async def test_the_budget_follows_a_modem_to_its_new_name(device):
    async with device.agent():
        await device.carry(900)
        device.inner.links = {"wwan1": link("wwan1", Rat.CELLULAR, network="modem:a")}
        device.life, device.count_bytes = "boot/4", 0
        assert (await device.carry(100)).health is Health.BARRED
        assert device.inner.barred == {"wwan1": True}


async def test_a_bar_does_not_outlive_its_modem(device):
    async with device.agent():
        device.inner.links = {"usb0": link("usb0", Rat.CELLULAR, network="modem:a")}
        assert (await device.carry(1000)).health is Health.BARRED
        device.inner.links, device.life = {"usb0": link("usb0")}, "boot/4"
        await device.carry(0)
        assert device.inner.barred == {"usb0": False}


async def test_another_modem_under_the_budget_s_name_has_a_count_of_its_own(device):
    def plug(life, **networks):
        device.inner.links = {name: link(name, Rat.CELLULAR, network=it) for name, it in networks.items()}
        device.life, device.count_bytes = life, 0

    async with device.agent():
        await device.carry(1000)
        plug("boot/4", wwan0="cellular:not identified yet")
        assert (await device.carry(0)).health is Health.BARRED
        device.inner.set("wwan0", network="modem:b")
        await device.carry(0)
        assert (await device.carry(300)).health is Health.UP
    device.inner.set("wwan0", network="cellular:not identified yet")
    async with device.agent():
        assert ((await device.carry(100)).details["month_bytes"], device.used()) == (400, 1000)
        plug("boot/5", wwan0="modem:b", wwan1="modem:a")
        await device.carry(0)
        assert device.inner.barred == {"wwan0": False, "wwan1": True}


@pytest.mark.parametrize("wrong_day", [date(1970, 1, 1), date(2099, 1, 1)])
async def test_a_clock_that_was_wrong_loses_nothing(device, wrong_day):
    async with device.agent():
        await device.carry(600)
        right_day, device.today = device.today, wrong_day
        await device.carry(0)
        device.today = right_day
        assert (await device.carry(400)).health is Health.BARRED


async def test_a_folder_that_cannot_be_written_does_not_lift_the_budget(device):
    device.folder /= "missing"
    async with device.agent():
        assert (await device.carry(1000)).health is Health.BARRED


def test_billing_months():
    assert period_of(date(2027, 1, 3), 28) == date(2026, 12, 28)
    assert period_of(date(2027, 3, 1), 1) == date(2027, 3, 1)


def test_stored_ledgers(tmp_path):
    path = tmp_path / "budget.json"
    shutil.copy(Path(__file__).parents[2] / "formats/budget-1.json", path)
    assert read_ledger(path).accounts["wwan0"].spent_bytes == 123456
    path.write_text('{"version": 2}')
    with pytest.raises(UserError, match="newer"):
        read_ledger(path)
    path.write_text('{"version": 1, "accounts": {"wwan0": 3}}')
    assert read_ledger(path).accounts == {}
    assert [each.name for each in tmp_path.iterdir()] == ["budget.json.damaged-1"]
