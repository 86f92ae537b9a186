"""Every parser of outside bytes, with what it may raise and inputs to start from. The fuzzer shares these."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from yarl import URL

from agent.cache import validators
from agent.cache.adapters.simple_index import Links
from agent.cache.resource import FetchError
from agent.config import load_config
from agent.errors import UserError
from agent.formats.contacts import read_contacts
from agent.formats.requests import read_requests
from agent.formats.trace import read_trace
from agent.lending.tunnel import packets_in
from agent.loads import Loads
from agent.mqtt.listener import parse_load
from agent.placement.device import Placement
from agent.placement.messages import MessageError
from agent.selection.device import DeviceSelector
from agent.selection.settings import SelectionSettings
from models.demand.model import PlainCounts
from radio_backends.contract import Health, Link, Rat, Sample
from radio_backends.wifi.elements import parse_elements

SAMPLES = Path(__file__).with_name("formats")


class Parser(NamedTuple):
    read: Callable[[bytes], object]
    refusal: tuple[type[Exception], ...]
    seeds: list[bytes]

    def __call__(self, data):
        with suppress(*self.refusal):
            self.read(data)


def load_message(data):
    """Whatever is believed must leave the learner sound."""
    if load := parse_load(data):
        loads, selector = Loads(), DeviceSelector(SelectionSettings(), np.random.default_rng(0))
        loads.add(load, 0)
        link = Link("a", "a", Rat.WIFI, Health.UP, station=load.station, phy_mbps=50, throughput_mbps=5)
        for now_s in (0, 1):
            assert (
                selector.decide(Sample((link,), "a", True), loads.current([load.station], 0), now_s).link
                == "a"
            )
        assert math.isfinite(selector.explain()[0].value)


def peer_message(data):
    """And whatever is taken in must leave placement working."""
    placement = Placement("device", 300, PlainCounts(), 0)
    placement.receive("neighbour", data, 0)
    for item in "abcde":
        placement.request(item, 100, 1)
        placement.offer(item, 100, 1)
        placement.outgoing(1)
    assert placement.used_bytes <= 300


def first_news():
    placement = Placement("neighbour", 300, PlainCounts(), 0)
    placement.meet("device", 0)
    for item in "ab":
        placement.request(item, 100_000, 0)
        placement.offer(item, 100, 0)
    return [payload for _, payload in placement.outgoing(10)]


def elements(data):
    found = parse_elements(data, privacy=True)
    assert len(found.ssid) <= 32
    assert found.phy_mbps(-60) > 0
    assert 0 <= (found.airtime or 0) <= 1


def index_page(content_type):
    def read(data):
        links = Links("/files", b"secret")
        page = links.rewrite(data, content_type, URL("http://index.test/simple/a/")).decode()
        for link in page.split('"/files/')[1:]:
            links.resolve(link.partition('"')[0].partition("#")[0])

    return read


def origin_headers(data):
    names = ("Cache-Control", "ETag", "Last-Modified", "Date", "Content-Range", "Content-Length", "Age")
    headers = dict(zip(names, data.decode(errors="surrogateescape").split("\n"), strict=False))
    validators.why_unversioned(headers, 0)
    validators.why_private(headers)
    assert min(validators.fresh_s(headers), validators.whole_size_bytes(headers) or 0) >= 0


def tunnelled_packets(data):
    assert data.startswith(b"".join(packets_in(data)))


def file_of(read):
    def through_a_file(data):
        with TemporaryDirectory() as folder:
            (path := Path(folder, "input")).write_bytes(data)
            read(path)

    return through_a_file


def sample(name):
    return (SAMPLES / name).read_bytes()


DIGEST, DATE = b"0" * 64, b"Mon, 04 Jan 2027 10:00:00 GMT"
SPREADSHEET = b'Title\n\nTime_s;Link;Throughput_Mbps\n2027-01-04 10:00:00;"a";1,5\n2027-01-04 10:00:01;a;2\n'
PARSERS = {
    "load": Parser(
        load_message,
        (),
        [b'{"station":"a","airtime":0.5,"devices":3,"carried_mbps":9,"backhaul_use":0.1,"offered_mbps":2}'],
    ),
    "peer": Parser(peer_message, (MessageError,), first_news()),
    "elements": Parser(
        elements,
        (),
        [bytes.fromhex("00036e6574 0b050300800000 30140100000fac040100000fac040100000fac020000")],
    ),
    "index-html": Parser(
        index_page("text/html"),
        (FetchError,),
        [
            b'<base href="/b/"><a href="a.whl#sha256=%s" data-core-metadata="sha256=%s">a</a>'
            % (DIGEST, DIGEST)
        ],
    ),
    "index-json": Parser(
        index_page("application/json"),
        (FetchError,),
        [
            b'{"files":[{"filename":"a.whl","url":"http://files.test/a.whl","hashes":{"sha256":"%s"}}]}'
            % DIGEST
        ],
    ),
    "headers": Parser(origin_headers, (), [b'max-age=60\n"e"\n%s\n%s\nbytes 0-9/10\n10\n5' % (DATE, DATE)]),
    "tunnel": Parser(tunnelled_packets, (), [bytes.fromhex("45000014") + bytes(16)]),
    "trace": Parser(file_of(read_trace), (UserError,), [sample("trace.csv"), SPREADSHEET]),
    "requests": Parser(file_of(read_requests), (UserError,), [sample("requests.csv")]),
    "contacts": Parser(file_of(read_contacts), (UserError,), [sample("contacts.csv")]),
    "config": Parser(file_of(load_config), (UserError,), [sample("config-1.toml")]),
}
