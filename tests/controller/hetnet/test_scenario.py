import json
from pathlib import Path

import pytest

from agent.errors import UserError
from controller.compare.run import run_policy
from controller.hetnet.scenario import built_in_names, load_scenario
from tests.support import CONTROLLER, run


@pytest.mark.parametrize("name", built_in_names())
@pytest.mark.parametrize("policy", ["learner", "central"])
def test_every_built_in_scenario_runs(name, policy):
    scenario = load_scenario(name, duration_s=8)
    assert scenario.description
    assert run_policy(scenario, policy, seed=1).metrics["mbps"] > 0


def test_a_file_changes_only_what_it_names():
    scenario = load_scenario(str(Path(__file__).parents[2] / "formats" / "scenario-1.toml"))
    assert (scenario.devices.count, scenario.wifi.at_m) == (4, [(50, 50)])
    assert (scenario.wifi.backhauls_mbps, scenario.devices.speed_mps) == ([100], 1.2)


def test_a_printed_scenario_is_a_file_to_start_from(tmp_path):
    (tmp_path / "mine.toml").write_text(run(CONTROLLER, "scenarios", "hetnet").stdout)
    assert load_scenario(str(tmp_path / "mine.toml")) == load_scenario("hetnet")
    assert list(json.loads(run(CONTROLLER, "scenarios", "--json").stdout)) == built_in_names()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "sets nothing"),
        ("version = 2", "version"),
        ('base = "helthy"', "base: 'helthy' is not one of"),
        ("[devices]\ncuont = 3", "devices.cuont: unknown key; did you mean count"),
        ("[devices]\ncount = 0", "devices.count: .* not 0"),
        ("[devices]\nspeed_mps = nan", "devices.speed_mps"),
        ("[demand]\nmbps = [1]", "demand: .*weights"),
        ("[lte]\nat_m = []\n[wifi]\nat_m = []", "no station"),
        (f"[devices]\ncount = 100000\n[lte]\nat_m = {[[0, 0]] * 50}", "over the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_named_with_its_place_and_cause(tmp_path, content, message):
    (tmp_path / "bad.toml").write_text(content)
    with pytest.raises(UserError, match=rf"bad\.toml: .*{message}"):
        load_scenario(str(tmp_path / "bad.toml"))
