"""The cache's side of a live world: who asks for what, who is near whom, and the letters between them."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from agent.selection.observation import Floats
from agent.simulated_cache import SimulatedCache
from controller.hetnet.scenario import Scenario
from models.demand.model import DemandModel
from models.demand.synthetic import Workload, generate
from radio_backends.simulated.messages import Letter, Surroundings

# A fixed number, so that an agent's traffic does not grow with the crowd.
MAX_NEIGHBOURS = 6
# Devices that no agent has taken cost the controller a cache each, so only the first ones have one.
MAX_OWN_CACHES = 48
SURVEY_EVERY_S = 5
REQUESTS_BEFORE_REPEATING = 50_000


class Neighbourhood:
    """Devices are known to one another by their index in the world."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self._settings, self._range_m = scenario.caches, scenario.relay.range_m
        self._rng = np.random.default_rng([seed, 1])
        workload = Workload(**self._settings.model_dump(include={"catalogue", "zipf", "median_bytes"}))
        self._requests = generate(workload, REQUESTS_BEFORE_REPEATING, 1, self._rng)
        self._requests_made = 0
        model = DemandModel(None)
        self._own = {
            device: SimulatedCache(str(device), self._settings.capacity_bytes, model, 0)
            for device in range(min(scenario.devices.count, MAX_OWN_CACHES))
        }
        self._near: dict[int, tuple[str, ...]] = {}
        self._mail: defaultdict[int, list[Letter]] = defaultdict(list)
        self._moved: list[tuple[int, int]] = []
        #: Items that passed from one device to another in the last step.
        self.transfers: list[tuple[int, int]] = []

    def step(self, positions_m: Floats, agents: set[int], now_s: float) -> dict[int, Surroundings]:
        """Runs the controller's own caches, and returns the surroundings of the agents' devices."""
        devices = sorted(agents | self._own.keys())
        if now_s % SURVEY_EVERY_S == 0 or len(devices) != len(self._near):
            self._near = _nearest(positions_m, devices, self._range_m)
        mail, self._mail = self._mail, defaultdict(list)
        self.transfers, self._moved = self._moved, []
        around = {
            device: Surroundings(
                cache_bytes=self._settings.capacity_bytes,
                requests=tuple(self._next_request() for _ in range(count)),
                neighbours=self._near.get(device, ()),
                letters=tuple(mail[device]),
            )
            for device, count in zip(
                devices, self._rng.poisson(self._settings.requests_per_s, len(devices)), strict=True
            )
        }
        for device, cache in self._own.items():
            if device not in agents:
                self.post(device, cache.step(around.pop(device), now_s))
        return around

    def post(self, sender: int, letters: Iterable[Letter]) -> None:
        """Letters reach only those recipients that are within range."""
        near = self._near.get(sender, ())
        for letter in letters:
            delivered = letter.model_copy(update={"neighbours": (str(sender),)})
            for recipient in (int(name) for name in near if name in letter.neighbours):
                self._mail[recipient].append(delivered)
                if letter.kind == "give":
                    self._moved.append((sender, recipient))

    def _next_request(self) -> tuple[str, int]:
        row = self._requests_made % len(self._requests)
        self._requests_made += 1
        return str(self._requests.item[row]), int(self._requests.size_bytes[row])


def _nearest(positions_m: Floats, devices: list[int], range_m: float) -> dict[int, tuple[str, ...]]:
    """Two devices are neighbours if they are within range, and each is among the other's nearest."""
    x_m, y_m = positions_m[devices].astype(np.float32).T
    squared = (x_m[:, None] - x_m) ** 2 + (y_m[:, None] - y_m) ** 2
    np.fill_diagonal(squared, np.inf)
    count = min(MAX_NEIGHBOURS, len(devices))
    near = np.zeros(squared.shape, bool)
    np.put_along_axis(near, np.argpartition(squared, count - 1)[:, :count], True, axis=1)
    near &= near.T & (squared <= range_m**2)
    return {
        device: tuple(str(devices[other]) for other in row.nonzero()[0])
        for device, row in zip(devices, near, strict=True)
    }
