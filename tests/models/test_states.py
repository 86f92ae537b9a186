import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

from models.qtable import QTable, TableSize
from models.states import NEAREST, States
from models.xmeans import xmeans

CENTRES = np.array([[0, 0], [20, 1], [3, 14], [45, 30], [60, 28], [22, 50]])


def blobs(count, seed=0, size=300):
    rng = np.random.default_rng(seed)
    return CENTRES[rng.integers(count, size=size)] + rng.normal(size=(size, 2))


def test_xmeans_finds_how_many_clusters_each_device_has_and_agrees_with_kmeans():
    sets = np.array([blobs(count) for count in range(1, 7)])
    for count, (points, labels) in enumerate(zip(sets, xmeans(sets, 1, 16), strict=True), 1):
        assert labels.max() + 1 == count
        assert adjusted_rand_score(labels, KMeans(count, n_init=3, random_state=0).fit_predict(points)) == 1


@pytest.mark.parametrize(("points", "bounds", "count"), [(blobs(6), (1, 4), 4), (blobs(1), (5, 9), 5)])
def test_xmeans_keeps_to_its_bounds(points, bounds, count):
    assert set(xmeans(points[None], *bounds)[0]) == set(range(count))


def test_identical_points_are_one_state():
    assert States.fit(np.ones((1, 50, 2)), 8, 16, 40).counts == [1]


def test_knn_agrees_with_scikit_learn_for_each_device():
    states = States.fit(np.array([blobs(3), blobs(6, seed=1)]), 8, 16, 40)
    queries = np.random.default_rng(2).uniform(-5, 60, (500, 2))
    for device in (0, 1):
        theirs = KNeighborsClassifier(NEAREST).fit(states.points[device], states.labels[device])
        scaled = (queries - states.centre[device]) / states.scale[device]
        # With three different votes, scikit-learn takes the lowest label and we take the nearest.
        majority = theirs.predict_proba(scaled).max(axis=1) > 0.5
        assert majority.mean() > 0.5
        assert (states.classify(np.full(500, device), queries) == theirs.predict(scaled))[majority].all()


def test_a_refit_keeps_what_was_learned():
    table = QTable(1, 1, TableSize(2, 1, 16, history=256, exemplars=40), np.random.default_rng(0))

    def live(points):
        for point in points:
            table.remember(point[None])
            if job := table.refit_job():
                table.adopt(job())

    def states():
        return table.states.classify(np.zeros(2, int), CENTRES[:2])

    live(blobs(2, size=30))
    table.q[0, 0, states()] = [-1, 2]
    live(blobs(6, size=200))
    assert table.states.counts > 2
    assert np.allclose(table.q[0, 0, states()], [-1, 2])
