"""Operations give what numpy gives on the plain counts."""

import numpy as np
import pytest

import cytokey as ck
from cytokey.data import DataOptions, Dataset
from cytokey.engine import ops
from cytokey.engine.model import Score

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
    monkeypatch.setattr(ops, "OPERATIONS", dict(ops.OPERATIONS))

    @ops.operation(version=2)
    def times(cells, factor=3):
        return cells.totals * factor

    assert (times().operation, times().arguments) == ("tests.times/2", {"factor": 3})
    np.testing.assert_array_equal(times()(CELLS), 3 * CELLS.totals)
