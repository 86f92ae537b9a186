"""Policies by name."""

import difflib
from collections.abc import Callable
from functools import partial

import numpy as np

from agent.errors import UserError
from agent.selection.learner import Learner
from agent.selection.paper_q import PaperQ
from agent.selection.policy import Policy, Setup
from agent.selection.rules import Failover, MaxSinr, Random, WifiFirst
from agent.selection.user_policy import UserPolicy

Factory = Callable[[Setup], Policy]

_BASELINES: dict[str, Factory] = {
    "paper-q": PaperQ,
    "max-sinr": MaxSinr,
    "random": Random,
    "wifi-first": WifiFirst,
    "failover": Failover,
}
_ABLATIONS: dict[str, Factory] = {
    "learner-no-states": partial(Learner, states=False),
    "learner-no-q": partial(Learner, q=False),
    "learner-no-broadcasts": partial(Learner, broadcasts=False),
}
_BUILT_IN: dict[str, Factory] = {"learner": Learner, **_BASELINES, **_ABLATIONS}

BASELINES = tuple(_BASELINES)
POLICIES = ("learner", *BASELINES)
ABLATIONS = tuple(_ABLATIONS)


def make_policy(name: str, setup: Setup, *, live: bool = False) -> Policy:
    if name in _BUILT_IN:
        return _BUILT_IN[name](setup)
    if ":" in name:
        return UserPolicy(name, setup, live=live)
    close = difflib.get_close_matches(name.lower(), _BUILT_IN, n=1)
    remedy = f"did you mean {close[0]}?" if close else f"use {', '.join(POLICIES)} or FILE.py:CLASS"
    raise UserError(f"unknown policy {name!r}; {remedy}")


def check_policy(name: str) -> None:
    """Raises `UserError` unless the policy exists and can be built."""
    make_policy(name, Setup(1, 1, np.random.default_rng(0)))
