"""The physical graph, and sums over it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cytokey.data import DataOptions, Dataset
from cytokey.engine import executor, ops, study
from cytokey.engine.space import REACH, Space
from cytokey.errors import DataError

GRID = np.indices((12, 12)).reshape(2, -1).T + np.random.default_rng(0).uniform(-0.2, 0.2, (144, 2))


def study_of(positions, options=None, batch=None, **obs):
    counts = np.random.default_rng(0).poisson(3, (len(positions), 30))
    adata = AnnData(counts, pd.DataFrame(obs, map(str, range(len(counts)))), obsm={"spatial": positions})
    return Dataset.of(adata, options or DataOptions()).study(batch=batch)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(2, 60), st.sampled_from([2, 3]), st.sampled_from([1e-6, 1, 1e5]))
def test_links_are_those_of_a_search_through_all_pairs_in_any_unit(seed, n_cells, n_axes, unit):
    rng = np.random.default_rng(seed)
    positions, slide = rng.standard_cauchy((n_cells, n_axes)), rng.integers(2, size=n_cells)
    expected = np.zeros((n_cells, n_cells))
    for rows in (rows for number in (0, 1) if len(rows := np.flatnonzero(slide == number)) > 1):
        distances = cdist(positions[rows], positions[rows]) + np.diag(np.full(len(rows), np.inf))
        last = np.sort(distances)[:, min(6, len(rows) - 1) - 1]
        expected[np.ix_(rows, rows)] = distances <= np.minimum(last, REACH * np.median(last))[:, None]
    assert np.array_equal(Space.of(positions * unit, slide).links().toarray(), expected)


def test_cells_without_a_place_of_their_own_have_no_neighbours():
    positions = GRID.copy()
    positions[:3], positions[3:13], positions[50] = np.nan, 5, positions[51]
    links = study_of(positions).space.links().toarray()
    assert not links[:13].any() and not links[:, :13].any()
    assert links[50, 51] and links[51, 50] and not links.diagonal().any()
    assert study_of(np.zeros((20, 2))).space is None


@pytest.mark.parametrize(
    ("column", "shift", "given", "is_linked"),
    [
        ("Run_Tissue_name", 0.1, {}, False),
        ("slide", 12, {}, False),
        ("patient", 0.1, {}, False),
        ("run", 0.1, {"batch": "run"}, False),
        ("piece", 0.1, {"options": DataOptions(slide="piece")}, False),
        ("fov", 0.1, {}, False),
        ("fov", 12, {"batch": "fov"}, True),
    ],
)
def test_no_link_joins_two_slides_but_fields_of_one_are_joined(column, shift, given, is_linked):
    positions = np.vstack([GRID, GRID + np.array([shift, 0])])
    links = study_of(positions, **given, **{column: np.repeat(["a", "b"], 144)}).space.links()
    assert bool(links[:144, 144:].nnz) == is_linked


def test_coordinates_can_be_switched_off_but_then_no_slide_can_be_named():
    assert study_of(GRID, DataOptions(spatial=False)).space is None
    with pytest.raises(DataError, match="switched off"):
        study_of(GRID, DataOptions(slide="slide", spatial=False))


def test_sums_over_neighbours_cross_blocks_and_reach_samples_workers_and_other_studies(monkeypatch):
    monkeypatch.setattr(study, "BLOCK_CELLS", 50)
    fitted, none = study_of(GRID), np.zeros(144, bool)
    sums = executor.nearby(fitted, "totals", ops.fact("total"))
    expected = fitted.space.links() @ fitted.whole.totals
    assert np.allclose(executor.score([sums], fitted, none)[sums], expected)
    assert np.allclose(executor.score([sums], study_of(GRID * 7), none)[sums], expected)
    sample = fitted.take(np.array([3, 70, 140])).subset(np.array([1, 2]))
    assert np.allclose(sums(pickle.loads(pickle.dumps(sample))), expected[[70, 140]])
    assert not executor.score([sums], study_of(GRID * np.nan), none)[sums].any()
