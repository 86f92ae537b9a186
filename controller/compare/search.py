"""The search behind `central`: which station for each device, with everything known."""

from dataclasses import dataclass

import numpy as np

from agent.selection.observation import Floats, Ints

FOCUS = 40  # devices that one round tries to move; a round's cost grows with the square of this
MIN_GAIN = 1e-4


def utility(mbps: Floats) -> Floats:
    """Throughput, plus a concave term that keeps the search from starving anyone to gain a little."""
    worth: Floats = mbps + 2 * np.log1p(mbps)
    return worth


@dataclass(frozen=True)
class Problem:
    demand_mbps: Floats  # per device
    phy_mbps: Floats  # per device and station; 0 out of range
    kept: Floats  # per device and station: the share of throughput that the handover leaves
    backhaul_mbps: Floats  # per station


def improve(problem: Problem, start: Ints, urgent: Ints, rng: np.random.Generator) -> Ints:
    """Local search by moves, swaps and pushes (a device takes the place of another, which moves on).

    With up to FOCUS devices it ends where none of these helps. With more, each round looks at a part of
    them, the `urgent` ones first, for a fixed number of rounds.
    """
    station, devices = start.copy(), len(start)
    search = _Search(problem)
    if devices <= FOCUS:
        while search.round(station, np.arange(devices)):
            pass
        return station
    # A round's cost also grows with the fullest station. This keeps the whole linear in devices.
    for _ in range(2 + devices // max(2 * FOCUS, np.bincount(station).max())):
        priority = rng.random(devices)
        priority[urgent] += 0.5
        moved = search.round(station, priority.argsort()[-FOCUS:])
        urgent = np.setdiff1d(urgent, moved)
    return station


class _Search:
    def __init__(self, problem: Problem) -> None:
        # Tables by device and station. The last row stands for an empty place.
        phy = problem.phy_mbps
        airtime = np.divide(problem.demand_mbps[:, None], phy, out=np.zeros(phy.shape), where=phy > 0)
        self._tables = np.zeros((3, len(phy) + 1, phy.shape[1]))
        self._tables[:, :-1] = airtime, phy, problem.kept
        self._backhaul_mbps = problem.backhaul_mbps
        self._nobody = len(phy)

    def round(self, station: Ints, focus: Ints) -> list[int]:
        """Makes the best changes that do not disturb one another, and returns the devices that moved."""
        count, home = len(focus), station[focus]
        gains = self._replacement_gains(station, focus)
        leave, replace, join = gains[:count, -1], gains[:count, :-1].T, gains[count:, :-1].T
        rows = np.arange(count)
        join[rows, home] = -np.inf
        replace[home[:, None] == home] = -np.inf  # [i, j]: i takes the place of j

        # j's best way on, unless that is the station that i left: then it is a swap.
        ranked = join.argsort(axis=1)[:, ::-1]
        best, second = ranked[:, 0], ranked[:, min(1, join.shape[1] - 1)]
        onward = np.where(best == home[:, None], second, best)
        push = leave[:, None] + replace + join[rows, onward]
        swap = replace + replace.T
        onward = np.where(swap >= push, home[:, None], onward)
        change = np.maximum(swap, push)
        change[rows, rows], onward[rows, rows] = leave + join[rows, best], best

        partner = change.argmax(axis=1)
        gain = change[rows, partner]
        # Gains are exact for one change a station. On a very full one, each change is small beside the rest.
        changes_left = (1 + np.bincount(station, minlength=join.shape[1]) // (FOCUS + 1)).tolist()
        moved: list[int] = []
        for i in (-gain).argsort()[: np.count_nonzero(gain > MIN_GAIN)].tolist():
            j = partner[i]
            touched = {home[i], home[j], onward[i, j]}
            if all(changes_left[at] for at in touched) and focus[i] not in moved and focus[j] not in moved:
                for at in touched:
                    changes_left[at] -= 1
                station[focus[i]] = home[j]
                station[focus[j]] = onward[i, j]
                moved += [focus[i], focus[j]]
        return moved

    def _replacement_gains(self, station: Ints, focus: Ints) -> Floats:
        """[place, newcomer]: what a station gains when the newcomer gets that place.

        The places are those of the focus, then an empty one at each station. The newcomers are the
        focus, then nobody.
        """
        stations, count = len(self._backhaul_mbps), len(focus)
        order = station.argsort(kind="stable")
        seat = np.empty_like(station)
        seat[order] = np.arange(len(station)) - station[order].searchsorted(station[order])
        seats = seat.max() + 2
        members = np.full((stations, seats), self._nobody)
        members[station, seat] = np.arange(len(station))

        at = np.append(station[focus], np.arange(stations))
        place = np.append(seat[focus], np.full(stations, seats - 1))
        newcomers = np.append(focus, self._nobody)
        trials = self._tables[:, members[at].T, at][..., None].repeat(count + 1, axis=3)
        trials[:, place, np.arange(len(at))] = self._tables[:, newcomers, at[:, None]]

        airtime, phy_mbps, kept = trials  # each [seat, place, newcomer]
        mbps = _fill(_fill(airtime, 1.0) * phy_mbps, self._backhaul_mbps[at, None])
        value: Floats = utility(mbps * kept).sum(axis=0)
        return value - value[count:, -1][at, None]


def _fill(wanted: Floats, capacity: Floats | float) -> Floats:
    """`sharing.fair_shares` for many groups of one size, each along the first axis."""
    level, left = np.zeros(wanted.shape[1:]), capacity
    for waiting, want in zip(range(len(wanted), 0, -1), np.sort(wanted, axis=0), strict=True):
        np.maximum(level, left / waiting, out=level)
        left = left - want
    shares: Floats = np.minimum(wanted, level)
    return shares
