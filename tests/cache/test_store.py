"""Limits, restarts, and harm done to the store behind its back."""

import errno
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from agent.cache.blocks import BlockFile
from agent.cache.history import read_history
from agent.cache.index import Index
from agent.cache.store import Store
from agent.errors import UserError
from tests.cache.support import noise, sha
from tests.support import eventually

BODY = noise(3_000_000)


def test_it_stays_under_its_limit_and_keeps_what_is_asked_for_again(device, origin):
    a, favourite = device(alone=True, max_bytes=1_000_000), origin.add("/favourite", noise(200_000))
    for n in range(1, 25):
        a.get(favourite.url)
        a.get(origin.add(f"/{n}", noise(200_000 + n * 5000, n), chunked=n % 2).url)
        assert a.disk_bytes() == a.ask("show")["stored_bytes"] <= 1_000_000
    assert origin.gets(favourite) == [None]
    assert a.cache.status()["model_runs"] > 0


@pytest.mark.parametrize("chunked", [True, False])
def test_an_item_over_the_limit_streams_through(device, origin, chunked):
    a, small = device(alone=True, max_bytes=1_000_000), origin.add("/small", b"kept")
    a.get(small.url)
    file = origin.add("/f", BODY * 3, chunked=chunked)
    assert a.get(file.url, file.digest).content == a.http(file.url).content == file.body
    assert a.disk_bytes() == 4


class Interrupt(Exception):
    pass


@pytest.mark.parametrize("max_bytes", [0, 10_000_000])
def test_an_interrupted_get_resumes_even_after_a_restart(device, origin, max_bytes):
    def interrupt(count, _):
        if count >= 1_999_999:
            raise Interrupt

    file = origin.add("/f", BODY, pause_at=2_000_000)
    with pytest.raises(Interrupt):
        device("a", alone=True, max_bytes=max_bytes).get(file.url, progress=interrupt)
    a = device("a", alone=True, max_bytes=max_bytes)
    file.go.set()
    assert a.get(file.url).content == BODY
    assert int(origin.gets(file)[-1].strip("bytes=-")) > 250_000
    assert [path.name for path in a.folder.glob("*out*")] == ["out"]


def test_a_damaged_partial_file_is_resumed_only_as_far_as_it_is_sound(device, origin, later):
    a, file = device("a", alone=True), origin.add("/f", BODY, pause_at=2_700_000)
    later(a.http, file.url)
    eventually(lambda: a.disk_bytes() > 1_500_000)  # the last few blocks may wait in memory
    a.stop()
    with next(a.folder.glob("cache/partial/" + "?" * 64)).open("r+b") as partial:
        partial.seek(1_100_000)
        partial.write(b"damage")
    file.go.set()
    assert device("a", alone=True).http(file.url).content == BODY
    assert origin.gets(file)[-1] == "bytes=1048576-"


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(2_000_000)
        file.write(b"damage")


@pytest.mark.parametrize(
    "harm",
    [overwrite, os.unlink, lambda path: os.truncate(path, 5), lambda path: shutil.rmtree(path.parents[1])],
)
def test_a_harmed_file_is_fetched_again_and_the_program_never_knows(device, origin, harm):
    a, file = device(alone=True), origin.add("/f", BODY)
    a.get(file.url)
    harm(a.stored(file.digest))
    assert a.http(file.url).content == BODY
    assert a.http(file.url).content == a.stored(file.digest).read_bytes() == BODY


def test_a_store_that_is_deleted_under_the_agent_comes_back(device, origin):
    a, file = device(alone=True), origin.add("/f", BODY)
    a.get(file.url)
    shutil.rmtree(a.folder / "cache")
    assert a.http(file.url).content == BODY
    eventually((a.folder / "cache/index.sqlite").exists)
    a.ask("show")
    assert [a.get(file.url).local_bytes for _ in range(2)] == [0, len(BODY)]


def test_a_damaged_index_is_set_aside(device, origin):
    a, file = device("a", alone=True), origin.add("/f", BODY)
    a.get(file.url)
    a.stop()
    (a.folder / "cache/index.sqlite").write_bytes(b"damage" * 1000)
    a = device("a", alone=True)
    assert a.disk_bytes() == 0
    assert [a.get(file.url).local_bytes for _ in range(2)] == [0, len(BODY)]
    assert (a.folder / "cache/index.sqlite.damaged-1").exists()


def test_a_newer_index_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "index")) as newer:
        newer.execute("PRAGMA user_version = 2")
    with pytest.raises(UserError, match="newer"):
        Index((tmp_path / "index").as_uri())


def test_a_disk_that_fills_in_mid_download_costs_only_the_copy(device, origin, monkeypatch):
    a, file, write = device(alone=True), origin.add("/f", BODY * 2), BlockFile.write

    def full_after_a_while(self, data, offset):
        if offset > 1_000_000:
            raise OSError(28, "No space left on device")
        write(self, data, offset)

    with monkeypatch.context() as patch:
        patch.setattr(BlockFile, "write", full_after_a_while)
        assert a.get(file.url).content == file.body
    assert (a.disk_bytes(), "No space left" in a.ask("show")["problem"]) == (0, True)
    a.get(file.url)
    assert (a.disk_bytes(), a.ask("show")["problem"]) == (len(file.body), None)


def test_old_items_and_stray_files_are_swept_and_a_lower_limit_holds(device, origin):
    a = device("a", alone=True)
    files = [origin.add(f"/{n}", noise(100_000, n)) for n in range(4)]
    for file in files:
        a.get(file.url)
    a.stop()
    with closing(sqlite3.connect(a.folder / "cache/index.sqlite")) as index, index:
        index.execute("UPDATE items SET used_s = ? WHERE label = '0'", [time.time() - 91 * 86400])
    a.stored(files[1].digest).with_name("stray").write_bytes(b"stray")
    a = device("a", alone=True)
    eventually(lambda: a.ask("show")["items"] == 3 and not list(a.folder.glob("cache/items/*/stray")))
    a = device("a", alone=True, max_bytes=150_000)
    assert [item["name"] for item in a.ask("list", count=9)["held"]] == ["3"]


def test_history_is_kept_for_training_until_cleared(device, origin):
    a, file = device(alone=True), origin.add("/f", b"content")
    assert read_history(a.folder) == read_history(a.folder / "none") == []
    for _ in range(2):
        a.get(file.url, file.digest)
    a.ask("list", count=1)
    assert [request[1:] for request in read_history(a.folder)] == [(file.digest, 7)] * 2
    assert a.ask("clear")["items"] == 1
    assert (read_history(a.folder), a.disk_bytes()) == ([], 0)


def test_format_1_still_opens(device, origin, tmp_path):
    sample, state = Path(__file__).parents[1] / "formats/cache-1", tmp_path / "a"
    whole, half = b"A sample item.\n", origin.add("/half", bytes(300_000))
    for name, content in {
        f"cache/items/{sha(whole)[:2]}/{sha(whole)}": whole,
        f"cache/partial/{half.digest}": bytes(262_144),
        f"cache/partial/{half.digest}.sums": (sample / "partial.sums").read_bytes(),
        "upstreams.json": (sample / "upstreams.json").read_bytes(),
    }.items():
        (state / name).parent.mkdir(parents=True, exist_ok=True)
        (state / name).write_bytes(content)
    with closing(sqlite3.connect(state / "cache/index.sqlite")) as index:
        index.executescript((sample / "index.sql").read_text())
    a = device("a", alone=True, max_age_days=1e6)
    assert a.get(f"{origin.url}/gone", sha(whole)).content == whole
    assert (a.get(half.url, half.digest).content, origin.gets(half)) == (half.body, ["bytes=262144-"])
    assert a.ask("show")["upstreams"]["pip"] == "https://index.invalid/simple"


def test_a_damaged_file_that_cannot_be_deleted_is_fetched_again(device, origin, monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    a, file = device(alone=True), origin.add("/f", BODY)
    a.get(file.url)
    overwrite(a.stored(file.digest))
    with monkeypatch.context() as frozen:
        frozen.setattr(Path, "unlink", read_only)
        assert a.http(file.url).content == BODY


async def test_a_transfer_that_outlasts_the_store_finds_it_empty_and_reports_no_problem(tmp_path):
    store = Store(tmp_path)
    async with store.opened():
        pass
    await store.remove([sha(b"")])
    assert (store.look(lambda index: index.find(sha(b""))), store.problem) == (None, None)
