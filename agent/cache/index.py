"""The SQLite index of the store. Every method blocks."""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from agent.cache.resource import Alias
from agent.errors import UserError
from agent.storage import set_aside

VERSION = 1
MAX_HISTORY = 50_000
_MAX_ALIASES_PER_ITEM = 16
_SCHEMA = f"""
BEGIN;
CREATE TABLE items (
    digest BLOB PRIMARY KEY, key BLOB NOT NULL UNIQUE, size_bytes INTEGER NOT NULL, used_s REAL NOT NULL,
    label TEXT NOT NULL, checksums BLOB NOT NULL
);
CREATE TABLE aliases (
    name BLOB PRIMARY KEY, key BLOB NOT NULL, digest BLOB REFERENCES items ON DELETE CASCADE
);
CREATE INDEX aliases_by_key ON aliases (key);
CREATE INDEX aliases_by_digest ON aliases (digest);
CREATE TABLE requests (time_s REAL NOT NULL, key BLOB NOT NULL, size_bytes INTEGER NOT NULL);
CREATE TABLE pages (
    name BLOB PRIMARY KEY, saved_s REAL NOT NULL, size_bytes INTEGER NOT NULL, page BLOB NOT NULL
);
CREATE INDEX pages_by_age ON pages (saved_s, size_bytes);
CREATE TABLE secret (value BLOB NOT NULL);
INSERT INTO secret VALUES (randomblob(32));
PRAGMA user_version = {VERSION};
COMMIT;
"""
_ITEM = "SELECT lower(hex(digest)), lower(hex(key)), size_bytes, used_s, label, checksums FROM items"
_blob = bytes.fromhex


class Item(NamedTuple):
    digest: str
    key: str  # under which it first came, and by which placement knows it
    size_bytes: int
    used_s: float
    label: str
    checksums: bytes


class Request(NamedTuple):
    time_s: float
    key: str
    size_bytes: int


def is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_index_aside(path: Path, cause: object) -> None:
    set_aside(path, cause)
    for companion in ("-wal", "-shm"):
        Path(f"{path}{companion}").unlink(missing_ok=True)


class Index:
    def __init__(self, address: str) -> None:
        self._db = sqlite3.connect(address, uri=True, check_same_thread=False)
        try:
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise UserError(f"the cache has format {version}, from a newer rat-agent; upgrade this one")
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
                "PRAGMA wal_autocheckpoint = 100; PRAGMA journal_size_limit = 0; PRAGMA cache_size = -500;"
                "PRAGMA read_uncommitted = ON;"
            )
            if version == 0:
                self._db.executescript(_SCHEMA)
            self.secret: bytes = self._db.execute("SELECT value FROM secret").fetchone()[0]
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def find(self, key: str) -> Item | None:
        query = f"{_ITEM} WHERE digest = :k UNION ALL {_ITEM} WHERE key = :k UNION ALL {_ITEM}"
        query += " WHERE digest = (SELECT digest FROM aliases WHERE key = :k) LIMIT 1"
        row = self._db.execute(query, {"k": _blob(key)}).fetchone()
        return Item(*row) if row else None

    def latest(self, name: str) -> str | None:
        row = self._db.execute("SELECT key FROM aliases WHERE name = ?", [_blob(name)]).fetchone()
        return row[0].hex() if row else None

    def alias_of(self, digest: str) -> Alias | None:
        row = self._db.execute("SELECT name, key FROM aliases WHERE digest = ?", [_blob(digest)]).fetchone()
        return Alias(row[0].hex(), row[1].hex()) if row else None

    def sizes(self) -> Iterator[tuple[str, int]]:
        """Of every item by its key, least recently used first."""
        return self._db.execute("SELECT lower(hex(key)), size_bytes FROM items ORDER BY used_s")

    def recent(self, count: int) -> list[Item]:
        return [Item(*row) for row in self._db.execute(f"{_ITEM} ORDER BY used_s DESC LIMIT ?", [count])]

    def starting_with(self, prefix: str) -> list[Item]:
        bounds = [_blob(prefix.ljust(64, digit)) for digit in "0f"]
        return [Item(*row) for row in self._db.execute(f"{_ITEM} WHERE digest BETWEEN ? AND ?", bounds)]

    def add(self, item: Item, alias: Alias | None) -> None:
        digest = _blob(item.digest)
        with self._db:
            self._db.execute(
                "INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?, ?, ?)", [digest, _blob(item.key), *item[2:]]
            )
            if alias:
                self._db.execute(
                    "INSERT OR REPLACE INTO aliases VALUES (?, ?, ?)", [*map(_blob, alias), digest]
                )
                self._db.execute(
                    "DELETE FROM aliases WHERE rowid IN"
                    " (SELECT rowid FROM aliases WHERE digest = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                    [digest, _MAX_ALIASES_PER_ITEM],
                )

    def remove(self, digests: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM items WHERE digest = ?", ([_blob(d)] for d in digests))

    def note(self, requests: list[Request]) -> None:
        rows = [(time_s, _blob(key), size_bytes) for time_s, key, size_bytes in requests]
        with self._db:
            self._db.executemany("INSERT INTO requests VALUES (?, ?, ?)", rows)
            self._db.executemany("UPDATE items SET used_s = ? WHERE key = ?", [row[:2] for row in rows])
            self._db.execute(
                "DELETE FROM requests WHERE rowid <= (SELECT max(rowid) FROM requests) - ?", [MAX_HISTORY]
            )

    def history(self, count: int = MAX_HISTORY) -> list[Request]:
        rows = self._db.execute("SELECT * FROM requests ORDER BY rowid DESC LIMIT ?", [count]).fetchall()
        return [Request(time_s, key.hex(), size_bytes) for time_s, key, size_bytes in reversed(rows)]

    def page(self, name: str) -> bytes | None:
        row = self._db.execute("SELECT page FROM pages WHERE name = ?", [_blob(name)]).fetchone()
        return row[0] if row else None

    def save_page(self, name: str, page: bytes, now_s: float, budget_bytes: int) -> None:
        with self._db:
            self._db.execute(
                "INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?)",
                [_blob(name), now_s, len(page) + 200, page],
            )
            if self._db.execute("SELECT total(size_bytes) FROM pages").fetchone()[0] > budget_bytes:
                self._db.execute(
                    "DELETE FROM pages WHERE rowid IN (SELECT id FROM (SELECT rowid AS id,"
                    " sum(size_bytes) OVER (ORDER BY saved_s DESC) AS newer FROM pages) WHERE newer > ?)",
                    [0.9 * budget_bytes],
                )

    def drop_page(self, name: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM pages WHERE name = ?", [_blob(name)])

    def forget_pages_and_history(self) -> None:
        self._db.executescript("DELETE FROM pages; DELETE FROM requests; VACUUM;")
