import numpy as np
from numpy.testing import assert_allclose

from misspec import fit_many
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


def test_a_failed_fit_leaves_the_errors_of_those_beside_it_alone():
    random = np.random.default_rng(0)
    x = np.sort(random.uniform(0.1, 5, (3, 20)))
    y = 5 * np.exp(-x / 2) + random.normal(0, 0.1, x.shape)
    options = {"inputs": "fixed", "start": {"a": 4, "b": 1}}
    sound = fit_many("a + b*log(x)", x, y, **options)
    mixed = fit_many("a + b*log(x)", x * [[1], [-1], [1]], y, **options)
    assert mixed.status[1] != "ok"
    assert_allclose(mixed.stderr[::2], sound.stderr[::2])
