import asyncio
import ssl
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from agent.cache.settings import CacheSettings
from agent.errors import UserError
from agent.group import service
from agent.group.channel import MAX_MESSAGE_BYTES, MemberError
from agent.group.file import GroupFile, create_group_file
from agent.group.mdns import likeliest
from agent.group.members import FORGET_AFTER_S, MAX_LEADS, MAX_MEMBERS, Address, Members
from agent.group.service import Group
from radio_backends.contract import Sample
from tests.radio_backends.still import link
from tests.support import AGENT, run


@pytest.fixture
def group_file(tmp_path):
    create_group_file(tmp_path / "group.pem")
    return tmp_path / "group.pem"


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def member(file, name, *listed):
    addresses = [f"127.0.0.1:{other.channel.port}" for other in listed]
    settings = CacheSettings(group_port=0, mdns=False, interfaces=[], members=addresses)
    group = Group(GroupFile(file), settings, name, {})
    group.answer_calls("/echo", lambda caller, message: caller.name.encode() + message)
    group.observe(Sample((), None), 0)
    task = asyncio.create_task(group.run())
    await until(lambda: group.channel.hosts)
    try:
        yield group
    finally:
        task.cancel()
        await asyncio.wait([task])


def test_a_new_group_file_is_private_and_never_overwritten(tmp_path):
    file = tmp_path / ".config/rat-agent/g.pem"
    assert run(AGENT, "group", "new", file).returncode == 0
    content = file.read_bytes()
    again = run(AGENT, "group", "new", file)
    assert (again.returncode, file.read_bytes(), file.stat().st_mode & 0o777) == (1, content, 0o600)
    assert "never overwritten" in again.stderr


def test_a_group_file_that_passed_through_windows_is_the_same_group(group_file, tmp_path):
    copy = tmp_path / "copy.pem"
    copy.write_bytes(b"\xef\xbb\xbf" + group_file.read_bytes().replace(b"\n", b"\r\n"))
    assert GroupFile(copy).tag("a") == GroupFile(group_file).tag("a") != GroupFile(copy).tag("b")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("format 1", "format 2"), "newer"),
        (lambda text: text[:-200], "damaged"),
        (lambda text: text.replace("KEY-----\nMI", "KEY-----\nXX"), "damaged"),
        (lambda text: "", "not a group file"),
    ],
)
def test_a_bad_group_file_names_its_fault(group_file, change, cause):
    group_file.write_text(change(group_file.read_text()))
    with pytest.raises(UserError, match=cause):
        GroupFile(group_file)


async def test_one_listed_member_leads_to_the_rest(group_file):
    async with AsyncExitStack() as stack:
        a = await stack.enter_async_context(member(group_file, "a"))
        b = await stack.enter_async_context(member(group_file, "b", a))
        await until(lambda: a.members.get(b.id))
        c = await stack.enter_async_context(member(group_file, "c", a))
        await until(lambda: {m.name for m in c.members} == {"a", "b"})
        assert await c.call(c.members.get(b.id), "/echo", b"!", patience_s=30) == b"c!"


async def test_a_member_that_left_is_no_longer_present(group_file):
    async with member(group_file, "a") as a:
        async with member(group_file, "b", a) as b:
            await until(lambda: a.members.get(b.id))
        with pytest.raises(MemberError):
            await a.call(a.members.get(b.id), "/echo", b"")
        assert a.members.present() == []


@pytest.mark.parametrize("presents_other_group", [False, True])
async def test_an_outsider_gets_no_answer(group_file, tmp_path, presents_other_group):
    outsider = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    outsider.check_hostname, outsider.verify_mode = False, ssl.CERT_NONE
    if presents_other_group:
        create_group_file(tmp_path / "other.pem")
        outsider.load_cert_chain(tmp_path / "other.pem")
    async with member(group_file, "a") as a, aiohttp.ClientSession() as session:
        url, headers = f"https://127.0.0.1:{a.channel.port}/echo", {"Member": "0123456789ab:1"}
        with pytest.raises(aiohttp.ClientError):
            await session.put(url, headers=headers, ssl=outsider)
        assert list(a.members) == []
        assert (await session.put(url, headers=headers, ssl=GroupFile(group_file).client_tls)).ok


def test_the_tables_are_capped_and_forget_the_silent():
    members = Members()
    for n in range(1000):
        members.heard(f"{n:012x}", Address("10.0.0.1", n), 0)
        members.add_lead(Address("10.0.0.2", n), lasting=True)
    assert (len(members.present()), len(members.due_leads(0))) == (MAX_MEMBERS, MAX_LEADS)
    for known in members:
        known.silent = True
    assert members.next_to_greet(FORGET_AFTER_S + 1) is None
    assert list(members) == []


def test_a_restarted_member_replaces_its_former_self():
    members = Members()
    for member_id in ("old", "new"):
        members.heard(member_id, Address("10.0.0.1", 7071), 0)
    assert [known.id for known in members] == ["new"]


def test_format_1_still_opens():
    sample = GroupFile(Path(__file__).parents[1] / "formats" / "group-1.pem")
    assert sample.tag("a") == "e368dbd7cba5228d"


@pytest.mark.parametrize("on_hotspot", [True, False])
def test_a_radio_is_metered_by_the_network_that_it_has_joined(group_file, monkeypatch, on_hotspot):
    monkeypatch.setattr(service, "shareable_addresses", lambda _, metered: metered)
    joined = link("wlan0/1", interface="wlan0", metered=on_hotspot, details={"gateway": "10.0.0.1"})
    in_reach = link("wlan0/2", interface="wlan0", metered=not on_hotspot)
    for links in ((joined, in_reach), (in_reach, joined)):
        group = Group(GroupFile(group_file), CacheSettings(), "a", {})
        group.observe(Sample(links, None), 0)
        assert group._shareable() == {"wlan0": on_hotspot}


async def test_a_transfer_from_a_member_is_cut_when_its_address_may_no_longer_be_used(group_file):
    async def endless(_, request):
        await web.StreamResponse().prepare(request)
        await asyncio.Future()

    async with member(group_file, "a") as a, member(group_file, "b", a) as b:
        a.channel.route("/endless", endless)
        await until(lambda: b.members.get(a.id))
        async with b.channel.request(b.members.get(a.id).address, "GET", "/endless") as response:
            transport = response.connection.transport
            await b.channel.use(set())
            assert transport.is_closing()


def test_a_member_with_many_container_bridges_is_tried_on_the_common_lan_first():
    bridges = [f"172.{n}.0.1" for n in range(17, 25)]
    assert likeliest([*bridges, "192.168.1.7"], ["172.17.0.1", "192.168.1.200"])[0] == "192.168.1.7"


async def test_neither_chunks_nor_compression_get_a_long_message_past_the_limit(group_file):
    async def chunks():
        yield long

    long = bytes(MAX_MESSAGE_BYTES + 1)
    async with member(group_file, "a") as a, member(group_file, "b", a) as b:
        await until(lambda: b.members.get(a.id))
        for options in ({"data": chunks()}, {"data": long, "compress": True}):
            async with b.channel.request(b.members.get(a.id).address, "PUT", "/echo", **options) as response:
                assert response.status == 413
