import os
import sys

import numpy as np
import onnx
import pytest

from controller.caching.simulator import simulate
from models.demand import features as column
from models.demand.dense import dense_network
from models.demand.examples import examples, synthetic_examples
from models.demand.features import FEATURE_COUNT
from models.demand.history import MAX_ITEMS, OWN, History, mark
from models.demand.model import SHIPPED_MODEL, DemandModel, PlainCounts
from models.demand.synthetic import Workload, generate
from models.errors import ModelError
from tests.support import run


def linear_model(path, weights, items="items"):
    inputs, outputs = weights.shape
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 17]>
        linear (float[{items}, {inputs}] x) => (float[{items}, {outputs}] y) {{ y = MatMul(x, w) }}"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), "w"))
    onnx.save(model, path)
    return path


def stream(count, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.zipf(1.3, count) % 5000 << 8).tolist(), rng.integers(4, size=count).tolist()


def test_features_are_the_counts_and_times_that_they_claim():
    marks, requesters = stream(5000)
    history = History()
    history.note(marks, requesters)
    for key in (1 << 8, 40 << 8):
        (row,) = np.expm1(history.features([key], 100))
        at = np.flatnonzero(np.array(marks) == key)
        by, ago = np.array(requesters)[at], len(marks) - 1 - at
        grid = [
            np.exp2(-ago[some] / life).sum() for life in column.HALF_LIVES for some in (by == OWN, by != OWN)
        ]
        assert row[: column.GRID_COUNT] == pytest.approx(grid, rel=1e-3, abs=1e-4)
        assert row[[column.TOTAL, column.REQUESTERS, column.IDLE]] == pytest.approx(
            [len(at), len(set(by)), ago[-1]], rel=1e-4
        )
        assert ago[0] <= row[column.AGE] <= ago[0] + 129


def test_features_do_not_depend_on_when_they_were_asked_for():
    marks, requesters = stream(3000)
    at_once, bit_by_bit = History(), History()
    at_once.note(marks, requesters)
    for start in range(0, len(marks), 7):
        bit_by_bit.note(marks[start : start + 7], requesters[start : start + 7])
        bit_by_bit.features([0], 100)
    assert np.array_equal(at_once.features(marks, 100), bit_by_bit.features(marks, 100))


def test_a_full_history_forgets_the_idle_and_keeps_the_busy():
    history, busy = History(), mark(2**31, 1000)
    for start in range(1, 2 * MAX_ITEMS, 1000):
        history.note([busy, *range(start << 8, start + 1000 << 8, 256)], [1] * 1001)
    features = history.features([1 << 8, busy], 100)
    assert np.expm1(features[:, column.TOTAL]) == pytest.approx([0, 66])
    assert np.isfinite(features).all()


def test_targets_come_from_the_future_alone():
    rng = np.random.default_rng(0)
    one_offs = examples(generate(Workload(one_off_share=1, repeat_share=0), 2000, 3, rng), 500, rng)
    assert not one_offs.targets.any() and one_offs.features[:, column.TOTAL].all()
    alone = examples(generate(Workload(), 2000, 1, rng), 500, rng)
    assert alone.targets[:, 0].any() and not alone.targets[:, 1].any()


@pytest.mark.parametrize("count", [1, 2, 300])
def test_a_seed_fixes_every_kind_of_workload(count):
    for seed in range(20):
        first, second = (
            generate(Workload.draw(rng), count, 5, rng) for rng in map(np.random.default_rng, (seed, seed))
        )
        assert np.array_equal(first.item, second.item) and len(first) == count
        assert first.size_bytes.min() > 0 and first.device.max() < 5


def test_the_shipped_model_predicts_workloads_that_it_never_saw():
    assert SHIPPED_MODEL.stat().st_size < 1_000_000
    unseen = synthetic_examples(seed=12345, workloads=10, count=5000)

    def deviance(demand):
        came, demand = unseen.targets.sum(1) + 1e-9, demand + 1e-3
        return unseen.weights @ (came * np.log(came / demand) - came + demand)

    best_counts = [deviance(PlainCounts(life).predict(unseen.features).sum(1)) for life in column.HALF_LIVES]
    assert deviance(DemandModel().predict(unseen.features).sum(1)) < 0.85 * min(best_counts)


@pytest.mark.parametrize(
    ("shape", "items"),
    [((FEATURE_COUNT + 1, 2), "items"), ((FEATURE_COUNT, 3), "items"), ((FEATURE_COUNT, 2), 1)],
)
def test_a_model_of_the_wrong_shape_is_refused(tmp_path, shape, items):
    with pytest.raises(ModelError, match=rf"^[^\n]*m.onnx is no demand model[^\n]*{FEATURE_COUNT}[^\n]*$"):
        DemandModel(linear_model(tmp_path / "m.onnx", np.ones(shape), items))


def test_a_missing_or_damaged_file_is_refused(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(SHIPPED_MODEL.read_bytes()[:1000])
    for name in ("cut.onnx", "absent.onnx"):
        with pytest.raises(ModelError, match=name):
            DemandModel(tmp_path / name)


@pytest.mark.parametrize("weight", [np.nan, np.inf, -1])
def test_plain_counts_stand_in_for_a_model_that_returns_nonsense(tmp_path, caplog, weight):
    weights = np.zeros((FEATURE_COUNT, 2))
    weights[column.HORIZON] = weight
    model = DemandModel(linear_model(tmp_path / "m.onnx", weights))
    requests = generate(Workload(), 600, 3, np.random.default_rng(0))
    assert simulate("placement", requests, 3, 10**7, model=model) == simulate("counts", requests, 3, 10**7)
    assert model.runs > 10 and len(caplog.records) == 1


def test_sparing_memory_gives_onnxruntimes_results_without_loading_it():
    features = synthetic_features()
    spared = DemandModel(spare_memory=True).predict(features)
    np.testing.assert_allclose(spared, DemandModel().predict(features), rtol=1e-4)
    code = (
        "from models.demand.model import *; import sys; DemandModel(spare_memory=True); print(*sys.modules)"
    )
    assert "onnxruntime" not in run(sys.executable, "-c", code).stdout.split()


def synthetic_features():
    return np.random.default_rng(0).uniform(0, 2, (500, FEATURE_COUNT)).astype(np.float32)


@pytest.mark.parametrize("change", ["operator", "attribute", "numbers"])
def test_a_model_that_is_no_plain_dense_network_is_left_to_onnxruntime(tmp_path, change):
    model = onnx.load(SHIPPED_MODEL)
    nodes = {node.op_type: node for node in model.graph.node}
    if change == "operator":
        nodes["Relu"].op_type = "Tanh"
    elif change == "attribute":
        next(each for each in nodes["Gemm"].attribute if each.name == "alpha").f = 0.5
    else:
        tensor = model.graph.initializer[0]
        tensor.float_data.extend(onnx.numpy_helper.to_array(tensor).ravel())
        tensor.ClearField("raw_data")
    onnx.save(model, path := tmp_path / "m.onnx")
    assert dense_network(path.read_bytes(), FEATURE_COUNT) is None
    features, own = synthetic_features(), DemandModel(path, spare_memory=True)
    assert (own.predict(features) == DemandModel(path).predict(features)).all() and not own.failures


def test_a_damaged_dense_network_never_crashes_its_reader():
    model, rng = SHIPPED_MODEL.read_bytes(), np.random.default_rng(0)
    assert not any(dense_network(model[:end], FEATURE_COUNT) for end in range(0, len(model) - 200, 97))
    for at in rng.integers(0, 1500, 300):
        dense_network(model[:at] + rng.bytes(1) + model[at + 1 :], FEATURE_COUNT)


def test_weights_in_another_file_are_read_beside_the_model_and_nowhere_else(tmp_path, monkeypatch):
    (folder := tmp_path / "model").mkdir()
    onnx.save(onnx.load(SHIPPED_MODEL), folder / "m.onnx", save_as_external_data=True, location="weights")
    monkeypatch.chdir(tmp_path)
    features = synthetic_features()
    assert (
        DemandModel(folder / "m.onnx", spare_memory=True).predict(features) == DemandModel().predict(features)
    ).all()
    (folder / "weights").rename(tmp_path / "weights")
    with pytest.raises(ModelError):
        DemandModel(folder / "m.onnx")


def test_inference_writes_nothing_at_home(tmp_path):
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    done = run(sys.executable, "-c", "from models.demand.model import *; DemandModel()", env=environment)
    assert done.returncode == 0 and not list(tmp_path.iterdir())
