"""What a neighbour says that it holds, at four bytes an item when that is much."""

from collections.abc import Collection

import numpy as np

MAX_KEYS = 131_072
_MAX_LOOSE = 1024
_NONE = np.empty(0, np.uint32)


class Holdings:
    def __init__(self) -> None:
        # Recent changes stay in sets, which are quick, until they are packed into the sorted array.
        self.loose: set[int] = set()
        self._packed = _NONE
        self._gone: set[int] = set()

    def __contains__(self, key: int) -> bool:
        return key in self.loose or (self._packed is not _NONE and bool(self.among({key})))

    def among(self, keys: set[int]) -> set[int]:
        found = keys & self.loose
        if self._packed is not _NONE:
            asked = np.fromiter(keys, np.uint32, len(keys))
            nearest = self._packed.take(self._packed.searchsorted(asked), mode="clip")
            found |= set(asked[nearest == asked].tolist()) - self._gone
        return found

    def change(self, added: Collection[int], removed: Collection[int]) -> None:
        self.loose.difference_update(removed)
        self.loose.update(added)
        if self._packed is not _NONE:
            self._gone.update(removed)
        if len(self.loose) + len(self._gone) > _MAX_LOOSE:
            kept = self._packed[~np.isin(self._packed, np.fromiter(self._gone, np.uint32))]
            keys = np.sort(np.concatenate([kept, np.fromiter(self.loose, np.uint32)]))
            keys = np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
            self._packed = keys[:MAX_KEYS].copy() if len(keys) else _NONE
            self.loose, self._gone = set(), set()
