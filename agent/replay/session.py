"""Every chosen policy on every trace."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.config import Config
from agent.console import listed
from agent.errors import UserError
from agent.replay.clairvoyant import CLAIRVOYANT
from agent.replay.play import Played, play
from agent.replay.recordings import find_traces, read_recording
from agent.replay.score import Score, score
from agent.selection.registry import POLICIES, check_policy
from agent.selection.settings import SelectionSettings
from radio_backends.netlink.settings import declared_metered
from radio_backends.replay import Recording

#: Below this many decisions, starting workers takes longer than it saves.
PARALLEL_FROM = 50_000


@dataclass(frozen=True)
class Results:
    recordings: dict[Path, Recording]
    played: dict[str, list[Played]]  # by policy, in the order of the recordings

    def scores(self) -> dict[str, Score]:
        recordings = self.recordings.values()
        return {
            policy: score([(recording, run.links) for recording, run in zip(recordings, runs, strict=True)])
            for policy, runs in self.played.items()
        }

    @property
    def seconds(self) -> int:
        return sum(len(recording.time_s) for recording in self.recordings.values())


def read_all(paths: Sequence[Path], config: Config, metered: Sequence[str] = ()) -> dict[Path, Recording]:
    marks = declared_metered(config.links) | dict.fromkeys(metered, True)
    recordings = {path: read_recording(path, marks) for path in find_traces(paths)}
    links = {link for recording in recordings.values() for link in recording.links}
    if unknown := set(metered) - links:
        raise UserError(f"--metered {min(unknown)}: no such link; the links are {', '.join(sorted(links))}")
    return recordings


def choose_policies(asked: Sequence[str], config: Config, traces: int, *, for_decisions: bool) -> list[str]:
    own = config.selection.policy
    names = listed(asked) or ([own] if for_decisions else list(dict.fromkeys([own, *POLICIES, CLAIRVOYANT])))
    if for_decisions and (traces > 1 or len(names) > 1):
        raise UserError("--decisions is for one trace and one policy; name a single file and --policy")
    for name in names:
        if name != CLAIRVOYANT:
            check_policy(name)
    return names


def replay_all(
    recordings: dict[Path, Recording],
    policies: Sequence[str],
    settings: SelectionSettings,
    seed: int = 0,
    *,
    one_order: bool = False,
) -> Results:
    jobs = [
        (recording, settings.model_copy(update={"policy": policy}), seed, one_order)
        for policy in policies
        for recording in recordings.values()
    ]
    if len(jobs) > 1 and sum(len(recording.time_s) for recording, *_ in jobs) >= PARALLEL_FROM:
        from joblib import Parallel, delayed

        runs = iter(Parallel(n_jobs=-1, batch_size=1, max_nbytes=None)(delayed(play)(*job) for job in jobs))
    else:
        runs = (play(*job) for job in jobs)
    return Results(recordings, {policy: [next(runs) for _ in recordings] for policy in policies})
