import numpy as np
import onnx
import pytest

from models.demand.examples import Examples
from models.demand.features import CHANNELS, FEATURE_COUNT, GRID_COUNT
from models.demand.model import DemandModel
from models.errors import ModelError
from models.training import ARCHITECTURES
from models.training.split import split_by_time

torch = pytest.importorskip("torch", reason="needs the extra 'train'")

from models.training.attention import WIDTH, MaskedAttention  # noqa: E402
from models.training.export import to_onnx  # noqa: E402
from models.training.layout import Layout  # noqa: E402
from models.training.loop import fit, predict  # noqa: E402
from models.training.recurrent import CHANNELS_PER_KERNEL, OmniScaleLayer, kernel_sizes  # noqa: E402


def lesson(seed, rows=4000):
    """Each channel's counts wander, and its demand follows the latest."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, FEATURE_COUNT)).astype(np.float32)
    for column in range(CHANNELS, GRID_COUNT):
        features[:, column] = 0.8 * features[:, column - CHANNELS] + 0.6 * features[:, column]
    rate = np.exp(features[:, GRID_COUNT - CHANNELS : GRID_COUNT])
    targets = rng.poisson(rate).astype(np.float32)
    return Examples(features, targets, np.ones(rows, np.float32), np.arange(rows) // 10.0), rate


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_it_learns_and_its_export_gives_the_same_demand(architecture, tmp_path):
    network = fit(architecture, lesson(1)[0], updates=120, batch_rows=64)
    unseen, rate = lesson(2, 1000)
    expected = predict(network, unseen.features)
    for channel in range(CHANNELS):
        assert np.corrcoef(np.log(expected[:, channel]), np.log(rate[:, channel]))[0, 1] > 0.7

    content = to_onnx(network, {"architecture": architecture})
    onnx.checker.check_model(content, full_check=True)
    assert b".py" not in content
    assert len(content) < 1_000_000
    (tmp_path / "model.onnx").write_bytes(content)
    model = DemandModel(tmp_path / "model.onnx")
    for rows in (1, 2, 7, 1000):
        np.testing.assert_allclose(model.predict(unseen.features[:rows]), expected[:rows], rtol=1e-4)
    model.predict(unseen.features * 1e6)
    assert model.failures == 0


def test_a_seed_fixes_the_model():
    examples, _ = lesson(1)
    first, again, other = (
        predict(fit("mlp", examples, seed=seed, updates=10), examples.features) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_rows_without_weight_teach_nothing():
    examples, rate = lesson(1)
    examples.targets[::2], examples.weights[::2] = 1000, 0
    demand = predict(fit("mlp", examples, updates=100), examples.features)
    assert demand.mean() == pytest.approx(rate.mean(), rel=0.2)


def test_a_feature_that_never_varied_in_training_is_ignored():
    examples, _ = lesson(1)
    examples.features[:, -1] = 0.7
    network = fit("mlp", examples, updates=10)
    before = predict(network, examples.features)
    examples.features[:, -1] = 5
    assert np.array_equal(predict(network, examples.features), before)


def test_r2_d2d_reads_costs_and_decisions_and_vrnn_only_costs():
    examples, _ = lesson(1)
    requests, costs, decisions = (tuple(range(start, start + 4)) for start in (0, 4, 8))
    layout = Layout(FEATURE_COUNT, (requests,), (costs,), (decisions,))

    def reads(network, series):
        changed = examples.features.copy()
        changed[:, series] += 1
        return not np.array_equal(predict(network, changed), predict(network, examples.features))

    r2_d2d, vrnn = (fit(name, examples, layout, updates=2) for name in ("r2-d2d", "vrnn"))
    assert reads(r2_d2d, costs) and reads(r2_d2d, decisions)
    assert reads(vrnn, costs) and not reads(vrnn, decisions)


def test_no_step_attends_to_a_later_one():
    attention, steps = MaskedAttention(6), torch.randn(3, 6, WIDTH)
    changed = steps.clone()
    changed[:, 4] += 1
    moved = (attention(steps) != attention(changed)).any(2).any(0)
    assert moved.tolist() == [False] * 4 + [True] * 2


def test_each_kernel_spans_its_prime():
    sizes = kernel_sizes(26)
    assert sizes == [1, 2, 3, 5, 7, 11, 13]
    layer = OmniScaleLayer(1, sizes).eval()
    torch.nn.init.ones_(layer.convolution.weight)
    torch.nn.init.zeros_(layer.convolution.bias)
    response = layer(torch.eye(26)[None, :1])[0]
    assert response.count_nonzero(1)[::CHANNELS_PER_KERNEL].tolist() == sizes


def test_a_split_keeps_moments_whole_and_in_order():
    examples, _ = lesson(1, 95)
    earlier, later = split_by_time(examples, 0.3)
    assert earlier.position.max() < later.position.min()
    assert len(earlier.position) + len(later.position) == 95
    with pytest.raises(ModelError, match="too few moments"):
        split_by_time(lesson(1, 9)[0], 0.3)
