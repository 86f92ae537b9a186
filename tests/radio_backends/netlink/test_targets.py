import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from radio_backends.netlink import targets as targets_module
from radio_backends.netlink.settings import DEFAULT_TARGETS, ProbeSettings
from radio_backends.netlink.targets import Page, Target, Targets

URL = "http://192.0.2.1/generate_204"


@pytest.mark.parametrize(
    "url",
    [
        "192.0.2.1",
        "https://a.test/",
        "tcp://a.test",
        "http:///x",
        "http://a.test/\r\nX: y",
        "http://u:p@a.test/",
        "http://a.test:99999/",
    ],
)
def test_a_target_that_cannot_be_probed_is_refused(url):
    with pytest.raises(ValidationError, match="no probe target"):
        ProbeSettings(targets=(url,))


def test_a_probe_says_nothing_about_the_device():
    expected = b"GET /generate_204 HTTP/1.1\r\nHost: 192.0.2.1\r\nConnection: close\r\n\r\n"
    assert Target.parse(URL).request == expected


@pytest.mark.parametrize("family", [4, 6])
def test_the_defaults_work_without_a_resolver(family):
    assert len(Targets(DEFAULT_TARGETS).endpoints(family)) >= 2


@pytest.mark.parametrize(
    ("answer", "is_portal"),
    [
        (b"HTTP/1.1 204 No Content\r\n\r\n", False),
        (b"HTTP/1.0 404 Not Found\r\nContent-Type: text/html\r\n\r\n", False),
        (b"HTTP/1.0 200 OK\r\n\r\nok", False),
        (b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<html>", True),
        (b"HTTP/1.1 302 Found\r\nlocation: http://10.0.0.1/\r\n\r\n", True),
        (b"HTTP/1.1 511 Network Authentication Required\r\n\r\n", True),
    ],
)
def test_portals_are_told_from_a_targets_own_answers(answer, is_portal):
    assert Targets((URL,)).is_intercepted(Target.parse(URL), Page.parse(answer)) is is_portal


def test_any_page_in_place_of_a_known_empty_answer_is_a_portal():
    targets, target = Targets((URL,)), Target.parse(URL)
    targets.is_intercepted(target, Page.parse(b"HTTP/1.1 204 No Content\r\n\r\n"))
    assert targets.is_intercepted(target, Page.parse(b"HTTP/1.0 200 OK\r\n\r\nlog in"))


@given(st.binary())
def test_a_portals_address_is_short_and_printable(junk):
    location = Page.parse(b"HTTP/1.1 302 Found\r\nLocation: x" + junk * 50).location
    assert location.isprintable() and len(location) <= 200


async def test_a_resolver_that_gives_a_portals_address_is_not_believed_for_long(monkeypatch):
    answers, held = asyncio.Queue(), []
    targets = Targets(("http://a.test/generate_204",))

    async def look_up(*_, **__):
        return [(0, 0, 0, "", (await answers.get(), 0))]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", look_up)
    monkeypatch.setattr(targets_module, "DOUBTED_S", 0)
    for address in ("192.168.1.1", "11.22.33.44"):
        answers.put_nowait(address)
    resolving = asyncio.create_task(targets.keep_resolved())
    async with asyncio.timeout(20):
        while held != ["11.22.33.44"]:
            await asyncio.sleep(0.01)
            held = [str(endpoint.address) for endpoint in targets.endpoints(4)]
    resolving.cancel()
    answers.put_nowait("192.168.1.1")
    await targets.resolve()
    assert [str(endpoint.address) for endpoint in targets.endpoints(4)] == held
