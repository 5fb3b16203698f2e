import numpy as np
from numpy.testing import assert_allclose

from misspec.covariance import neighbours


def test_sampled_overlaps_give_the_same_sums_in_a_part_of_the_memory(monkeypatch):
    random = np.random.default_rng(0)
    columns, roots = random.normal(size=(10, 1, 6000)), np.ones((1, 6000))
    exact = neighbours.differences(columns, roots, slopes=True).squared_overlaps
    monkeypatch.setattr(neighbours, "_OVERLAPS_KEPT", 500_000)
    sampled = neighbours.differences(columns, roots, slopes=True).squared_overlaps
    weights = np.vstack([roots, columns[0] ** 2, columns[1] ** 4])
    assert_allclose(np.vecdot(weights, sampled(weights)), np.vecdot(weights, exact(weights)), 0.05)
    assert sampled.matrix.nnz < exact.matrix.nnz / 5
