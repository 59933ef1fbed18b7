"""Operations give what numpy gives on the plain counts."""

import numpy as np
import pytest

import cytokey as ck
from cytokey.data import DataOptions, Dataset
from cytokey.engine import ops
from cytokey.engine.model import Score
from cytokey.engine.neighbours import NeighbourSearch
from cytokey.engine.op import OPERATIONS

CELLS = Dataset.of(ck.simulate(50), DataOptions()).cells(np.arange(50))
FEATURES = np.arange(5)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x + 1,
        lambda x: np.exp(-x),
        lambda x: np.log1p(x) ** 2,
        lambda x: np.log(1 + np.sqrt(x)),
        lambda x: (x == 0) | ~(x <= 1),
        lambda x: (x != 0) & (x >= 0.5),
        lambda x: abs(1 - x) / np.maximum(x, 2) * x,
    ],
)
def test_arithmetic_on_sparse_counts_reaches_the_zeros(formula):
    counts = CELLS.counts.toarray()
    plain = 100 * counts[:, FEATURES] / counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(formula(ops.select(FEATURES, 100))(CELLS), formula(plain), rtol=1e-4, atol=1e-6)


def test_a_flag_takes_names():
    score = Score(ops.fact("total") > np.median(CELLS.totals), ["low", "high"])
    assert list(score.as_column(score.op(CELLS))) == list(
        np.where(CELLS.totals > np.median(CELLS.totals), "high", "low")
    )


def test_an_operation_holds_its_version_and_its_defaults(monkeypatch):
    monkeypatch.setattr("cytokey.engine.op.OPERATIONS", dict(OPERATIONS))

    @ops.operation(version=2)
    def times(cells, factor=3):
        return cells.totals * factor

    assert (times().operation, times().arguments) == ("tests.times/2", {"factor": 3})
    np.testing.assert_array_equal(times()(CELLS), 3 * CELLS.totals)


def test_excess_sums_what_log_ratios_have_beyond_one():
    rng, values = np.random.default_rng(0), ops.select(np.arange(400), 3000)
    table, index, slack = rng.random((3, 400)), rng.integers(3, size=50), 0.1 + rng.random(50)
    ratios = (values(CELLS).toarray() + slack[:, None]) / (table[index] + slack[:, None])
    plain = np.maximum(np.log(ratios) - 1, 0).sum(axis=1)
    assert plain.min() > 100
    np.testing.assert_allclose(ops.excess(values, table, index, slack)(CELLS), plain, rtol=1e-4)


def test_links_by_closeness_weigh_the_nearest_most():
    points = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
    search = NeighbourSearch.among(points, np.random.default_rng(0))
    squares = ((points[:, None] - points) ** 2).sum(axis=2) + 1e9 * np.eye(50)
    plain = np.exp(-squares / 0.5) * (squares <= np.sort(squares, axis=1)[:, [3]])
    links = ops.link_by_closeness(points, search, 4, np.arange(50), 50, 0.5)(CELLS)
    np.testing.assert_allclose(links.toarray(), plain / plain.sum(axis=1, keepdims=True), atol=1e-4)
