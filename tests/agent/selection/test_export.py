import json

import numpy as np
import pytest

from agent.errors import UserError
from agent.selection.export import export_policy
from tests.agent.selection.bench import Bench, access_point


@pytest.mark.parametrize("policy", ["learner", "paper-q"])
def test_onnxruntime_gives_the_policys_own_states_and_q_values(tmp_path, monkeypatch, policy):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    rng, bench = np.random.default_rng(0), Bench(access_point("a"), access_point("b"), policy=policy)
    for _ in range(250):
        for name in "ab":
            bench.change(name, phy_mbps=rng.uniform(5, 90), sinr_db=rng.choice([0, 30]))
        bench.download(1, noise=1, a=4, b=9)
    export_policy(bench.selector.snapshot(), tmp_path / "policy.onnx")

    session, table = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), bench.selector.learner.table
    assert json.loads(session.get_modelmeta().custom_metadata_map["networks"]) == ["a", "b"]
    for batch in (1, 2, 7, 1000):
        scaled = rng.normal(size=(batch, table.size.features))
        features = (scaled * table.states.scale + table.states.centre).astype(np.float32)
        state, q = session.run(["state", "q"], {"features": features})
        assert (state == table.states.classify(np.zeros(batch, int), features)).all()
        assert np.allclose(q, table.q[0, :2, state], atol=1e-6)
    assert len(set(state)) > 1
    assert q.any()


@pytest.mark.parametrize("policy", ["learner", "failover"])
def test_nothing_learned_is_an_error(tmp_path, policy):
    with pytest.raises(UserError, match="run"):
        export_policy(Bench(access_point("a"), policy=policy).selector.snapshot(), tmp_path / "policy.onnx")
