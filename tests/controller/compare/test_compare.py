import csv
import json

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats

from controller.intervals import estimate
from tests.support import CONTROLLER, needs, program, run

SMALL = ["--devices", "8", "--seconds", "30", "--workers", "1"]
NAME = "=<b>$_{x$.toml"
POLICY = """
from agent.selection.policy import Policy

class Fails(Policy):
    def decide(self, seen, allowed):
        print("chatter")
        if seen.now_s > 5:
            raise RuntimeError("<i>broken</i>")
        return allowed.argmax(axis=1)
"""


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    (folder / NAME).write_text('base = "hole"\ndescription = "<script>alert(1)</script>"')
    (folder / "_$x^$.py").write_text(POLICY)
    policies = ["--policy", "learner,central", "--policy", "_$x^$.py:Fails"]
    files = ["--json", "--csv", "out.csv", "--report", "out.html"]
    done = run(CONTROLLER, "compare", NAME, "--seeds", "1-2,7", *SMALL, *policies, *files, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder, json.loads(done.stdout), done.stderr


def test_json_and_csv_hold_the_runs_behind_the_means(compared):
    folder, result, _ = compared
    with (folder / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["scenario"] for row in rows} == {f"'{NAME}"}
    assert [row["seed"] for row in rows] == ["1", "2", "7"] * 3
    mbps = np.array([float(row["mbps"]) for row in rows]).reshape(3, 3)
    assert mbps.ravel().tolist() == [entry["mbps"] for entry in result["runs"]]
    low, high = stats.ttest_1samp(mbps[0], 0).confidence_interval()
    assert result["policies"]["learner"]["mbps"] == pytest.approx((low + high) / 2)
    assert result["ci95"]["learner"]["mbps"] == pytest.approx((high - low) / 2)
    low, high = stats.ttest_rel(mbps[1], mbps[0]).confidence_interval()
    assert result["differences"]["ci95"]["central"]["mbps"] == pytest.approx((high - low) / 2)


def test_a_users_policy_that_fails_is_reported(compared):
    _, result, stderr = compared
    assert "broken" in result["faults"]["_$x^$.py:Fails"]
    assert "broken" in stderr


@needs("chromium")
def test_the_report_stands_alone_and_shows_text_as_text(compared):
    folder, result, _ = compared
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium"), args=quiet).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((folder / "out.html").as_uri())
        assert page.inner_text("h1").endswith(NAME)
        assert page.locator("b, i, script").count() == 0
        assert f"{result['policies']['learner']['mbps']:.2f} ±" in page.locator("td").nth(1).inner_text()
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 5
        assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_by_default_every_policy_is_in_the_table():
    lines = run(CONTROLLER, "compare", "hetnet", "--seeds", "3", *SMALL).stdout.splitlines()
    assert "no intervals" in lines[0]
    names = ["policy", "learner", "paper-q", "max-sinr", "random", "wifi-first", "failover", "central"]
    assert [line.split()[0] for line in lines[1:]] == names


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hetnt"], "no such scenario"),
        (["hetnet", "--seeds", "5-1"], "rising range"),
        (["hetnet", "--seeds", "1-99999999999"], "limit"),
        (["hetnet", "--policy", "lerner"], "did you mean learner"),
        (["hetnet", "--report", "missing/out.html"], "folder does not exist"),
        (["mine.toml", "--csv", "./mine.toml"], "already uses that file"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(tmp_path, arguments, message):
    (tmp_path / "mine.toml").write_text('base = "hetnet"')
    done = run(CONTROLLER, "compare", *arguments, cwd=tmp_path)
    assert (done.returncode > 0, done.stdout, len(done.stderr.splitlines())) == (True, "", 1)
    assert message in done.stderr


def test_one_run_has_no_interval():
    assert f"{estimate([2]):.1f} and {estimate([1, 3]):+.1f}" == "2.0 and +2.0 ±12.7"
