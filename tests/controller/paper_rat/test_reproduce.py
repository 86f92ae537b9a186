import json

import numpy as np
import pytest

from controller.paper_rat.experiment import carry
from tests.support import CONTROLLER, run


def test_load_and_reward_follow_the_papers_equations():
    phy_mbps = np.array([[20.0, 1], [10, 1], [1, 80]])
    mbps, load = carry(phy_mbps, np.array([0, 0, 1]))
    assert load.tolist() == [40 / 20 + 40 / 10, 40 / 80]
    assert mbps.tolist() == pytest.approx([40 / 6, 40 / 6, 40])


def test_a_short_run_shows_the_gains_and_says_what_is_fitted(tmp_path):
    report = tmp_path / "paper.html"
    options = ["--steps", "1300", "--runs", "6", "--workers", "1", "--json", "--report", report]
    result = json.loads(run(CONTROLLER, "reproduce", "rat", *options).stdout)
    mbps = {name: metrics["mbps"] for name, metrics in result["policies"].items()}
    assert mbps["central"] > mbps["paper-q"] > mbps["random"] > mbps["max-sinr"]
    gain, spread_gain = (reading["claims"]["gain_over_max_sinr"] for reading in (result, result["spread"]))
    assert gain["measured"] == pytest.approx(mbps["paper-q"] / mbps["max-sinr"] - 1, abs=0.02)
    assert not spread_gain["reproduced"]
    page = report.read_text()
    assert page.count("<img") == 3
    assert "fitted to the paper" in page
    assert "does not reproduce" in page
