"""Devices in one group, some of which leave, lose things or lie."""

import asyncio
import http.client
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.cache import blocks, download, frames, poll, transfer
from agent.cache.messages import ASK, ITEM, OFFER, Answer, Offer
from agent.cache.poll import choose_leader
from agent.group.channel import MemberError
from radio_backends.contract import Sample
from tests.cache.support import noise, sha
from tests.radio_backends.still import link
from tests.support import eventually

BODY = noise(3_000_000)


@pytest.mark.parametrize("with_digest", [True, False])
@pytest.mark.parametrize("chunked", [True, False])
def test_all_at_the_same_moment_cause_one_fetch(device, origin, later, with_digest, chunked):
    devices, file = [device() for _ in range(4)], origin.add("/f", BODY, pause_at=1_000_000, chunked=chunked)
    streaming = set()
    results = [
        later(one.get, file.url, file.digest if with_digest else None, lambda *_, one=one: streaming.add(one))
        for one in devices
    ]
    eventually(lambda: len(streaming) == 4)
    file.go.set()
    assert all(result.result().content == BODY for result in results)
    assert sorted(result.result().origin_bytes for result in results) == [0, 0, 0, len(BODY)]
    # A plain URL may be opened once more, by the first to ask, just before another is chosen to fetch it.
    assert len(origin.gets(file)) <= (1 if with_digest else 2)


@given(st.dictionaries(st.text("abc", min_size=1), st.integers(0, 3), min_size=1))
def test_of_those_who_choose_together_exactly_one_leads_and_it_has_most(have):
    answers = {member: Answer(stage="choosing", have_bytes=count) for member, count in have.items()}
    choices = {me: choose_leader(me, have[me], {m: a for m, a in answers.items() if m != me}) for me in have}
    (leader,) = (member for member, choice in choices.items() if choice is None)
    assert set(choices.values()) <= {None, leader}
    assert have[leader] == max(have.values())


@pytest.mark.parametrize("with_digest", [True, False])
def test_when_the_fetcher_leaves_another_resumes(device, origin, later, with_digest):
    first, *rest = (device() for _ in range(3))
    file, seen = origin.add("/f", BODY, pause_at=1_500_000), {}
    digest = file.digest if with_digest else None
    later(first.get, file.url, digest)
    eventually(lambda: file.sent)
    results = [later(one.get, file.url, digest, lambda n, _, one=one: seen.update({one: n})) for one in rest]
    eventually(lambda: list(seen.values()) == [1_499_998] * 2)
    first.stop()
    eventually(lambda: len(origin.gets(file)) == 2)
    file.go.set()
    assert all(result.result().content == BODY for result in results)
    assert origin.gets(file) == [None, "bytes=1499999-"]


def test_a_neighbour_serves_while_the_uplink_is_down(device, origin):
    a, b, file = device(), device(), origin.add("/f", BODY)
    a.get(file.url)
    origin.down = True
    result = b.get(file.url, file.digest)
    assert (result.content, result.peer_bytes) == (BODY, len(BODY))
    assert [b.ask("show")[f"{source}_bytes"] for source in ("local", "peer", "origin")] == [0, len(BODY), 0]
    eventually(lambda: a.ask("show")["served_bytes"] == len(BODY))


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [lambda path: flip(path, 2_000_000), lambda path: path.unlink()])
@pytest.mark.parametrize("spare", [True, False])
def test_after_a_neighbour_that_fails_comes_the_next_and_then_the_origin(device, origin, harm, spare):
    holders, file = [device() for _ in range(3)], origin.add("/f", BODY)
    for holder in holders:
        holder.get(file.url)
    for holder in holders[spare:]:
        harm(holder.stored(file.digest))
    asker = device()
    assert asker.http(file.url).content == BODY
    assert (asker.ask("show")["origin_bytes"] == 0) == spare


@pytest.fixture
def liar(device, origin, monkeypatch):
    """A holder whose copy is wrong, and who does not notice. Gives the file."""
    monkeypatch.setattr(blocks, "checksum", lambda _: b"0000")
    monkeypatch.setattr("agent.cache.spool.checksum", lambda _: b"0000")
    holder, file = device(), origin.add("/f", BODY)
    holder.get(file.url, file.digest)
    flip(holder.stored(file.digest), 10)
    return origin.add(f"/by-hash/SHA256/{file.digest}", BODY)


def test_a_program_never_sees_a_lie_that_is_found_in_time(device, liar, monkeypatch):
    monkeypatch.setattr(download, "WITHHOLD_S", 60)
    assert device().http(liar.url).content == BODY


def test_a_program_that_was_lied_to_cannot_resume_on_top_of_it(device, liar, monkeypatch):
    monkeypatch.setattr(download, "WITHHOLD_S", 0)
    asker = device()
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        asker.http(liar.url)
    resumed = asker.http(liar.url, Range="bytes=2000000-")
    assert (resumed.status, resumed.content) == (200, BODY)


@pytest.mark.parametrize("max_bytes", [0, 10**8])
def test_a_range_from_a_neighbour_ends_only_once_the_whole_is_checked(device, liar, monkeypatch, max_bytes):
    monkeypatch.setattr(download, "WITHHOLD_S", 0)
    asker = device(max_bytes=max_bytes)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        asker.http(liar.url, Range="bytes=0-99")
    assert asker.http(liar.url, Range="bytes=0-99").content == BODY[:100]


@pytest.mark.parametrize("max_bytes", [0, 10**8])
def test_a_range_from_an_honest_neighbour_arrives(device, origin, monkeypatch, max_bytes):
    monkeypatch.setattr(download, "WITHHOLD_S", 0)
    file = origin.add(f"/by-hash/SHA256/{sha(BODY)}", BODY)
    device().http(file.url)
    assert device(max_bytes=max_bytes).http(file.url, Range="bytes=10-99").content == BODY[10:100]
    assert len(origin.gets(file)) == 1


def freeze(device):
    thaw, frozen = threading.Event(), threading.Event()

    async def block():
        frozen.set()
        thaw.wait(60)

    device.on_loop(block())
    frozen.wait()
    return thaw


def test_a_neighbour_that_hangs_is_waited_for_only_once(device, origin, monkeypatch):
    hung, asker, file = device(), device(), origin.add("/f", b"content")
    monkeypatch.setattr(poll, "PATIENCE_S", 0.05)
    thaw = freeze(hung)
    try:
        assert asker.get(file.url).origin_bytes == 7
        monkeypatch.setattr(poll, "PATIENCE_S", 600)
        assert asker.ask("show")["neighbours"] == 0
        assert asker.get(origin.add("/g", b"more").url).origin_bytes == 4
    finally:
        thaw.set()


def test_a_fetcher_that_falls_silent_is_replaced(device, origin, later, monkeypatch):
    monkeypatch.setattr(frames, "SILENCE_S", 1)
    first, second, file, seen = device(), device(), origin.add("/f", BODY, pause_at=1_500_000), []
    later(first.get, file.url, file.digest)
    eventually(lambda: file.sent)
    result = later(second.get, file.url, file.digest, lambda count, _: seen.append(count))
    eventually(lambda: 1_499_998 in seen)
    thaw = freeze(first)
    eventually(lambda: "bytes=1499999-" in origin.gets(file))
    file.go.set()
    assert result.result().content == BODY
    thaw.set()


def test_a_full_device_hands_items_to_one_with_room(device, origin):
    small, roomy = device(max_bytes=250_000), device()
    files = [origin.add(f"/{n}", noise(100_000, n)) for n in range(200)]
    # Placement must first have heard that the neighbour has room.
    for file in files:
        small.get(file.url, file.digest)
        assert small.disk_bytes() <= 250_000
        if roomy.ask("list", count=1)["held"]:
            break
        time.sleep(0.2)
    handed = next(file for file in files if roomy.stored(file.digest).exists())
    origin.down = True
    assert small.get(handed.url, handed.digest).content == handed.body


@pytest.mark.parametrize("path", [ASK, OFFER, ITEM, "/1/gossip", "/1/hello", "/other"])
def test_bad_messages_are_refused(device, path):
    a, b = device(), device()
    for message in (b"", b"[" * 100_000, b'{"key": "../../etc/passwd", "size_bytes": 1}', b"x" * 200_000):
        with pytest.raises(MemberError):
            b.on_loop(b.group.call(b.group.members.get(a.group.id), path, message, patience_s=30)).result()
    assert a.ask("show")["items"] == 0


def test_two_that_missed_each_other_soon_share_one_fetch(device, origin, later, monkeypatch):
    monkeypatch.setattr(transfer, "choose_leader", lambda *_: None)
    devices, file = [device(), device()], origin.add("/f", BODY * 4, pause_s=0.05)
    results = [later(one.get, file.url, file.digest) for one in devices]
    eventually(lambda: any(one.ask("show")["peer_bytes"] for one in devices))
    file.pause_s = 0
    assert all(result.result().content == file.body for result in results)
    assert file.sent < 1.9 * len(file.body)


def test_a_circle_of_followers_is_broken(device, origin, later, monkeypatch):
    devices, file = [device() for _ in range(3)], origin.add("/f", BODY)
    ids, all_choosing = [one.group.id for one in devices], threading.Barrier(3)
    next_in_circle = dict(zip(ids, ids[1:] + ids[:1], strict=True))

    def stale_choice(own_id, *facts):
        if own_id not in next_in_circle:
            return choose_leader(own_id, *facts)
        return next_in_circle.pop(own_id)

    monkeypatch.setattr(frames, "_WITHOUT_BYTES_S", 600)
    monkeypatch.setattr(transfer, "choose_leader", stale_choice)
    original = poll.Poll.wait

    async def wait_for_each_other(self):
        await original(self)
        if len(next_in_circle) == 3:
            await asyncio.to_thread(all_choosing.wait)

    monkeypatch.setattr(poll.Poll, "wait", wait_for_each_other)
    results = [later(one.get, file.url, file.digest) for one in devices]
    assert all(result.result(timeout=60).content == BODY for result in results)


def test_a_metered_uplink_does_not_go_on_fetching_for_a_neighbour_alone(device, origin, later):
    paying, other = device(), device()
    file, following = origin.add("/f", BODY, pause_at=500_000), threading.Event()

    async def pay():
        paying.group.observe(Sample((link("wwan0", metered=True),), "wwan0"), 0)

    paying.on_loop(pay()).result()
    with paying.connect() as connection:
        connection.request("GET", file.url)
        with connection.getresponse():
            result = later(other.get, file.url, None, lambda *_: following.set())
            assert following.wait(60)
    eventually(lambda: not paying.cache._ledger.deliveries)
    file.go.set()
    assert result.result().content == BODY
    assert result.result().origin_bytes > len(BODY) / 2


@pytest.mark.parametrize("size", [1000, len(BODY)])
def test_a_lie_of_any_size_ends_in_the_right_bytes(device, origin, monkeypatch, size):
    for module in ("blocks", "spool"):
        monkeypatch.setattr(f"agent.cache.{module}.checksum", lambda _: b"0000")
    holder, file = device(), origin.add("/f", BODY[:size])
    holder.get(file.url, file.digest)
    flip(holder.stored(file.digest), 10)
    assert device().get(file.url, file.digest).content == file.body


@pytest.mark.parametrize("stop_at", [0, 1_000_000])
def test_a_request_that_joins_a_hand_off_outlives_the_sender(device, origin, later, monkeypatch, stop_at):
    monkeypatch.setattr(download, "WITHHOLD_S", 0)
    sender, taker = device(), device()
    slow = origin.add("/slow", BODY, pause_at=stop_at)
    file = origin.add(f"/by-hash/SHA256/{slow.digest}", BODY)
    later(sender.get, slow.url, slow.digest)
    eventually(lambda: origin.gets(slow))
    offer = Offer(key=file.digest, digest=file.digest, size_bytes=len(BODY)).encode()
    sender.on_loop(sender.group.call(sender.group.members.get(taker.group.id), OFFER, offer, 60)).result()
    result = later(taker.http, file.url)
    eventually(lambda: taker.cache._ledger.deliveries and taker.ask("show")["peer_bytes"] >= stop_at / 2)
    sender.stop()
    assert result.result().content == BODY


def test_unchecked_bytes_from_a_neighbour_are_not_resumed_upon(device, origin, later, monkeypatch):
    monkeypatch.setattr(download, "WITHHOLD_S", 0)
    liar, asker = device(), device(max_bytes=0)
    file = origin.add(f"/by-hash/SHA256/{sha(BODY)}", BODY)
    wrong = origin.add("/wrong", noise(len(BODY), 1), pause_at=500_000)
    later(liar.get, wrong.url, file.digest)
    eventually(lambda: wrong.sent)
    with asker.connect() as connection:
        connection.request("GET", file.url)
        with connection.getresponse() as response:
            assert response.read(1000) == wrong.body[:1000]
    eventually(lambda: not asker.cache._ledger.deliveries)
    liar.stop()
    resumed = asker.http(file.url, Range="bytes=1000-")
    assert (resumed.status, resumed.content) == (200, BODY)
