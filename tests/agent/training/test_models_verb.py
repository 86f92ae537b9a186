import json
import os
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from agent.cache.index import Index, Request
from agent.cache.store import index_path
from agent.cli import main
from agent.selection.device import DeviceSelector
from agent.selection.settings import SelectionSettings
from agent.state import DEMO, learned_file, write_learned
from agent.training import lessons, sources
from agent.training.assessment import assess
from models.demand.examples import synthetic_examples
from models.demand.features import FEATURE_COUNT
from models.demand.model import SHIPPED_MODEL, DemandModel
from models.demand.synthetic import Workload, generate
from radio_backends.contract import Health, Link, Rat, Sample
from tests.support import run

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the extra 'train'")


@pytest.fixture
def models(tmp_path, monkeypatch, capsys):
    """Runs the verb in this process, which loads torch only once."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.toml").write_text('state_dir = "state"\n')
    monkeypatch.setenv("RAT_AGENT_CONFIG", "config.toml")

    def verb(*arguments):
        monkeypatch.setattr(sys, "argv", ["rat-agent", "models", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code or 0, *capsys.readouterr()

    return verb


@pytest.fixture(autouse=True)
def few_simulated_workloads(monkeypatch):
    monkeypatch.setattr(lessons, "synthetic_examples", lambda seed, **_: synthetic_examples(seed, 2, 2000))


def write_requests(path, items):
    rows = (f"{index},{index % 5},item-{item},1000\n" for index, item in enumerate(items))
    path.write_text("time_s,device,item,bytes\n" + "".join(rows))
    return path


@needs_torch
def test_it_learns_what_the_shipped_model_cannot_know_and_never_replaces_it_by_worse(models, tmp_path):
    # Each item is wanted in one burst, and never again.
    requests = write_requests(tmp_path / "requests.csv", np.arange(3000) // 6)
    (tmp_path / "config.toml").write_text('[cache]\nmodel = "demand.onnx"\n')
    code, out, err = models("train", requests, "--updates", 300, "--json")
    assert code == 0, err
    report = json.loads(out)
    assert report["better"]
    assert report["trained"]["deviance"] < report["in_use"]["deviance"]
    assert "Training mlp" in err
    kept = (tmp_path / "demand.onnx").read_bytes()
    assert report["trained"]["size_bytes"] == len(kept)

    code, out, err = models("train", requests, "--updates", 1)
    assert code == 0, err
    assert "stays as it was" in out
    assert (tmp_path / "demand.onnx").read_bytes() == kept


@needs_torch
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "served no requests"),
        (["short.csv"], "too few"),
        (["missing.csv"], "missing.csv"),
        (["short.csv", "--scenario", "scan"], "not both"),
        (["--scenario", "hetnet"], "choose from mixed"),
        (["short.csv", "-o", "short.csv"], ".onnx"),
        (["--scenario", "scan", "-o", "nowhere/model.onnx"], "folder does not exist"),
    ],
)
def test_bad_input_gets_one_line(models, tmp_path, arguments, cause):
    write_requests(tmp_path / "short.csv", range(20))
    code, out, err = models("train", *arguments)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert cause in err


def test_without_torch_it_says_what_to_install(models, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    code, _, err = models("train", "--scenario", "scan")
    assert code == 1
    assert "rat-agent[train]" in err


def test_nothing_learned_depends_on_the_requests_that_judge_it():
    requests = generate(Workload(), 2000, 3, np.random.default_rng(1))
    cut = int(len(requests) * lessons.LEARNED_SHARE)
    other_end = replace(requests, item=np.r_[requests.item[:cut], requests.item[cut:][::-1]])
    one, other = (lessons.lessons_from(some, 1) for some in (requests, other_end))
    assert np.array_equal(one.training.features, other.training.features)
    assert np.array_equal(one.training.targets, other.training.targets)
    assert one.test.position.min() >= cut


def test_a_lone_devices_history_still_teaches_about_neighbours(tmp_path):

    (tmp_path / "cache").mkdir()
    index = Index(index_path(tmp_path / "cache").as_uri())
    index.note([Request(second, f"{second % 7:064x}", 100) for second in range(300)])
    index.close()
    requests = sources.from_history(tmp_path)
    assert requests.item.tolist() == [second % 7 for second in range(300)]
    assert lessons.lessons_from(requests, 1).training.targets[:, 1].any()


def test_foresight_scores_perfectly_and_the_shipped_model_between_it_and_chance():
    test = synthetic_examples(5, 2, 900)

    class Fixed:
        path = SHIPPED_MODEL

        def __init__(self, demand):
            self.predict = lambda features: demand

    foresight, shipped, constant = (
        assess(model, test)
        for model in (Fixed(test.targets), DemandModel(), Fixed(np.ones_like(test.targets)))
    )
    assert foresight.deviance == pytest.approx(0, abs=1e-5)
    assert foresight.deviance < shipped.deviance < constant.deviance
    assert 1 == foresight.caught_share > shipped.caught_share > constant.caught_share


def test_export_needs_no_torch_and_its_files_need_only_onnxruntime(models, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    code, out, err = models("export", "out")
    assert (code, out.split()) == (0, ["out/cache.onnx"])
    assert "nothing has been learned" in err

    selector = DeviceSelector(SelectionSettings(), np.random.default_rng(0))
    links = (Link("wlan0", "home", Rat.WIFI, Health.UP, throughput_mbps=20, phy_mbps=100),)
    for second in range(5):
        selector.decide(Sample(links, "wlan0", backlogged=True), {}, second)
    (tmp_path / "state").mkdir(exist_ok=True)
    state = learned_file(tmp_path / "state", DEMO, "learner")
    write_learned(state, selector.snapshot())
    code, out, err = models("export", "out", "--json")
    assert code == 0, err
    script = """
import numpy, onnxruntime, sys
for path in sys.argv[1:]:
    session = onnxruntime.InferenceSession(path)
    (given,) = session.get_inputs()
    print(given.shape[1], len(session.run(None, {given.name: numpy.ones((3, given.shape[1]), "f")})[0]))
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    done = run(sys.executable, "-c", script, *json.loads(out)["written"].values(), env=environment)
    assert done.stdout.split() == [str(FEATURE_COUNT), "3", "2", "3"], done.stderr

    state.write_bytes(b"rubbish")
    code, _, err = models("export", "out")
    assert code == 1
    assert "damaged" in err
