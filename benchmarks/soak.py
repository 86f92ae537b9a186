"""One device's loop for 30 simulated days, meeting new networks, neighbours and items all the while."""

import asyncio
import gc
import hashlib
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import psutil

from agent.cache.blocks import checksum
from agent.cache.delivery import Ledger as CacheLedger
from agent.cache.index import MAX_HISTORY, Item
from agent.cache.keeper import Keeper
from agent.cache.session import open_session
from agent.cache.settings import CacheSettings
from agent.cache.store import store_folder
from agent.config import Config
from agent.device import new_selector
from agent.loads import Loads
from agent.logs import start_logging
from agent.loop import Loop
from agent.running import first_to_end
from agent.selection.device import DeviceSelector
from agent.selection.observation import NO_LINK
from agent.service import Service
from agent.simulated_cache import SimulatedCache
from agent.state import write_learned
from agent.usage.ledger import Ledger, hour_of
from agent.usage.meter import Meter
from agent.usage.totals import Totals
from benchmarks.figures import Figures
from controller.hetnet.scenario import load_scenario
from controller.hetnet.world import World
from controller.live.samples import sample_of
from models.demand.model import DemandModel
from radio_backends.contract import Backend, Sample
from radio_backends.simulated.messages import Surroundings

DAY_S = 86_400
REQUESTS_AN_HOUR = 60


class Travels(Backend):
    """The first device of a small world, whose stations all take new names every hour."""

    def __init__(self, step_s: float, loads: Loads, between_ticks: Callable[[], Awaitable[None]]) -> None:
        super().__init__()
        self._between_ticks = between_ticks
        self._world, self._step_s, self._loads = World(load_scenario("hetnet", devices=1), 1), step_s, loads
        self._link = NO_LINK

    def now_s(self) -> float:
        return self._world.now_s * self._step_s

    def _renamed(self, name: str) -> str:
        return f"{name} in hour {self.now_s() // 3600:.0f}"

    async def sample(self) -> Sample:
        sample = sample_of(self._world, self._world.observe(), 0)
        links = (
            replace(link, network=(name := self._renamed(link.name)), station=name) for link in sample.links
        )
        return replace(sample, links=tuple(links))

    async def select(self, link: str) -> None:
        self._link = self._world.link_names.index(link)

    async def wait(self, tick_s: float) -> None:
        self._world.step(np.array([self._link]))
        for load in self._world.load_messages():
            self._loads.add(load.model_copy(update={"station": self._renamed(load.station)}), self.now_s())
        await self._between_ticks()
        await asyncio.sleep(0)

    async def __aexit__(self, *_: object) -> None:
        pass


class Chores(Service):
    """What the daemon's services do, on the world's clock. At each midnight it takes stock."""

    name = "chores"

    def __init__(self, folder: Path, selector: DeviceSelector, keeper: Keeper, days: int) -> None:
        self._keeper, self._downloaded_hours = keeper, 0
        self._folder, self._selector, self._days = folder, selector, days
        self._cache, self._rng = (
            SimulatedCache("device", 50_000_000, DemandModel(spare_memory=True), 0),
            np.random.default_rng(1),
        )
        self._ledger, self._meter, self._totals = Ledger(folder), Meter(longest_gap_s=3600), Totals()
        self._hour, self._done = 0, asyncio.Event()
        self.stock: list[tuple[float, int, int]] = []

    async def run(self) -> None:
        await self._done.wait()

    async def download(self) -> None:
        """An hour's requests, through the real store."""
        keeper = self._keeper
        if self._downloaded_hours == self._hour:
            return
        self._downloaded_hours = self._hour
        for number in self._hour + self._rng.zipf(1.5, REQUESTS_AN_HOUR):
            content = b"%19d " % number * (200 + number % 1000)
            key = hashlib.sha256(content).hexdigest()
            keeper.note_request(key, len(content))
            if not keeper.find(key) and await keeper.admit(key, len(content)):
                (partial := keeper.store.partial_paths(key)[0]).parent.mkdir(exist_ok=True)
                partial.write_bytes(content)
                await keeper.commit(
                    Item(key, key, len(content), time.time(), "item", checksum(content)), None
                )
        await keeper.save_requests()

    def observe(self, sample: Sample, now_s: float) -> None:
        item = str(self._hour + self._rng.zipf(1.3))
        neighbours = tuple(f"neighbour {self._hour + n}" for n in range(4))
        self._cache.step(Surroundings(requests=((item, 500_000),), neighbours=neighbours), now_s)
        self._meter.add(self._totals, sample, now_s, by_agent=True)
        if now_s // 3600 == self._hour:
            return
        self._hour += 1
        self._ledger.add(hour_of(time.time() + now_s), self._totals)
        self._totals = Totals()
        if self._hour % 24 == 0:
            write_learned(self._folder / "learned.npz", self._selector.snapshot())
            gc.collect()
            process, files = psutil.Process(), [path for path in self._folder.rglob("*") if path.is_file()]
            files = [path for path in files if not path.name.endswith("-wal")]  # swings between 0 and 0.4 MB
            self.stock.append(
                (process.memory_info().rss / 1e6, process.num_fds(), sum(f.stat().st_size for f in files))
            )
            if len(self.stock) == self._days:
                self._done.set()


async def live_a_month(folder: Path, step_s: float) -> list[tuple[float, int, int]]:
    settings, model = CacheSettings(max_bytes=2_000_000), DemandModel(spare_memory=True)
    store_folder(folder).mkdir()
    async with open_session(folder, settings, model, CacheLedger(), None) as session:
        # The histories of requests have caps, which a month at this pace would not reach.
        for number in range(MAX_HISTORY):
            session.keeper.note_request(hashlib.sha256(b"%d" % number).hexdigest(), 1)
            if number % 1000 == 0:
                await session.keeper.save_requests()
        selector, loads = new_selector(Config()), Loads()
        chores = Chores(folder, selector, session.keeper, 30)
        loop = Loop(Travels(step_s, loads, chores.download), selector, loads, [chores])
        await first_to_end(loop.run(1), chores.run(), session.keeper.run())
        if session.keeper.store.problem or not session.keeper.placement.held:
            raise RuntimeError(f"the store kept nothing: {session.keeper.store.problem}")
    return chores.stock


@click.command(help=__doc__)
@click.option("--step-s", default=120.0, show_default=True, help="Simulated seconds per tick.")
def main(step_s: float) -> None:
    start_logging(logging.WARNING)
    figures = Figures(f"30 simulated days, a tick each {step_s:g} s; day 30 against day 15")
    with TemporaryDirectory() as folder:
        stock = asyncio.run(live_a_month(Path(folder), step_s))
    measures = (("resident", "MB", 1.02), ("open files", "", 1), ("state on disk", "B", 1.1))
    for (what, unit, slack), halfway, last in zip(measures, stock[14], stock[-1], strict=True):
        figures.show(what, last, unit, at_most=round(slack * halfway), beside=f"{halfway:,.0f} on day 15")
    figures.finish()


if __name__ == "__main__":
    main()
