"""The compiled interpreter against NumPy, which runs the same tapes."""

import numpy as np
import pytest

import misspec
from misspec.models.assembly import _COMPOSED
from misspec.models.base import Model
from misspec.models.formula import Formula
from misspec.models.graph import Graph
from misspec.models.interpreter import OPCODES
from misspec.models.operations import OPERATIONS
from misspec.models.tape import Tape

EDGES = [0.0, 1.0, -1.0, 2.0, -3.0, 0.5, -0.5, 1e-310, 1e-20, 700, -700, 800, -800, np.nan]
ROUNDING = np.finfo(float).eps


def both_ways(graph, terms, params, columns):
    tape = Tape(graph, terms)
    assert tape.program
    ours, theirs = np.full((2, len(terms), len(params), columns.shape[-1]), -7.0)
    tape.run(params, columns, ours)
    with np.errstate(all="ignore"):
        tape.run_in_numpy(params, columns, theirs)
    return ours, theirs


@pytest.mark.parametrize("name", sorted((OPCODES.keys() | _COMPOSED) & OPERATIONS.keys()))
def test_each_operation_is_numpys_to_a_few_roundings(name):
    rng, graph = np.random.default_rng(0), Graph()
    edges = EDGES if name == "power" else [*EDGES, np.inf, -np.inf]
    columns = rng.normal(size=(2, 5000)) * 10 ** rng.uniform(-6, [[8], [1]], (2, 5000))
    columns = np.hstack([columns, np.reshape(np.meshgrid(edges, edges), (2, -1))])
    term = graph.apply(name, *map(graph.input, range(len(OPERATIONS[name].partials))))
    ours, theirs = (v[0, 0] for v in both_ways(graph, [term], np.empty((1, 0)), columns[:, None]))
    # NumPy has 1^NaN = 1, and results near the limits of float64.
    usual = ~((columns[0] == 1) & np.isnan(columns[1])) & ~(
        abs(np.nan_to_num(theirs, posinf=0)) > 1e308
    )
    with np.errstate(all="ignore"):
        growth = (
            np.nan_to_num(abs(np.log(abs(theirs))), posinf=0) if name in ("power", "erfc") else 0
        )
    close = np.isclose(ours, theirs, 4 * ROUNDING * (1 + growth), 1e-307, equal_nan=True)
    assert close[usual].all(), columns[:, usual & ~close]


@pytest.mark.parametrize("points", [1, 7, 32, 33, 100, 600])
@pytest.mark.parametrize("problems", [1, 3])
def test_a_gradient_with_repeated_and_constant_outputs(points, problems):
    rng, graph = np.random.default_rng(points), Graph()
    a, b, c, d = map(graph.parameter, range(4))
    x, z = map(graph.input, range(2))
    value = a * np.exp(-((x - b) ** 2) / np.sqrt(b)) * np.cos(z * b) + np.log(z) ** 2 + c + d
    columns = rng.uniform(0.5, 2, (2, problems, points))
    params = rng.uniform(0.5, 2, (3, 4))
    ours, theirs = both_ways(graph, [*graph.gradient(value, 4), value, x], params, columns)
    np.testing.assert_allclose(ours, theirs, rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize("seed", range(30))
def test_any_graph_of_sums_and_products_survives_fusing_and_reuse_of_registers(seed):
    rng, graph = np.random.default_rng(seed), Graph(simplify=bool(seed % 2))
    terms = [*map(graph.parameter, range(2)), *map(graph.input, range(2))]
    for _ in range(25):
        name = rng.choice(["add", "subtract", "multiply", "tanh", "negative"])
        recent = rng.geometric(0.3, len(OPERATIONS[name].partials)) % len(terms)
        terms.append(graph.apply(str(name), *(terms[-k] for k in recent)))
    outputs = [terms[-k] for k in rng.integers(1, 12, 3)]
    ours, theirs = both_ways(
        graph, outputs, rng.uniform(-1, 1, (2, 2)), rng.uniform(-1, 1, (2, 2, 300))
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-11)


def test_other_operations_are_left_to_numpy():
    graph = Graph()
    tape, out = Tape(graph, [np.log10(graph.input(0)) < 3]), np.empty((1, 1, 2))
    tape.run(np.empty((1, 0)), np.array([[[999.0, 1000.0]]]), out)
    assert out.ravel().tolist() == [1, 0]


def test_a_model_is_refused_too_few_inputs():
    x = np.random.default_rng(0).uniform(size=(2, 30))
    fit = misspec.fit("exp(a*x1) + b*x2", x, np.exp(x[0]) + x[1] ** 2, start=[1, 1])
    with pytest.raises(misspec.InputError, match="other inputs"):
        misspec.fit(fit.model, x[0], x[1], start=[1, 1])


def test_a_descent_is_the_same_in_stints_and_driven_from_python(monkeypatch):
    x = np.linspace(0, 4, 45)
    y = 2 * np.exp(-x / 1.3) + np.random.default_rng(0).normal(0, 0.1, (20, 45))
    y[::3, 5] = np.nan

    def params():
        return misspec.fit_many("a*exp(-x/tau) + c", x, y, start=[1, 9, 0], restarts=0).params

    whole = params()
    monkeypatch.setattr("misspec.solve.levenberg._STINT", 2 * y.size)
    np.testing.assert_array_equal(params(), whole)
    monkeypatch.setattr(Formula, "program", Model.program)
    np.testing.assert_array_equal(params(), whole)
