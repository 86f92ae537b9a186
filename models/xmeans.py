"""X-means (Pelleg and Moore, 2000): k-means that splits a cluster for as long as BIC improves.

It clusters many devices' histories at once, each on its own, because a simulation refits thousands.
"""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Labels = NDArray[np.int64]

LLOYD_STEPS = 4
SMALLEST_CLUSTER = 3


def xmeans(points: Points, min_clusters: int, max_clusters: int, resolution: float = 0.05) -> Labels:
    """Labels [set, point], numbered from 0 in each set, for points [set, point, feature].

    As in the original, it searches between two bounds; identical points stay together even below the lower.
    Spread below `resolution` counts as noise; otherwise repeated values would have endless likelihood.
    """
    sets, size, _ = points.shape
    columns = np.ascontiguousarray(points.reshape(sets * size, -1).T)
    first_of_set = np.repeat(np.arange(sets) * max_clusters, size)
    labels = np.zeros(sets * size, np.int64)
    counts = np.ones(sets, np.int64)
    while True:
        cluster = first_of_set + labels
        upper, gain = _try_splits(columns, cluster, sets * max_clusters, resolution)
        gain = gain.reshape(sets, max_clusters)
        rank = np.argsort(np.argsort(-gain, axis=1), axis=1)
        owed = np.isfinite(gain) & (rank < (min_clusters - counts)[:, None])
        split = owed | ((gain > 0) & (rank < (max_clusters - counts)[:, None]))
        if not split.any():
            return labels.reshape(sets, size)
        new_label = (counts[:, None] + rank).ravel()
        labels = np.where(split.ravel()[cluster] & upper, new_label[cluster], labels)
        counts += split.sum(axis=1)


def _try_splits(
    columns: Points, cluster: Labels, clusters: int, resolution: float
) -> tuple[NDArray[np.bool_], Points]:
    """2-means inside every cluster: each point's side, and what each split adds to BIC."""
    offsets = columns - _means(columns, cluster, clusters)[:, cluster]
    spread = _means(offsets**2, cluster, clusters)
    upper = offsets[spread.argmax(axis=0)[cluster], np.arange(len(cluster))] > 0
    for _ in range(LLOYD_STEPS):
        halves = _means(offsets, 2 * cluster + upper, 2 * clusters)
        low, high = halves[:, 0::2], halves[:, 1::2]
        boundary = (high**2 - low**2).sum(axis=0) / 2
        upper = (offsets * (high - low)[:, cluster]).sum(axis=0) > boundary[cluster]

    half = 2 * cluster + upper
    half_spread = _means((offsets - _means(offsets, half, 2 * clusters)[:, half]) ** 2, cluster, clusters)
    sizes = np.bincount(half, minlength=2 * clusters).reshape(clusters, 2)
    size = np.maximum(sizes.sum(axis=1), 1)
    # Gaussians with a variance per feature, which the two halves share.
    tighter = size / 2 * np.log((spread + resolution**2) / (half_spread + resolution**2)).sum(axis=0)
    mixing = (sizes * np.log(np.maximum(sizes, 1) / size[:, None])).sum(axis=1)
    gain = tighter + mixing - (len(columns) + 1) / 2 * np.log(size)
    return upper, np.where(sizes.min(axis=1) >= SMALLEST_CLUSTER, gain, -np.inf)


def _means(columns: Points, group: Labels, groups: int) -> Points:
    sizes = np.maximum(np.bincount(group, minlength=groups), 1)
    means: Points = np.array([np.bincount(group, column, groups) for column in columns]) / sizes
    return means
