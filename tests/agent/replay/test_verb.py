import csv
import json
import subprocess
from pathlib import Path

import pytest

from tests.support import AGENT, CONTROLLER, eventually, run

EXAMPLE = f"{Path(__file__).parents[3]}/examples/sticky.py:Sticky"
ODD_NAME = "=<b>$x$"


@pytest.fixture
def trace(tmp_path):
    rows = [f"{100 + t},{name},{mbps}" for t in range(40) for name, mbps in ((ODD_NAME, 2), ("lte", 40))]
    path = tmp_path / "walk.CSV"
    path.write_text("\n".join(["time_s,link,throughput_mbps", *rows]))
    return path


def test_a_folder_is_scored_for_every_policy_and_drawn(trace):
    page = trace.with_name("page.html")
    scores = json.loads(run(AGENT, "replay", trace.parent, "--json", "--report", page).stdout)["policies"]
    assert scores["failover"]["mbps"] == 21 < scores["learner"]["mbps"] <= scores["clairvoyant"]["mbps"] == 40
    assert len(scores) == 7
    assert "<img" in page.read_text()
    assert "<b>" not in page.read_text()


def test_decisions_have_a_row_a_second_and_respect_metering(trace):
    out = trace.with_name("out.csv")
    assert "learner" in run(AGENT, "replay", trace, "--decisions", out, "--metered", "lte").stdout
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert [row["time_s"] for row in rows] == [str(100 + t) for t in range(40)]
    assert {row["link"] for row in rows} == {f"'{ODD_NAME}"}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--metered", "wwan"], "no such link"),
        (["--decisions", "walk.CSV"], "already uses that file"),
        (["--decisions", "x.csv", "--policy", "random,learner"], "one trace and one policy"),
    ],
)
def test_a_mistake_gets_one_line(trace, options, said):
    result = run(AGENT, "replay", trace, *options, cwd=trace.parent)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert said in result.stderr


def test_the_example_policy_runs_unchanged_in_replay_compare_and_run(trace):
    for command, least_mbps in (
        ([AGENT, "replay", trace], 30),
        ([CONTROLLER, "compare", "hetnet", "--seeds", "1", "--seconds", "100"], 5),
    ):
        result = run(*command, "--policy", EXAMPLE, "--json")
        assert json.loads(result.stdout)["policies"][EXAMPLE]["mbps"] > least_mbps, result.stderr

    config = trace.with_name("config.toml")
    config.write_text(f'backend = "replay"\ntick_s = 0.1\n[replay]\ntrace = "{trace.name}"')
    with subprocess.Popen(
        [AGENT, "run", "--config", config, "--policy", EXAMPLE], stderr=subprocess.PIPE, text=True
    ) as daemon:
        try:
            eventually(lambda: "to lte (preferred)" in daemon.stderr.readline())
        finally:
            daemon.terminate()
