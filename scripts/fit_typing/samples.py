"""The samples that users bring, cut from a study: whole, tiny, lopsided, pure, shallow, on a panel, or for a model."""

from collections.abc import Iterator
from typing import NamedTuple

import anndata as ad
import numpy as np
import scipy.sparse as sp

from scripts.fit_typing.lists import built_in_markers
from scripts.fit_typing.studies import Study

MIN_CLASS = 30


class Sample(NamedTuple):
    kind: str
    fitted: ad.AnnData

    new: ad.AnnData | None = None
    """The cells that the fit is applied to, if they are not its own."""


def samples_of(study: Study, rng: np.random.Generator) -> Iterator[Sample]:
    cells = study.cells()
    classes, step = cells.obs["class"].to_numpy(), 1 if study.file else 2
    labelled, sizes = np.flatnonzero(classes != ""), cells.obs["class"][classes != ""].value_counts()
    large, has_counts = list(sizes.index[sizes >= MIN_CLASS]), cells.n_vars and not (cells.X.data % 1).any()

    yield Sample("whole", cells)
    for size in (20, 40, 40, 40, 60, 100, 300)[::step]:
        yield Sample("small", cells[rng.choice(labelled, size, replace=False)])
    many = np.flatnonzero(classes == sizes.index[0])
    for _ in range(3 if len(many) >= 200 else 0):
        few = rng.permutation(np.setdiff1d(labelled, many))[: len(many) // 19]
        yield Sample("lopsided", cells[np.concatenate([few, many])])
    for name in large[::step]:
        yield Sample("pure", cells[classes == name][:500])
        yield Sample("unseen", cells[classes != name][:2500], cells[classes == name][:150])
    for _ in range(4):
        kept = rng.choice(large, max(2, int(len(large) * rng.uniform(0.25, 0.8))), replace=False)
        yield Sample("part", cells[np.isin(classes, kept)][:1500])

    first, second = cells[: cells.n_obs // 2][:1500], cells[cells.n_obs // 2 :][:800]
    yield Sample("applied", first, second)
    if "batch" in cells.obs and cells.obs["batch"].nunique() > 1:
        in_largest = (cells.obs["batch"] == cells.obs["batch"].mode()[0]).to_numpy()
        for is_fitted in (in_largest, ~in_largest):
            yield Sample("applied", cells[is_fitted][:2000], cells[~is_fitted][:800])
    if has_counts:
        yield Sample("applied", first, _thinned(second, 0.6 * rng.lognormal(0, 0.35, cells.n_vars), rng))
        yield Sample("shallow", _thinned(cells[:2000], np.full(cells.n_vars, 0.25), rng))
    for n_markers, n_others in ((60, 20), (150, 150), (300, 600)) if has_counts and cells.n_vars > 500 else ():
        yield Sample("panel", _on_panel(cells[:2000], n_markers, n_others, rng))


def _thinned(cells: ad.AnnData, kept: np.ndarray, rng: np.random.Generator) -> ad.AnnData:
    counts = sp.csr_matrix(cells.X, copy=True)
    counts.data = rng.binomial(counts.data.astype(int), np.minimum(kept, 1)[counts.indices]).astype(np.int32)
    counts.eliminate_zeros()
    return ad.AnnData(counts, cells.obs, cells.var)[counts.getnnz(axis=1) > 0]


def _on_panel(cells: ad.AnnData, n_markers: int, n_others: int, rng: np.random.Generator) -> ad.AnnData:
    detected, is_marker = cells.X.getnnz(axis=0) / cells.n_obs, cells.var_names.str.upper().isin(built_in_markers())
    markers = rng.permutation(np.flatnonzero(is_marker & (detected > 0.003)))[:n_markers]
    others = rng.permutation(np.flatnonzero(~is_marker & (detected > 0.01)))[:n_others]
    cells = cells[:, np.sort(np.concatenate([markers, others]))]
    return cells[cells.X.getnnz(axis=1) > 0]
