"""The verbs with no daemon, their errors, and the edits that `cache setup` makes."""

import configparser
import json
import os
import tomllib

import pytest

from agent.cache.settings import CacheSettings
from agent.cache.setup import edits
from tests.support import AGENT, needs, run


def test_get_uses_the_store_when_no_daemon_runs(origin, tmp_path):
    file = origin.add("/a%20file.txt", b"content")
    first = run(AGENT, "get", file.url, cwd=tmp_path)
    assert "7 B from the origin; neighbours were not asked: no agent is running" in first.stderr
    assert (tmp_path / "a file.txt").read_bytes() == b"content"
    origin.down = True
    second = run(AGENT, "get", file.url, "--sha256", f"SHA256:{file.digest.upper()}", "-o", "-")
    assert (second.stdout, "from this device" in second.stderr) == ("content", True)
    assert json.loads(run(AGENT, "cache", "--json").stdout)["items"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["file:///etc/passwd"], "must start with http"),
        (["ORIGIN/f", "--sha256", "abc"], "64 hexadecimal"),
        (["ORIGIN/..%2Fup"], "no usable file name"),
        (["ORIGIN/kept"], "exists"),
        (["ORIGIN/absent", "-o", "kept"], "answered 404"),
    ],
)
def test_a_get_that_fails_says_why_and_loses_nothing(origin, tmp_path, arguments, cause):
    (tmp_path / "kept").write_text("precious")
    failed = run(AGENT, "get", *(word.replace("ORIGIN", origin.url) for word in arguments), cwd=tmp_path)
    assert (failed.returncode, failed.stderr.count("\n"), cause in failed.stderr) == (1, 1, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "precious")]


@pytest.mark.parametrize(
    "table",
    [
        {"listen": "0.0.0.0:7070"},
        {"listen": "127.0.0.1:99999"},
        {"members": ["a/b"]},
        {"upstreams": {"pip": "ftp://x"}},
    ],
)
def test_unsafe_or_malformed_settings_are_refused(table):
    with pytest.raises(ValueError, match=next(iter(table))):
        CacheSettings(**table)


@pytest.mark.parametrize(
    "before",
    [
        "",
        "# only a comment",
        "[other]\nindex-url = 'theirs'\n",
        "[pip]\nindex-url = 'old'\nkept = 'yes'\n\n[other]\nindex-url = 'theirs'",
        "[pip] # mine\r\nindex-url='old'\r\n",
    ],
)
def test_an_edit_takes_effect_and_is_undone_to_the_byte(tmp_path, before):
    path = tmp_path / "config"
    if before:
        path.write_bytes(before.encode())
    for _ in range(2):
        edits.write(path, edits.with_setting(edits.read(path), "index-url = 'new'", "pip"))
    ini = configparser.ConfigParser()
    ini.read(path)
    toml = tomllib.loads(edits.read(path))
    assert (toml["pip"]["index-url"], ini["pip"]["index-url"]) == ("new", "'new'")
    assert toml.get("other") == tomllib.loads(before).get("other")
    edits.write(path, edits.without_setting(edits.read(path)))
    assert (edits.read(path), path.exists()) == (before, bool(before))


@needs(root=True)
@pytest.mark.parametrize("state_dir", ["theirs", "theirs/not/yet"])
def test_get_under_sudo_leaves_nothing_in_another_users_state_folder(origin, tmp_path, state_dir):
    (tmp_path / "theirs").mkdir()
    os.chown(tmp_path / "theirs", 1234, 1234)
    (tmp_path / "config.toml").write_text(f'state_dir = "{state_dir}"')
    file, sudo = origin.add("/f", b"content"), os.environ | {"SUDO_UID": "1234"}
    assert (
        run(AGENT, "get", file.url, "-o-", "--config", tmp_path / "config.toml", env=sudo).stdout == "content"
    )
    assert list((tmp_path / "theirs").iterdir()) == []
