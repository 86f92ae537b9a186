"""Plays recorded links to the loop, a second each tick, showing only what a device would have seen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radio_backends.contract import Backend, Health, Link, Rat, Sample
from radio_backends.errors import BackendError

UP_FROM_MBPS = 0.01
SWITCH_COST_S = 0.3
Figures = NDArray[np.float64]


@dataclass(frozen=True)
class Recording:
    """The arrays have a row for each second and a column for each link. NaN means unknown."""

    links: tuple[str, ...]
    rats: tuple[Rat, ...]
    metered: tuple[bool, ...]
    time_s: Figures
    present: NDArray[np.bool_]
    throughput_mbps: Figures
    signal_dbm: Figures
    sinr_db: Figures
    rtt_ms: Figures

    def health(self) -> NDArray[np.int64]:
        """As a probe would tell. A link that nobody measured is not thereby down."""
        return np.where(self.present & ~(self.throughput_mbps < UP_FROM_MBPS), Health.UP, Health.DOWN)

    def first_link(self) -> int | None:
        """Where the recording device began, if it could measure only the link that it used."""
        first_mbps = self.throughput_mbps[0]
        in_use = np.flatnonzero(first_mbps >= UP_FROM_MBPS)
        return int(in_use[0]) if len(in_use) == 1 and np.isnan(first_mbps[self.present[0]]).any() else None


class ReplayBackend(Backend):
    """At the end of the recording it starts again."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording, self._health = recording, recording.health()
        self._played = 0
        self._active = recording.first_link()
        self._switched = False
        self._share = 1.0  # of the last second, after any switch

    async def __aexit__(self, *_: object) -> None:
        """It changed nothing, so there is nothing to undo."""

    async def sample(self) -> Sample:
        links = tuple(map(self._link, range(len(self._recording.links))))
        if self._active is None:
            return Sample(links, None)
        active = links[self._active]
        return Sample(links, active.name, backlogged=active.throughput_mbps is not None)

    async def select(self, link: str) -> None:
        if link not in self._recording.links:
            raise BackendError(f"the trace has no link {link!r}; it has {', '.join(self._recording.links)}")
        column = self._recording.links.index(link)
        self._switched |= self._played > 0 and column != self._active
        self._active = column

    def now_s(self) -> float:
        time_s = self._recording.time_s
        laps, second = divmod(self._played, len(time_s))
        return float(laps * (time_s[-1] - time_s[0] + 1) + time_s[second] - time_s[0])

    async def wait(self, tick_s: float) -> None:
        await super().wait(tick_s)
        self._share = 1 - SWITCH_COST_S * self._switched
        self._switched = False
        self._played += 1

    def status(self) -> Mapping[str, object]:
        return {"played_s": self._played, "trace_s": len(self._recording.time_s)}

    def _link(self, column: int) -> Link:
        recording, in_use = self._recording, column == self._active
        second = max(self._played - 1, 0) % len(recording.time_s)

        def last(figures: Figures, share: float = 1.0) -> float | None:
            figure = float(figures[second, column]) * share
            return figure if self._played and not math.isnan(figure) else None

        up = self._health[second, column] == Health.UP if self._played else recording.present[0, column]
        return Link(
            name=recording.links[column],
            network=recording.links[column],
            rat=recording.rats[column],
            health=Health.UP if up else Health.DOWN,
            problem=None if up else "it carried nothing in the trace",
            metered=recording.metered[column],
            switch_cost_s=0.0 if in_use else SWITCH_COST_S,
            signal_dbm=last(recording.signal_dbm),
            sinr_db=last(recording.sinr_db),
            throughput_mbps=last(recording.throughput_mbps, self._share) if in_use else None,
            rtt_ms=last(recording.rtt_ms) if in_use else None,
        )
