"""What the local port refuses, and how index pages are rewritten."""

import gzip
import json
import re
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from agent.cache import fetcher, pages
from agent.cache.adapters.simple_index import Links
from agent.cache.resource import FetchError
from tests.cache.support import File, Origin, sha
from tests.support import eventually

DIGEST = sha(b"")
LINKS = Links("/files", b"secret")
PAGE = URL("https://index.invalid/simple/thing/")


@pytest.fixture
def a(device, origin):
    return device(
        alone=True,
        upstreams={"apt": [origin.url], "pip": f"{origin.url}/simple", "huggingface": f"{origin.url}/hub"},
    )


def test_it_reaches_only_its_upstreams(a, origin):
    with closing(Origin()) as other:
        file = other.add("/f", b"content")
        forged = Links("/pip/files", b"guess").rewrite(f'<a href="{file.url}">'.encode(), "text/html", PAGE)
        for path in (file.url, forged.decode().split('"')[1], "/huggingface/../f", "/huggingface/%2e%2e/f"):
            assert a.http(path).status == 403
        assert a.http(other.url.removeprefix("http://"), "CONNECT").status == 403
        for path in (
            "/",
            "/uv/simple/x/",
            "/v2/x/manifests/y",
            "/pip/simple/a/b",
            "/huggingface@127.0.0.1/f",
        ):
            assert a.http(path).status == 404
        assert a.http(f"{origin.url}/f", "POST").status == 405
        assert other.requests == origin.requests == []


def test_an_encoded_slash_does_not_turn_the_hubs_name_into_a_user_name(device, origin):
    a = device(alone=True, upstreams={"huggingface": origin.url})
    with closing(Origin()) as other:
        file = other.add("/f", b"content")
        assert a.http(f"/huggingface%2F@{file.url.removeprefix('http://')}").status == 404
        assert other.requests == []


@pytest.mark.parametrize(
    "header",
    [
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"User_Agent": "Mozilla/5.0"},
        {"Host": "rebound.invalid"},
    ],
)
def test_a_web_page_cannot_use_it(a, origin, header):
    origin.add("/simple/thing/", b"")
    assert (a.http("/pip/simple/thing/", **header).status, origin.requests) == (403, [])
    assert a.http("/pip/simple/thing/").status == 200


def test_a_page_is_reused_only_as_long_as_its_origin_allows(a, origin, monkeypatch):
    def seen(**headers):
        return a.http("/pip/simple/thing/", **headers).content

    def publish(body, lifetime):
        origin.add("/simple/thing/", body, headers={"Cache-Control": f"max-age={lifetime}"})

    for body in (b"one", b"two"):
        publish(body, 0)
        assert seen() == seen() == body
    publish(b"three", 600)
    assert seen() == b"three"
    publish(b"four", 600)
    assert seen() == b"three"
    assert seen(Cache_Control="max-age=0") == b"four"  # as pip asks when told to refresh
    publish(b"five", 600)
    monkeypatch.setattr(pages, "LONGEST_FRESH_S", 0)
    assert seen(Cache_Control="no-cache") == b"five"
    publish(b"six", 600)
    assert seen() == b"six"


@pytest.mark.parametrize("now", [{"status": 404}, {"status": 401}, {"headers": {"Cache-Control": "private"}}])
def test_a_page_that_was_withdrawn_does_not_return_when_the_origin_is_away(a, origin, now):
    origin.add("/simple/thing/", b"page")
    assert a.http("/pip/simple/thing/").status == 200
    origin.add("/simple/thing/", b"", **now)
    a.http("/pip/simple/thing/")
    origin.down = True
    assert a.http("/pip/simple/thing/").status == 502


def test_a_page_outlives_a_restart_but_not_one_that_needed_a_password(device, origin):
    upstreams = {"pip": f"{origin.url}/simple"}
    a = device("a", alone=True, upstreams=upstreams)
    for name, headers in (("open", {}), ("closed", {"Authorization": "Basic dTpw"})):
        origin.add(f"/simple/{name}/", b"page")
        assert a.http(f"/pip/simple/{name}/", **headers).content == b"page"
    origin.down = True
    a = device("a", alone=True, upstreams=upstreams)
    assert [a.http(f"/pip/simple/{name}/").status for name in ("open", "closed")] == [200, 502]


def test_other_calls_to_the_hub_pass_through(a, origin):
    origin.files["/hub/api/echo"] = lambda asked: File(asked.body)
    with a.connect() as connection:
        connection.request("POST", "/huggingface/api/echo?x=1", b"question")
        assert connection.getresponse().read() == b"question"
    assert a.ask("show")["unshared"][0]["name"] == "echo"


@pytest.mark.parametrize("site", ["", "ORIGIN"])
def test_a_call_to_a_renamed_repository_is_redirected_within_the_port(a, origin, site):
    moved = {"Location": site.replace("ORIGIN", origin.url) + "/hub/api/new?x=1"}
    origin.add("/hub/api/old", b"", status=307, headers=moved)
    assert a.http("/huggingface/api/old", "POST").headers["Location"] == "/huggingface/api/new?x=1"


def test_a_hub_that_always_compresses_gives_no_wrong_size(a, origin):
    headers = {"Content-Encoding": "gzip", "X-Repo-Commit": "main"}
    origin.add("/hub/model/resolve/main/f", gzip.compress(bytes(1000)), headers=headers)
    told = a.http("/huggingface/model/resolve/main/f", "HEAD")
    assert (told.status, told.headers["Content-Length"]) == (200, None)
    assert a.http("/huggingface/model/resolve/main/f").content == bytes(1000)


def test_docker_gets_no_other_registrys_image_for_one_of_the_hubs(device, origin):
    for registry in ("other", "hub"):
        origin.add(f"/v2/{registry}/lab/app/manifests/latest", json.dumps({"from": registry}).encode())
    registries = {"other.invalid": f"{origin.url}/other"}
    pulled = []
    for more in ({}, {"docker.io": f"{origin.url}/hub"}):
        a = device(alone=True, upstreams={"registries": registries | more})
        pulled.append(a.http("/v2/lab/app/manifests/latest", User_Agent="docker/27.0.1 go/go1.22"))
    assert (pulled[0].status, pulled[1].content) == (404, b'{"from": "hub"}')


@pytest.mark.parametrize(
    ("page", "address", "digest"),
    [
        (f'<A data-x="a>b" HREF=../../f.whl#sha256={DIGEST.upper()}>', "https://index.invalid/f.whl", DIGEST),
        ("<a\nhref = 'f%2B1.whl?a=1&amp;b=2#md5=00'>", f"{PAGE}f%2B1.whl?a=1&b=2", None),
        (
            '<base href="//other.invalid/x/"><base href="y/"><a title=" href=no" href="a b.whl">',
            "https://other.invalid/x/a%20b.whl",
            None,
        ),
    ],
)
def test_links_as_indexes_write_them(page, address, digest):
    link = re.search(r'href="/files/([^"#]*)', LINKS.rewrite(page.encode(), "text/html", PAGE).decode())[1]
    url, found = LINKS.resolve(link)
    assert (str(url), found) == (address, digest)
    assert LINKS.resolve(f"{link}.metadata")[0].path == f"{url.path}.metadata"


def test_a_json_page_keeps_all_but_its_links():
    file = {"filename": "f.whl", "url": "f.whl", "hashes": {"sha256": DIGEST}, "yanked": "a ]} reason"}
    page = {"files": [file, file], "meta": {"api-version": "1.1"}, "versions": ["1"]}
    rewritten = json.loads(LINKS.rewrite(json.dumps(page).encode(), "application/json", PAGE))
    for entry in rewritten["files"]:
        assert LINKS.resolve(entry["url"].removeprefix("/files/")) == (PAGE / "f.whl", DIGEST)
        entry["url"] = "f.whl"
    assert rewritten == page


PIECES = [
    "<a ",
    "href=",
    '"',
    "'",
    ">",
    "http://[",
    "#sha256=",
    "{",
    "}",
    '"files":',
    "[",
    "]",
    "\xff",
    "\\ud800",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["text/html", "application/json"]))
def test_any_page_is_rewritten_or_refused(text, kind):
    try:
        assert isinstance(LINKS.rewrite(text.encode("latin-1"), kind, PAGE), bytes)
    except FetchError as error:
        assert "cannot be read" in str(error)


def test_a_page_that_unpacks_past_the_limit_is_refused(a, origin):
    origin.add("/simple/thing/", gzip.compress(bytes(1_000_000)) * 1000, headers={"Content-Encoding": "gzip"})
    refusal = a.http("/pip/simple/thing/")
    assert (refusal.status, "limit of 32,000,000 bytes" in refusal.reason) == (502, True)


def test_a_download_past_the_limit_is_refused_while_the_others_go_on(a, origin, later, monkeypatch):
    monkeypatch.setattr(fetcher, "MAX_DOWNLOADS", 1)
    slow = origin.add("/slow", bytes(100_000), pause_at=50_000)
    first = later(a.http, slow.url)
    eventually(lambda: a.cache._session.replies.fetcher.downloads)
    assert a.http(origin.add("/next", b"content").url).status == 503
    slow.go.set()
    assert first.result().content == slow.body


def test_a_small_page_cannot_be_rewritten_into_a_huge_one():
    with pytest.raises(FetchError, match="limit"):
        LINKS.rewrite(b'<base href="' + b"a" * 8000 + b'/">' + b"<a href=x>" * 5000, "text/html", PAGE)
