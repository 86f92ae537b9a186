"""One device and an origin that changes, stalls, compresses and keeps secrets."""

import gzip
import http.client
import socket
import struct
import threading
import time
from contextlib import closing
from email.utils import formatdate

import pytest

from agent.cache import transfer
from agent.errors import UserError
from tests.cache.support import File, Origin, noise, sha
from tests.support import eventually

BODY = noise(1_500_000)
LONG_AGO = formatdate(1e9, usegmt=True)


@pytest.mark.parametrize("size", [0, 1, 262_144, 524_288, 700_001])
@pytest.mark.parametrize(("with_digest", "chunked"), [(True, False), (False, False), (False, True)])
def test_the_second_request_is_served_locally(device, origin, size, with_digest, chunked):
    a, file = device(alone=True), origin.add("/f", BODY[:size], chunked=chunked)
    first, second = (a.get(file.url, file.digest if with_digest else None) for _ in range(2))
    assert first.content == second.content == file.body == a.stored(file.digest).read_bytes()
    assert (first.origin_bytes, second.local_bytes, origin.gets(file)) == (size, size, [None])


@pytest.mark.parametrize("heads", [True, False])
def test_a_url_that_now_serves_other_bytes_gives_the_new_ones(device, origin, heads):
    a, b = device(), device()
    a.get(origin.add("/f", noise(1000, 1), heads=heads).url)
    new = origin.add("/f", noise(1000, 2), heads=heads)
    assert b.get(new.url).content == new.body
    assert a.get(new.url).content == new.body


def test_a_date_is_trusted_only_once_its_second_is_over(device, origin):
    a = device(alone=True)
    this_second = {"ETag": None, "Last-Modified": formatdate(time.time() + 3600, usegmt=True)}
    for body in (b"one", b"two"):
        assert a.get(origin.add("/f", body, headers=this_second).url).content == body
    settled = origin.add("/f", b"old", headers={"ETag": None, "Last-Modified": LONG_AGO})
    assert [a.get(settled.url).local_bytes for _ in range(2)] == [0, 3]


def test_a_plain_url_is_not_served_without_the_origins_word(device, origin):
    a, file = device(alone=True), origin.add("/f", b"content")
    a.get(file.url)
    origin.down = True
    with pytest.raises(UserError, match="no usable answer"):
        a.get(file.url)
    assert a.get(file.url, file.digest).local_bytes == 7


def test_a_large_file_streams_as_it_arrives(device, origin):
    a, file = device(alone=True), origin.add("/f", BODY, pause_at=100_000)
    with a.connect() as connection:
        connection.request("GET", file.url)
        response = connection.getresponse()
        start = response.read(90_000)
        file.go.set()
        assert start + response.read() == BODY


@pytest.mark.parametrize(("ranges", "chunked"), [(True, False), (True, True), (False, False)])
def test_an_origin_that_breaks_off_is_resumed(device, origin, ranges, chunked):
    file = origin.add("/f", BODY, break_at=700_000, ranges=ranges, chunked=chunked)
    assert device(alone=True).get(file.url).content == BODY
    assert len(origin.gets(file)) == 2
    assert origin.gets(file)[1].startswith("bytes=")


def test_an_origin_that_stalls_is_resumed(device, origin, later, monkeypatch):
    monkeypatch.setattr(transfer, "STALL_S", 0.3)
    file = origin.add("/f", BODY, pause_at=700_000)
    result = later(device(alone=True).get, file.url, file.digest)
    eventually(lambda: "bytes=700000-" in origin.gets(file))
    file.go.set()
    assert result.result().content == BODY


def test_two_versions_are_never_spliced(device, origin, later):
    old = origin.add("/f", BODY, pause_at=700_000, break_at=700_000)
    result = later(device(alone=True).get, old.url)
    eventually(lambda: old.sent >= 700_000)
    new = origin.add("/f", noise(len(BODY), 1))
    old.go.set()
    assert result.result().content == new.body


@pytest.mark.parametrize("chunked", [True, False])
def test_half_a_file_that_cannot_be_resumed_is_an_error(device, origin, chunked):
    a = device(alone=True)
    file = origin.add("/f", BODY, break_at=700_000, headers={"ETag": None}, chunked=chunked)
    with pytest.raises(UserError, match="broke off"):
        a.get(file.url)
    assert not (a.folder / "out").exists()
    file.break_at = 700_000
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        a.http(file.url)


@pytest.mark.parametrize("size", [100, 1_500_000])
def test_bytes_that_miss_their_digest_are_neither_delivered_nor_kept(device, origin, size):
    a, wrong = device(alone=True), sha(b"other")
    file = origin.add(f"/by-hash/SHA256/{wrong}", BODY[:size])
    with pytest.raises(UserError, match=file.digest):
        a.get(file.url, wrong)
    assert (list(a.folder.glob("*out*")), a.disk_bytes()) == ([], 0)
    for headers in ({}, {"Range": f"bytes={size - 1}-"}):
        try:
            assert a.http(file.url, **headers).status == 502
        except (http.client.IncompleteRead, ConnectionError):
            assert size > 100


ARCHIVE = gzip.compress(BODY)


@pytest.mark.parametrize(
    ("name", "sent", "meant"),
    [
        ("f.txt", gzip.compress(b"a" * 3_000_000), b"a" * 3_000_000),
        ("f.txt", gzip.compress(b"ab") + gzip.compress(b"cd"), b"abcd"),
        ("f.tar.gz", ARCHIVE, ARCHIVE),
        ("f.tar.gz", gzip.compress(ARCHIVE), ARCHIVE),
    ],
    ids=["text", "two members", "mislabelled archive", "compressed archive"],
)
def test_compression_in_transit_is_undone(device, origin, name, sent, meant):
    a, file = device(alone=True), origin.add(f"/{name}", sent, headers={"Content-Encoding": "gzip"})
    assert a.get(file.url, sha(meant)).content == meant
    again = a.http(file.url)
    assert (again.content, again.headers["Content-Length"]) == (meant, str(len(meant)))


@pytest.mark.parametrize(
    ("decorate", "headers", "reason"),
    [
        (lambda url: url.replace("//", "//user:hunter2@"), {}, "credentials"),
        (lambda url: url + "?X-Amz-Signature=hunter2", {}, "credentials"),
        (lambda url: url + "?md5=hunter2&expires=1", {}, "credentials"),
        (lambda url: url + "?t=hunter2hunter2hunter2", {}, "credentials"),
        (str, {"Cache-Control": "private, max-age=5"}, "forbids"),
        (str, {"Cache-Control": "No-Store"}, "forbids"),
        (str, {"ETag": 'W/"weak"'}, "no strong ETag"),
        (str, {"Content-Length": None}, "does not mark its end"),
    ],
)
def test_what_cannot_be_shared_works_and_is_reported(device, origin, decorate, headers, reason):
    a, file = device(alone=True), origin.add("/f", BODY, headers=headers)
    result, shown = a.get(decorate(file.url)), a.ask("show")
    assert (result.content, a.disk_bytes(), shown["items"]) == (BODY, 0, 0)
    assert reason in result.unshared
    assert (shown["unshared"], shown["unshared_bytes"]) == (
        [{"name": "f", "reason": result.unshared}],
        len(BODY),
    )
    assert "hunter2" not in str(shown)


def test_a_password_reaches_its_origin_and_no_other_device(device, origin):
    a, b = device(), device()
    origin.files["/f"] = lambda asked: (
        File(b"mine") if asked.headers["Authorization"] else File(b"", status=401)
    )
    url = f"{origin.url}/f"
    assert a.get(url.replace("//", "//u:p@"), sha(b"mine")).content == b"mine"
    assert a.http(url, Authorization="Basic dTpw").content == b"mine"
    with pytest.raises(UserError, match="401"):
        b.get(url, sha(b"mine"))


@pytest.mark.parametrize("held", [True, False])
@pytest.mark.parametrize(
    ("asked", "part"),
    [
        ("0-9", slice(0, 10)),
        ("300000-", slice(300_000, None)),
        ("1400000-9999999", slice(1_400_000, None)),
        ("-5", slice(-5, None)),
    ],
)
def test_ranges(device, origin, held, asked, part):
    a, file = device(alone=True), origin.add("/f", BODY)
    if held:
        a.get(file.url)
    response, (start, stop, _) = a.http(file.url, Range=f"bytes={asked}"), part.indices(len(BODY))
    assert (response.status, response.content) == (206, BODY[part])
    assert response.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{len(BODY)}"
    assert a.http(file.url, Range="bytes=1500000-").status == 416
    assert a.http(file.url, Range=f"bytes={asked}", If_Range='"another"').content == BODY


@pytest.mark.parametrize(
    "lines", [{"Cache-Control": "max-age=60", "cache-control": "private"}, {"Vary": "Accept", "vary": "*"}]
)
def test_a_ban_on_sharing_counts_on_any_line_of_its_header(device, origin, lines):
    a, file = device(alone=True), origin.add("/f", b"content", headers=lines)
    assert "forbids" in (a.get(file.url).unshared or "")
    assert a.disk_bytes() == 0


def test_a_reset_is_not_the_end_of_a_body_that_has_no_length(device, later):
    a, arriving = device(alone=True), threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = later(
            a.get, f"http://127.0.0.1:{server.getsockname()[1]}/f", None, lambda *_: arriving.set()
        )
        with server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\nthe first half")
            assert arriving.wait(60)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    with pytest.raises(UserError, match="broke off"):
        result.result()
    assert not (a.folder / "out").exists()


def test_a_request_does_not_fail_with_another_address_of_the_same_item(device, origin, later):
    a, good, refuse = device(alone=True), origin.add("/good", BODY), threading.Event()
    origin.files["/gone"] = lambda _: refuse.wait(60) and File(b"", status=404)
    first = later(a.get, f"{origin.url}/gone", good.digest, name="first")
    eventually(lambda: origin.requests)
    second = later(a.get, good.url, good.digest)
    eventually(lambda: a.cache._ledger.deliveries == 2)
    refuse.set()
    assert second.result().content == BODY
    with pytest.raises(UserError, match="404"):
        first.result()


def test_an_archive_keeps_its_compression_behind_a_redirect_that_drops_its_name(device, origin):
    origin.add("/objects/1", ARCHIVE, headers={"Content-Encoding": "gzip"})
    moved = origin.add("/f.tar.gz", b"", status=302, headers={"Location": "/objects/1"})
    assert device(alone=True).get(moved.url).content == ARCHIVE


@pytest.mark.parametrize("etag", [None, '"1-3"'])
def test_a_date_that_a_reproducible_build_made_up_tells_no_versions_apart(device, origin, etag):
    a, headers = device(alone=True), {"ETag": etag, "Last-Modified": formatdate(1, usegmt=True)}
    for body in (b"one", b"two"):
        assert a.get(origin.add("/f", body, headers=headers).url).content == body
    tagged = origin.add("/g", b"three", headers=headers | {"ETag": '"a1b2"'})
    assert [a.get(tagged.url).local_bytes for _ in range(2)] == [0, 5]


def test_each_step_of_a_redirect_takes_the_proxy_that_is_set_for_it(device, origin, monkeypatch):
    with closing(Origin()) as proxy, closing(Origin()) as elsewhere:
        monkeypatch.setenv("http_proxy", proxy.url.removeprefix("http://"))
        monkeypatch.setenv("no_proxy", origin.url.removeprefix("http://"))
        proxy.files[f"{elsewhere.url}/f"] = File(b"content")
        moved = origin.add("/f", b"", status=302, headers={"Location": f"{elsewhere.url}/f"})
        assert device(alone=True).get(moved.url).content == b"content"
        assert (len(proxy.requests), elsewhere.requests) == (1, [])
