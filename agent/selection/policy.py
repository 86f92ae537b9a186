"""What a policy is: observations in, a link per device out, with no I/O and no clock of its own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from agent.selection.observation import Bools, Floats, Ints, Observation
from agent.selection.profiles import PROFILES, Profile
from agent.selection.reasons import Reason


@dataclass(frozen=True, slots=True)
class Setup:
    devices: int
    links: int
    rng: np.random.Generator
    profile: Profile = PROFILES["balanced"]
    #: A link that gives less to a device that wants more is not adequate.
    adequate_mbps: float = 1.0


@dataclass(frozen=True, slots=True)
class Decision:
    link: Ints  # a column per device
    reason: Ints  # a `Reason` per device


class Policy(ABC):
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        #: Why it moves a device: one `Reason`, or one per device.
        self.reason: Reason | Ints = Reason.PREFERRED

    @abstractmethod
    def decide(self, seen: Observation, allowed: Bools) -> Ints:
        """A column per device. The guard overrules one that is not `allowed`."""


class PolicyError(Exception):
    """A user's policy raised, hung or gave something other than a link per device."""


def best(scores: Floats, allowed: Bools) -> Ints:
    """Per device, the allowed column that scores highest. An unknown score loses to any other."""
    columns: Ints = np.where(allowed, np.fmax(scores, -1e300), -np.inf).argmax(axis=1)
    return columns
