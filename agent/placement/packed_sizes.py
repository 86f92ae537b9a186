"""The sizes of many items that are named by a SHA-256, in a quarter of a dict's memory."""

import struct
from collections.abc import Iterator, MutableMapping

_RECORD = struct.Struct("<32sq")
_PAGE_BYTES = 64 * _RECORD.size
# Four bytes of a key, and the number of its page.
_ENTRY = struct.Struct("<4sI")
_BUCKETS = 4096


class PackedSizes(MutableMapping[str, int]):
    """In the order of arrival, like a dict. Unlike one, it may change while it is walked."""

    def __init__(self) -> None:
        self._pages: dict[int, bytearray] = {}
        self._directory: dict[int, bytearray] = {}
        self._last_page = self._count = 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        for number in list(self._pages):
            yield from self._items_on(number)

    def __reversed__(self) -> Iterator[str]:
        for number in reversed(list(self._pages)):
            yield from reversed(self._items_on(number))

    def __getitem__(self, item: str) -> int:
        if not (found := self._find(bytes.fromhex(item))):
            raise KeyError(item)
        size_bytes: int = _RECORD.unpack_from(self._pages[found[0]], found[1])[1]
        return size_bytes

    def __setitem__(self, item: str, size_bytes: int) -> None:
        key = bytes.fromhex(item)
        if found := self._find(key):
            _RECORD.pack_into(self._pages[found[0]], found[1], key, size_bytes)
            return
        if len(self._pages.get(self._last_page, b"")) == _PAGE_BYTES:
            self._last_page += 1
        self._pages.setdefault(self._last_page, bytearray()).extend(_RECORD.pack(key, size_bytes))
        self._directory.setdefault(hash(key) % _BUCKETS, bytearray()).extend(
            _ENTRY.pack(key, self._last_page)
        )
        self._count += 1

    def __delitem__(self, item: str) -> None:
        key = bytes.fromhex(item)
        if not (found := self._find(key)):
            raise KeyError(item)
        number, record_at, entry_at = found
        del self._pages[number][record_at : record_at + _RECORD.size]
        del self._directory[hash(key) % _BUCKETS][entry_at : entry_at + _ENTRY.size]
        if not self._pages[number]:
            del self._pages[number]
        self._count -= 1

    def _items_on(self, number: int) -> list[str]:
        return [key.hex() for key, _ in _RECORD.iter_unpack(self._pages.get(number, b""))]

    def _find(self, key: bytes) -> tuple[int, int, int] | None:
        """The page's number, the record's place on it, and the entry's place in its bucket."""
        bucket, entry_at = self._directory.get(hash(key) % _BUCKETS, b""), -1
        while (entry_at := _next_record(bucket, key[:4], entry_at, _ENTRY.size)) >= 0:
            number = _ENTRY.unpack_from(bucket, entry_at)[1]
            if (record_at := _next_record(self._pages[number], key, -1, _RECORD.size)) >= 0:
                return number, record_at, entry_at
        return None


def _next_record(records: bytes | bytearray, start: bytes, after: int, record_bytes: int) -> int:
    while (after := records.find(start, after + 1)) > 0 and after % record_bytes:
        pass
    return after
