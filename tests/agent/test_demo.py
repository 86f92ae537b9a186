import json
import os
import signal
from pathlib import Path

import psutil
import pytest

from agent.state import read_learned
from tests.support import AGENT, eventually, run


def test_the_whole_loop_runs_and_keeps_what_it_learned():
    done = run(AGENT, "demo", "--devices", 2, "--seconds", 6, "--speed", 100, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert set(result["loop"]) == {"ticks", "states", "q_updates", "model_runs", "load_messages"}
    assert all(result["loop"].values())
    assert result["policies"].keys() >= {"learner", "paper-q", "max-sinr", "random", "wifi-first", "failover"}
    assert result["policies"]["learner"]["mbps"] > result["policies"]["random"]["mbps"]
    # A real device's state would be in the same folder, under another name.
    (kept,) = Path(os.environ["XDG_STATE_HOME"], "rat-agent").iterdir()
    assert "demo" in kept.name
    assert read_learned(kept)


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_no_process_is_left_behind(spawn, end):
    demo = spawn(AGENT, "demo", "--devices", 1, "--seconds", 600)
    next(line for line in demo.stdout if "device-1" in line)
    children = psutil.Process(demo.pid).children(recursive=True)
    assert children
    demo.send_signal(end)
    output = demo.stdout.read()

    def alive(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    eventually(lambda: not any(map(alive, children)))
    if end == signal.SIGINT:
        assert demo.wait() == 0
        assert "wifi-first" in output
        assert "Traceback" not in demo.log


def test_a_bad_scenario_is_named(tmp_path):
    (scenario := tmp_path / "mine.toml").write_text("[devices]\ncuont = 3\n")
    done = run(AGENT, "demo", "--scenario", scenario)
    assert done.returncode == 1
    assert (
        done.stderr.splitlines()[-1]
        == f"rat-agent: {scenario}: devices.cuont: unknown key; did you mean count?"
    )
