"""What the policies that learn have in common."""

from abc import abstractmethod
from dataclasses import dataclass

from agent.selection.observation import Floats, Ints, Observation
from agent.selection.policy import Policy, Setup
from models.qtable import QTable, TableSize
from models.states import States


@dataclass(frozen=True, slots=True)
class Appraisal:
    """What a policy thinks of each device's links. NaN means no opinion."""

    state: Ints
    q: Floats
    value: Floats
    expected_mbps: Floats


class LearningPolicy(Policy):
    #: What its states are made of, in the order of the feature vector.
    FEATURES: tuple[str, ...]

    def __init__(self, setup: Setup, size: TableSize) -> None:
        super().__init__(setup)
        self.table = QTable(setup.devices, setup.links, size, setup.rng)

    @property
    def states(self) -> States:
        return self.table.states

    @abstractmethod
    def appraise(self, seen: Observation) -> Appraisal:
        """For the observation that it last decided on. Changes nothing."""

    @abstractmethod
    def state_in_use(self) -> Ints:
        """Per device, the state of the active link at the last decision."""

    def lasting(self) -> dict[str, Floats]:
        """The arrays, beside the table, that are worth keeping across a restart."""
        return {}
