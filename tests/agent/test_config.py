import re
from pathlib import Path

import pytest

from agent.config import Config, load_config
from agent.errors import UserError
from tests.support import AGENT, run

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Steer = true", "Steer: unknown key; did you mean steer?"),
        (b"[links.wwan0]\nmeterd = true", "links.wwan0.meterd: unknown key; did you mean metered?"),
        (b'backend = "netlnk"', "backend: Input should be 'netlink', 'simulated' or 'replay', not 'netlnk'"),
        (b"steer = true\nbackend = netlink", "line 2"),
        (b"tick_s = nan", "tick_s: Input should be a finite number"),
        (b"version = 2", "version: Input should be 1"),
        ("steer = true".encode("utf-16"), "save the file as UTF-8"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"#" * 1_000_001, "limit of 1,000,000 bytes"),
    ],
    ids=range(9),
)
def test_a_bad_config_names_the_file_the_place_and_the_cause(tmp_path, content, message):
    (path := tmp_path / "config.toml").write_bytes(content)
    with pytest.raises(UserError) as error:
        load_config(path)
    assert str(error.value).startswith(f"{path}: ")
    assert message in str(error.value)


def test_a_file_from_a_windows_editor_and_its_relative_paths(tmp_path):
    (path := tmp_path / "config.toml").write_bytes(b'\xef\xbb\xbfsteer = true\r\nstate_dir = "state"\r\n')
    config = load_config(path, {"steer": None, "selection": {"policy": "max-sinr", "profile": None}})
    assert (config.steer, config.state_dir, config.selection.policy) == (True, tmp_path / "state", "max-sinr")


def test_the_defaults_change_nothing_and_tell_nobody(tmp_path):
    (path := tmp_path / "config.toml").touch()
    config = load_config(path)
    assert not (config.steer or config.mqtt.host or config.mqtt.report or config.cache.group_file)


@pytest.mark.parametrize("words", [["status", "--config", "/nowhere.toml"], ["stauts"], ["pin"], ["\x1b[2J"]])
def test_an_error_is_one_printable_line(words):
    done = run(AGENT, *words)
    assert done.returncode != 0
    assert done.stderr.removesuffix("\n").isprintable()
    assert not done.stdout


@pytest.mark.parametrize("verb", [["status"], ["cache", "show"], ["replay", "any.csv"]])
def test_a_home_folder_of_nobody_is_named(tmp_path, verb):
    (config := tmp_path / "config.toml").write_text('state_dir = "~no-such-user/state"')
    (tmp_path / "any.csv").touch()
    done = run(AGENT, *verb, "--config", config, cwd=tmp_path)
    assert "~no-such-user/state: no such home folder" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_config_of_version_1_opens():
    config = load_config(ROOT / "tests/formats/config-1.toml")
    assert (config.links["wwan0"].monthly_budget_bytes, config.selection.profile) == (5_000_000_000, "calls")


def test_the_manual_names_every_key():
    schema, manual = Config.model_json_schema(), (ROOT / "docs/configuration.md").read_text()
    keys = {key for table in (schema, *schema["$defs"].values()) for key in table["properties"]}
    assert not {key for key in keys if not re.search(rf"`\[?{key}[`\].]", manual)}
