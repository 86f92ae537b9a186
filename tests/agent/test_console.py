import json

import pytest
from click.testing import CliRunner

from agent.commands.demo import command as demo
from agent.text import columns
from controller.commands.beacon import command as beacon
from controller.commands.serve import command as serve
from tests.support import AGENT, run


@pytest.mark.parametrize("value", ["nan", "inf"])
@pytest.mark.parametrize(
    ("verb", "option"),
    [
        (demo, "--seconds"),
        (demo, "--speed"),
        (serve, "--seconds"),
        (serve, "--speed"),
        (beacon, "--interval"),
    ],
)
def test_a_number_that_is_not_finite_is_refused(verb, option, value, monkeypatch):
    monkeypatch.setattr(verb, "callback", lambda **_: None)
    result = CliRunner().invoke(verb, [option, value])
    assert result.exit_code == 2
    assert option in result.output


def test_figures_line_up_on_the_right():
    rows = [("policy", "Mbit/s"), ("a", "7.5")]
    assert columns(rows) == "policy  Mbit/s\na       7.5"
    assert columns(rows, figures=True) == "policy  Mbit/s\na          7.5"


@pytest.mark.parametrize(
    "line", ["cache show --config FILE", "cache --config FILE show", "cache --config FILE"]
)
def test_a_typed_config_wins_over_the_environments(tmp_path, monkeypatch, line):
    for name, max_bytes in (("typed", 1000), ("other", 2000)):
        (tmp_path / name).write_text(f"cache.max_bytes = {max_bytes}")
    monkeypatch.setenv("RAT_AGENT_CONFIG", str(tmp_path / "other"))
    words = [tmp_path / "typed" if word == "FILE" else word for word in line.split()]
    assert json.loads(run(AGENT, *words, "--json").stdout)["max_bytes"] == 1000
