"""A safety net under the model: where LRU would have done better, recent items are protected."""

from collections import OrderedDict

_MAX_ITEMS = 4096
# The lead that LRU needs, in requests of the usual size, before all that it would hold is protected.
_FULL_LEAD = 8
# How far the model may get ahead, so that chance alone does not call the net.
_MAX_CREDIT = 24
# With all protected the two never differ, so misses that they share slowly give the model another turn.
_LEAK = 1 / 200
_USUAL_SIZE_REQUESTS = 256


class Recency:
    """Follows what LRU would hold on this device, and by how much it would have been ahead."""

    def __init__(self, capacity_bytes: int) -> None:
        self._capacity_bytes = self._free_bytes = capacity_bytes
        # For each item, the number of its last request and its size.
        self._items: OrderedDict[int, tuple[int, int]] = OrderedDict()
        self._requests = 0
        # The mean of the sizes and of their squares: their ratio is the size that most bytes come in.
        self._size = self._square = 0.0
        self.lead = 0.0

    def note(self, key: int, size_bytes: int, at_hand: bool) -> None:
        if not 0 < size_bytes <= self._capacity_bytes:
            return
        self._requests += 1
        step = 1 / min(self._requests, _USUAL_SIZE_REQUESTS)
        self._size += step * (size_bytes - self._size)
        self._square += step * (size_bytes * size_bytes - self._square)
        before = self._items.pop(key, None)
        gain = (before is not None) - at_hand if before or at_hand else -_LEAK
        self.lead = min(
            max(self.lead + gain * size_bytes * self._size / self._square, -_MAX_CREDIT), 2 * _FULL_LEAD
        )
        self._items[key] = self._requests, size_bytes
        self._free_bytes -= size_bytes - (before[1] if before else 0)
        while self._free_bytes < 0 or len(self._items) > _MAX_ITEMS:
            self._free_bytes += self._items.popitem(last=False)[1][1]

    def protected(self, keys: list[int]) -> dict[int, int]:
        """For the index of each protected key, how many requests ago it was requested."""
        if self.lead <= 0:
            return {}
        oldest = next(iter(self._items.values()))[0]
        longest = (self._requests - oldest) * self.lead / _FULL_LEAD
        ages = {
            row: self._requests - self._items[key][0] for row, key in enumerate(keys) if key in self._items
        }
        return {row: age for row, age in ages.items() if age <= longest}
