"""What the simulator asks of a policy."""

from enum import IntEnum


class Source(IntEnum):
    LOCAL = 0
    PEER = 1
    ORIGIN = 2


class Fleet:
    """All the devices under one policy, who is near whom, and what they send besides requested items."""

    def __init__(self, devices: int) -> None:
        self.near: list[set[int]] = [set() for _ in range(devices)]
        self.messages = self.control_bytes = self.hand_off_bytes = self.prefetch_bytes = 0

    def meet(self, a: int, b: int, now_s: float) -> None:
        self.near[a].add(b)
        self.near[b].add(a)

    def part(self, a: int, b: int, now_s: float) -> None:
        self.near[a].remove(b)
        self.near[b].remove(a)

    def serve(self, device: int, item: int, size_bytes: int, now_s: float) -> Source:
        raise NotImplementedError
