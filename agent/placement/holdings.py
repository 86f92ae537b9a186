"""The keys of what a device holds, at four bytes an item when that is much."""

from array import array
from collections.abc import Collection, MutableSequence

import numpy as np
from numpy.typing import NDArray

MAX_KEYS = 262_144
_MAX_LOOSE = 1024
_NONE = np.empty(0, np.uint32)


class Holdings:
    __slots__ = ("_gone", "_packed", "recent")

    def __init__(self) -> None:
        # Recent changes stay in sets, which are quick, until they are packed into the sorted array.
        self.recent: set[int] = set()
        self._gone: set[int] = set()
        self._packed = _NONE

    def __contains__(self, key: int) -> bool:
        return key in self.recent or (not self.is_small and bool(self.among({key})))

    def __len__(self) -> int:
        return len(self.recent) + len(self._packed) - len(self._gone)

    def among(self, keys: set[int]) -> set[int]:
        found = keys & self.recent
        if not self.is_small:
            found |= self._packed_among(keys)
        return found

    @property
    def is_small(self) -> bool:
        """Whether `recent` is all of it."""
        return self._packed is _NONE

    def which(self, keys: NDArray[np.uint32]) -> NDArray[np.bool_]:
        """For each key, whether it is among those that are not `recent`. Sorted keys are quickest."""
        held: NDArray[np.bool_] = self._packed.take(self._packed.searchsorted(keys), mode="clip") == keys
        if self._gone:
            held[held] = [key not in self._gone for key in keys[held].tolist()]
        return held

    def keys(self) -> MutableSequence[int]:
        keys = array("I", self._kept().tobytes())
        keys.extend(self.recent)
        return keys

    def change(self, added: Collection[int], removed: Collection[int], max_keys: int = MAX_KEYS) -> None:
        if removed:
            self.recent.difference_update(removed)
            if not self.is_small:
                self._gone |= self._packed_among(removed)
        if len(self.recent) + len(self._gone) + len(added) <= _MAX_LOOSE:
            self.recent.update(added)
            return
        keys = np.sort(
            np.concatenate([self._kept(), *(np.fromiter(some, np.uint32) for some in (self.recent, added))])
        )
        keys = np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
        self._packed = keys[:max_keys].copy() if len(keys) else _NONE
        self.recent, self._gone = set(), set()

    def _kept(self) -> NDArray[np.uint32]:
        return np.delete(self._packed, self._packed.searchsorted(np.fromiter(self._gone, np.uint32)))

    def _packed_among(self, keys: Collection[int]) -> set[int]:
        asked = np.fromiter(keys, np.uint32, len(keys))
        return set(asked[self.which(asked)].tolist())
