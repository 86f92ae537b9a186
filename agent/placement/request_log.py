"""The latest requests of every device heard of, numbered so that none counts twice however it arrives."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from agent.placement.messages import MAX_DEVICES, Run, Words

_KEPT_PER_DEVICE = 128
_MAX_RELAYED_DEVICES = 64
_MAX_RELAYED_KEYS = 4096
_ACTIVITY_MEMORY = 4096


@dataclass(slots=True)
class _Stream:
    end: int = 0
    keys: list[int] = field(default_factory=list)
    activity: float = 0.0


class RequestLog:
    def __init__(self, own_tag: int) -> None:
        self._own_tag = own_tag
        self.own = _Stream()
        self._streams = {own_tag: self.own}

    def add_own(self, key: int) -> None:
        self._extend(self.own, self.own.end + 1, (key,))

    def add(self, run: Run, first_hand: bool) -> Words:
        """Returns those of the requests that are news."""
        stream = self._streams.get(run.tag)
        if stream is None:
            if len(self._streams) >= (MAX_DEVICES if first_hand else _MAX_RELAYED_DEVICES):
                return ()
            stream = self._streams[run.tag] = _Stream()
        if run.end <= stream.end or stream is self.own:
            return ()
        keys = run.keys[stream.end - run.end :]
        self._extend(stream, run.end, keys)
        return keys

    def since(self, tag: int, end: int) -> Run:
        stream = self._streams[tag]
        return Run(tag, stream.end, tuple(stream.keys[end - stream.end :]) if end < stream.end else ())

    def heard(self) -> tuple[tuple[int, int], ...]:
        return tuple((tag, stream.end) for tag, stream in self._streams.items())

    def unheard(self, heard: Iterable[tuple[int, int]]) -> tuple[Run, ...]:
        """What a device that has `heard` so much is missing, as far as one message goes."""
        ends, runs, keys = dict(heard), [], 0
        for tag, stream in self._streams.items():
            if (
                stream.end > ends.get(tag, 0)
                and keys < _MAX_RELAYED_KEYS
                and (tag in ends or len(ends) < _MAX_RELAYED_DEVICES)
            ):
                runs.append(self.since(tag, ends.get(tag, 0)))
                keys += len(runs[-1].keys)
        return tuple(runs)

    def activity(self) -> dict[int, float]:
        """Each other device's share of recent requests. Devices that fell silent are forgotten."""
        others = {tag: stream for tag, stream in self._streams.items() if stream is not self.own}
        total = sum(stream.activity for stream in others.values())
        shares = {tag: stream.activity / total for tag, stream in others.items() if total}
        if total > _ACTIVITY_MEMORY:
            for tag, stream in others.items():
                stream.activity /= 2
                if stream.activity < 0.01:
                    del self._streams[tag]
        return shares

    @staticmethod
    def _extend(stream: _Stream, end: int, keys: Words) -> None:
        if end - len(keys) > stream.end:
            stream.keys.clear()
        stream.end = end
        stream.activity += len(keys)
        stream.keys += keys
        del stream.keys[:-_KEPT_PER_DEVICE]
