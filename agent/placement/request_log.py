"""The latest requests of every device heard of, numbered so that none counts twice however it arrives."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

from agent.placement.messages import MAX_DEVICES, MAX_RUN, Run
from models.demand.history import OWN, REQUESTERS, History

_MAX_RELAYED_DEVICES = 64
_MAX_RELAYED_REQUESTS = 2048
_ACTIVITY_MEMORY_REQUESTS = 4096


@dataclass(slots=True)
class Stream:
    requester: int
    end: int = 0
    marks: list[int] = field(default_factory=list)
    activity: float = 0.0


class RequestLog:
    """Passes each request on to the history, once."""

    def __init__(self, own_tag: int, history: History) -> None:
        self._own_tag, self._history = own_tag, history
        self._requesters = itertools.cycle(range(OWN + 1, REQUESTERS))
        self.own = Stream(OWN)
        self._streams = {own_tag: self.own}

    def add_own(self, mark: int) -> None:
        self.add(Run(self._own_tag, self.own.end + 1, (mark,)), self._own_tag)

    def add(self, run: Run, sender_tag: int) -> None:
        tag, end, marks = run
        stream = self._streams.get(tag)
        if stream is None:
            if len(self._streams) >= (MAX_DEVICES if tag == sender_tag else _MAX_RELAYED_DEVICES):
                return
            stream = self._streams[tag] = Stream(next(self._requesters))
        new = end - stream.end
        if new <= 0 or (stream is self.own and tag != sender_tag):
            return
        if new > len(marks):
            stream.marks.clear()
        marks = marks[-new:]
        self._history.note(marks, [stream.requester] * len(marks))
        stream.end = end
        stream.activity += len(marks)
        stream.marks += marks
        del stream.marks[:-MAX_RUN]

    def since(self, tag: int, end: int) -> Run:
        stream = self._streams[tag]
        return Run(tag, stream.end, tuple(stream.marks[end - stream.end :]) if end < stream.end else ())

    def heard(self) -> dict[int, int]:
        return {tag: stream.end for tag, stream in self._streams.items()}

    def unheard(self, ends: Mapping[int, int]) -> tuple[Run, ...]:
        """What a device that has heard up to these `ends` is missing, as far as one message goes."""
        runs, requests = [], 0
        takes_strangers = len(ends) < _MAX_RELAYED_DEVICES
        for tag, stream in self._streams.items():
            welcome = takes_strangers or tag in ends or stream is self.own
            if welcome and stream.end > ends.get(tag, 0) and requests < _MAX_RELAYED_REQUESTS:
                runs.append(self.since(tag, ends.get(tag, 0)))
                requests += len(runs[-1].marks)
        return tuple(runs)

    def activity(self) -> dict[int, float]:
        """Each other device's share of recent requests. Devices that fell silent are forgotten."""
        others = {tag: stream for tag, stream in self._streams.items() if stream is not self.own}
        total = sum(stream.activity for stream in others.values())
        shares = {tag: stream.activity / total for tag, stream in others.items() if total}
        if total > _ACTIVITY_MEMORY_REQUESTS:
            for tag, stream in others.items():
                stream.activity /= 2
                if stream.activity < 0.01:
                    del self._streams[tag]
        return shares
