"""Whatever is done with a result before it is written, no cell loses its counts or gets another's."""

import tempfile
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import cytokey as ck
from cytokey.data import opening
from cytokey.io import stored_matrices
from tests.scale.checks import PIPELINE

pytestmark = pytest.mark.filterwarnings("ignore:.* names are not unique", "ignore:Writing zarr v2")

TYPING, MODES = (PIPELINE | {"steps": {name: step}} for name, step in PIPELINE["steps"].items())
CELLS = ck.simulate(60)[:, :110].copy()
COUNTS = CELLS.X.toarray()
# Zarr is slow for each array that it makes, and this result has the fewest.
SCORE = PIPELINE | {"steps": {"score": {"do": "score", "gene_sets": {"sets": {"some": list(CELLS.var_names[:30])}}}}}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(stored_matrices, "PIECE_VALUES", 500)


@pytest.fixture
def streaming(monkeypatch):
    monkeypatch.setattr(opening, "STREAM_ABOVE_BYTES", 0)


def numbered(layout=sp.csr_matrix, rows=slice(None)):
    """Cells and genes that know their place in COUNTS, whatever becomes of their names."""
    obs, var = pd.DataFrame({"n": range(60)}, CELLS.obs_names), pd.DataFrame({"n": range(110)}, CELLS.var_names)
    adata = ad.AnnData(layout(COUNTS), obs, var, layers={"twice": layout(2 * COUNTS)})
    adata.raw = adata
    return adata[rows].copy()


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def assert_own_counts(adata):
    own = COUNTS[adata.obs["n"]]
    np.testing.assert_array_equal(dense(adata.X), own[:, adata.var["n"]])
    np.testing.assert_array_equal(dense(adata.layers["twice"]), 2 * own[:, adata.var["n"]])
    np.testing.assert_array_equal(dense(adata.raw.X), own[:, CELLS.var_names.get_indexer(adata.raw.var_names)])


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def filtered_in_place(adata, rng):
    adata = adata.copy()
    adata._inplace_subset_obs(np.arange(adata.n_obs) != rng.integers(1, 9))  # As scanpy's filters do.
    return adata


def renamed(adata, rng):
    adata = adata.copy()
    adata.obs_names = rng.permutation(adata.obs_names)
    adata.var_names = adata.var_names.str.lower()
    return adata


CHANGES = {
    "run": lambda adata, _: ck.run(adata, SCORE).adata,
    "subset": lambda adata, rng: adata[rng.permutation(adata.n_obs) <= 0.7 * adata.n_obs],
    "shuffle": lambda adata, rng: adata[rng.permutation(adata.n_obs)],
    "resample": lambda adata, rng: adata[rng.integers(adata.n_obs, size=adata.n_obs)],
    "genes": lambda adata, rng: adata[:, rng.permutation(adata.n_vars)[2:]],
    "copy": lambda adata, _: adata.copy(),
    "filter": filtered_in_place,
    "rename": renamed,
    "concat": lambda adata, _: ad.concat([adata[::2], adata[1::2]], merge="first"),
}
WRITES = ("over the input", "to h5ad", "to zarr", "the input is replaced")


@given(
    st.sampled_from([["in.h5ad"], ["in.h5ad"], ["in.zarr"], ["in.h5ad", "more.h5ad"]]),
    st.sampled_from([sp.csr_matrix, sp.csc_matrix, np.asarray]),
    st.sampled_from([True, True, False]),
    st.lists(st.sampled_from([*CHANGES, *WRITES]), min_size=1, max_size=6),
    st.sampled_from(WRITES[:3]),
)
def test_every_written_cell_has_its_own_counts_or_nothing_is_written(names, layout, stream, actions, last):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        paths = [folder / name for name in names]
        for start, path in enumerate(paths):
            ck.write(numbered(layout, slice(start, None, len(paths))), path)
        adata, is_intact = opening.open_data(paths, stream=stream), True
        for action in ["run", *actions, last]:
            target = {"to h5ad": folder / "out.h5ad", "to zarr": folder / "out.zarr"}.get(action, paths[0])
            before = contents(folder)
            try:
                if action in CHANGES:
                    adata = CHANGES[action](adata, rng)
                elif action == "the input is replaced":
                    is_intact = False
                    ck.write(numbered(layout, slice(None, None, -1)), target, force=True)
                else:
                    ck.write(adata, target, force=True)
                    is_intact &= target != paths[0] or not adata.is_view
                    assert_own_counts(written := ck.read(target))
                    assert written.obs["n"].tolist() == adata.obs["n"].tolist()
            except ck.DataError:
                assert not is_intact
                assert contents(folder) == before


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("name", ["big.h5ad", "big.zarr"])
def test_a_subset_replaces_its_input_with_its_graph_and_embedding(tmp_path, name):
    whole = numbered()
    whole.obsp["links"] = sp.random(60, 60, 0.2, "csr", random_state=0)
    whole.varp["alike"], whole.obsm["X_pca"] = COUNTS.T @ COUNTS, COUNTS[:, :9] / 2
    ck.write(whole, path := tmp_path / name)
    cut = np.arange(60) % 3 > 0, slice(100, 5, -1)
    ck.write(ck.run(path, TYPING).adata[cut].copy(), path, force=True)
    written, expected = ck.read(path), whole[cut]
    assert_own_counts(written)
    for part, key in (("obsp", "links"), ("varp", "alike"), ("obsm", "X_pca")):
        np.testing.assert_array_equal(dense(getattr(written, part)[key]), dense(getattr(expected, part)[key]))
    assert "cytokey_source" not in {*written.obsm, *written.varm}


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("writer", ["write", "write_h5ad", "write_zarr"])
def test_anndatas_own_writers_keep_the_counts(tmp_path, writer):
    ck.write(numbered(), path := tmp_path / ("big.zarr" if "zarr" in writer else "big.h5ad"))
    getattr(ck.run(path, TYPING).adata[10:].copy(), writer)(path)
    assert_own_counts(written := ck.read(path))
    assert (written.n_obs, "cytokey" in written.obs) == (50, True)


@pytest.mark.usefixtures("streaming")
def test_results_of_several_runs_are_joined_with_their_own_counts(tmp_path):
    ck.write(numbered(rows=slice(30)), tmp_path / "a.h5ad")
    ck.write(numbered(rows=slice(30, None))[:, ::-1], tmp_path / "b.h5ad")
    joined = ad.concat([ck.run(tmp_path / name, TYPING).adata for name in ("b.h5ad", "a.h5ad")])
    joined.var["n"] = CELLS.var_names.get_indexer(joined.var_names)
    ck.write(joined, tmp_path / "both.h5ad")
    assert_own_counts(ck.read(tmp_path / "both.h5ad"))


@pytest.mark.usefixtures("streaming")
def test_data_without_counts_never_replaces_counts(tmp_path):
    ck.write(numbered(), path := tmp_path / "big.h5ad")
    result, before = ck.run(path, TYPING).adata, contents(tmp_path)
    with pytest.raises(ck.DataError, match="holds counts, and the data that would replace it has none"):
        ck.write(ad.AnnData(obs=result.obs, var=result.var), path, force=True)
    del result.obsm["cytokey_source"]
    with pytest.raises(ck.DataError, match="counts of this streamed data cannot be found"):
        ck.write(result, tmp_path / "other.h5ad")
    assert contents(tmp_path) == before


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("writer", ["write_h5ad", "write_zarr"])
def test_an_input_that_changed_is_not_paired_with_old_calls(tmp_path, writer):
    ck.write(numbered(), path := tmp_path / f"in.{writer[6:]}")
    result = ck.run(path, TYPING).adata
    getattr(numbered(rows=slice(None, None, -1)), writer)(path)
    with pytest.raises(ck.DataError, match="has changed since it was opened"):
        ck.write(result, tmp_path / "out.h5ad")
    assert not (tmp_path / "out.h5ad").exists()


def test_a_backed_file_that_was_replaced_is_refused(tmp_path):
    ck.write(numbered(), path := tmp_path / "in.h5ad")
    backed = ad.read_h5ad(path, backed="r")
    ck.write(numbered(rows=slice(None, None, -1)), path, force=True)
    with pytest.raises(ck.DataError, match="has changed since it was opened"):
        ck.run(backed, TYPING)


@pytest.mark.parametrize("stream", [True, False])
def test_two_runs_on_one_file_do_not_drop_each_others_results(tmp_path, stream):
    ck.write(numbered(), path := tmp_path / "in.h5ad")
    first, second = (ck.run(opening.open_data(path, stream=stream), spec).adata for spec in (TYPING, MODES))
    ck.write(first, path, force=True)
    with pytest.raises(ck.DataError, match="since it was opened"):
        ck.write(second[5:].copy(), path, force=True)
    ck.write(ck.run(opening.open_data(path, stream=stream), MODES).adata, path, force=True)
    assert set(ck.read(path).uns["cytokey"]["steps"]) == {"types", "programs"}


def test_what_a_colleague_saved_meanwhile_is_kept(tmp_path):
    ck.write(numbered(), path := tmp_path / "in.h5ad")
    mine = ck.run(ck.read(path)[1:].copy(), TYPING).adata
    theirs = numbered()
    theirs.obs["checked"] = True
    theirs.write_h5ad(path)
    with pytest.raises(ck.DataError, match="has changed since it was opened"):
        ck.write(mine, path, force=True)
    assert "checked" in ad.read_h5ad(path).obs


def test_ones_own_saving_and_deleting_is_no_conflict(tmp_path):
    ck.write(numbered(), path := tmp_path / "in.h5ad")
    mine = ck.run(ck.read(path), TYPING, key_added="trial").adata
    mine.write_h5ad(path)
    ck.write(mine, path, force=True)
    again = ck.read(path)
    del again.uns["trial"]
    ck.write(ck.run(again, TYPING).adata, path, force=True)
    assert {"trial", "cytokey"} & set(ck.read(path).uns) == {"cytokey"}


@pytest.mark.usefixtures("streaming")
def test_joined_subsets_are_written_with_their_counts(tmp_path):
    ck.write(original := numbered(), path := tmp_path / "in.h5ad")
    result = ck.run(path, TYPING).adata
    ck.write(ad.concat([result[20:30], result[:10]]), path, force=True)
    assert (original.X[[*range(20, 30), *range(10)]] != ck.read(path).X).nnz == 0
