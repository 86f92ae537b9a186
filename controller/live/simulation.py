"""A world in which agents take over devices. The controller runs the others, and baselines on twin worlds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from agent.selection.observation import NO_LINK
from controller.compare.run import Contest
from controller.hetnet.scenario import Scenario
from controller.live.neighbourhood import Neighbourhood
from controller.live.samples import sample_of
from radio_backends.simulated.messages import Frame, Reply, Surroundings

MAX_AGENTS = 2000


class Run(Contest):
    """One policy on one world, with its choices for the coming second."""

    def __init__(self, scenario: Scenario, seed: int, policy: str) -> None:
        super().__init__(scenario, seed)
        self.selector = self.new_selector(policy)
        self._decide()

    def step(self) -> None:
        self.play(self.links)
        self._decide()

    def _decide(self) -> None:
        self.seen = self.world.observe()
        self.decision = self.selector.decide(self.seen)
        self.links = self.decision.link.copy()


@dataclass(slots=True)
class Seat:
    device: int
    answered_step: int = -1


class LiveSimulation:
    """No I/O: `frame` says what an agent sees, `hear` takes its reply, and `step` moves the world on."""

    def __init__(self, scenario: Scenario, seed: int, policy: str, baselines: Sequence[str] = ()) -> None:
        self.policy = policy
        self.run = Run(scenario, seed, policy)
        self.world = self.run.world
        self.twins = {name: Run(scenario, seed, name) for name in baselines if name != policy}
        self.seats: dict[str, Seat] = {}
        #: Called after each step.
        self.watchers: list[Callable[[], None]] = []
        self.neighbourhood = Neighbourhood(scenario, seed)
        self._around: dict[int, Surroundings] = {}
        self._free = list(reversed(range(min(self.world.devices, MAX_AGENTS))))

    @property
    def step_number(self) -> int:
        return int(self.world.now_s)

    def join(self, agent: str) -> bool:
        if agent not in self.seats and self._free:
            self.seats[agent] = Seat(self._free.pop())
        return agent in self.seats

    def leave(self, agent: str) -> None:
        self._free.append(self.seats.pop(agent).device)

    def frame(self, agent: str) -> Frame:
        device = self.seats[agent].device
        around = self._around.get(device) or Surroundings(
            cache_bytes=self.world.scenario.caches.capacity_bytes
        )
        sample = sample_of(self.world, self.run.seen, device)
        return Frame(step=self.step_number, step_s=1, sample=sample, surroundings=around)

    def hear(self, agent: str, reply: Reply) -> None:
        """Only an agent's first reply to the present frame counts."""
        seat, names = self.seats[agent], self.world.link_names
        if reply.step == self.step_number != seat.answered_step:
            seat.answered_step = self.step_number
            self.run.links[seat.device] = names.index(reply.link) if reply.link in names else NO_LINK
            self.neighbourhood.post(seat.device, reply.letters)

    def step(self) -> None:
        # A device whose agent is silent stays where it is; the controller never decides for it.
        silent = [seat.device for seat in self.seats.values() if seat.answered_step != self.step_number]
        self.run.links[silent] = self.run.seen.active[silent]
        for run in self.runs().values():
            run.step()
        taken = {seat.device for seat in self.seats.values()}
        self._around = self.neighbourhood.step(self.world.positions_m, taken, self.world.now_s)
        for watcher in self.watchers:
            watcher()

    def runs(self) -> dict[str, Run]:
        return {self.policy: self.run, **self.twins}

    def limit_backhaul(self, station: str, mbps: float | None) -> None:
        for run in self.runs().values():
            run.world.limit_backhaul(station, mbps)

    def metrics(self) -> dict[str, dict[str, float]]:
        return {name: run.metrics.summary() for name, run in self.runs().items()}
