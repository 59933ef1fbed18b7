"""What both methods promise, on a simulated tissue."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import cytokey as ck

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
both_methods = pytest.mark.parametrize("method", ["refined", "published"])


def markers(**types):
    return {"kind": "markers", "format": 1, "name": "test", "types": types}


def share(adata, label, call, column="cytokey"):
    return np.mean(adata.obs[column][adata.obs["label"] == label] == call)


def assert_is_coherent(adata):
    joint, parents = adata.obsm["cytokey_probabilities"], adata.uns["cytokey"]["types"]["parent"]
    assert np.isfinite(joint.to_numpy()).all() and (joint.to_numpy() >= 0).all()
    assert np.isfinite(adata.obsm["cytokey_metagenes"].to_numpy()).all()
    assert not adata.obs.filter(like="cytokey").isna().any(axis=None)
    for parent, children in parents.groupby(parents).groups.items():
        assert (joint[children].sum(axis=1) <= (joint[parent] if parent else 1) + 1e-5).all()


@pytest.mark.parametrize(("method", "floor"), [("refined", 0.97), ("published", 0.85)])
def test_lineages_are_found(tissue, method, floor):
    ck.run(tissue, "tissue", method=method)
    assert_is_coherent(tissue)
    for label in ("epithelial", "fibroblast", "endothelial", "mural"):
        assert share(tissue, label, label, "cytokey_depth1") > floor
    assert share(tissue, "cd8t", "immune", "cytokey_depth1") > floor


@both_methods
def test_a_new_threshold_equals_a_run_at_that_threshold(tissue, method, tmp_path):
    direct = tissue.copy()
    ck.run(direct, "tissue", method=method, threshold=0.999)
    ck.run(tissue, "tissue", method=method)
    tissue.write_h5ad(tmp_path / "typed.h5ad")
    again = ad.read_h5ad(tmp_path / "typed.h5ad")
    ck.set_threshold(again, 0.999)
    pd.testing.assert_frame_equal(again.obs, direct.obs)
    pd.testing.assert_frame_equal(
        again.uns["cytokey"]["types"], direct.uns["cytokey"]["types"], check_dtype=False, check_categorical=False
    )
    assert again.uns["cytokey"]["steps"]["typing"]["hash"] == direct.uns["cytokey"]["steps"]["typing"]["hash"]
    assert (again.obs["cytokey"].astype(str) != tissue.obs["cytokey"].astype(str)).any()
    with pytest.raises(ck.CytokeyError, match="threshold"):
        ck.set_threshold(again, 1.5)
    with pytest.raises(ck.CytokeyError, match="view"):
        ck.set_threshold(again[:10], 0.5)


@both_methods
def test_a_share_of_zero_makes_a_type_absent_and_a_larger_share_wins_ties(tissue, pipeline, method):
    twins = markers(
        a={"index": ["CD3D", "CD3E"]}, b={"index": ["CD3E", "CD2"]}, other={"index": ["EPCAM", "DCN", "KRT8"]}
    )

    forced = {"test_presence": False} if method == "refined" else {}

    def mass_of_a(**shares):
        ck.run(tissue, pipeline(twins, method=method, priors={"shares": shares}, **forced))
        return tissue.obsm["cytokey_probabilities"]["a"].sum()

    assert mass_of_a(a=0.3, b=0.01) > 1.5 * mass_of_a(a=0.01, b=0.3)
    assert mass_of_a(a=0) == 0
    assert tissue.uns["cytokey"]["types"].loc["a", "status"] == "absent"


@both_methods
def test_a_cluster_is_subtyped_and_other_cells_are_left_alone(tissue, pipeline, method):
    is_t = tissue.obs["label"].isin(["cd4t", "cd8t"])
    tissue.obs["leiden"] = pd.Categorical(np.where(is_t, "6", "0"))
    tissue.obs["is_t"] = is_t * 0.8
    kinds = markers(cd4t={"index": ["CD4", "CD40LG"], "predictors": ["IL7R"]}, cd8t={"index": ["CD8A", "CD8B"]})
    ck.run(tissue, pipeline(kinds, method=method, start={"column": "leiden", "values": [6]}))
    assert min(share(tissue, "cd4t", "cd4t"), share(tissue, "cd8t", "cd8t")) > 0.9
    assert set(tissue.obs["cytokey_best"][~is_t]) == {"unknown"}

    ck.run(tissue, pipeline(kinds, method=method, start={"column": "is_t"}))
    assert tissue.obsm["cytokey_probabilities"].sum(axis=1).max() == pytest.approx(0.8, abs=1e-3)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"column": "lable", "values": ["nk"]}, "Did you mean 'label'"),
        ({"column": "label", "values": ["NK"]}, "No cell has 'NK'.*Did you mean 'nk'"),
        ({"column": "label"}, "must hold a probability"),
    ],
)
def test_a_wrong_start_is_explained(tissue, pipeline, start, message):
    with pytest.raises(ck.CytokeyError, match=message):
        ck.run(tissue, pipeline(start=start))
    assert "cytokey" not in tissue.obs


@both_methods
def test_proteins_tell_apart_what_rna_cannot(tissue, method):
    rng = np.random.default_rng(0)
    t_cells = tissue[tissue.obs["label"] == "cd4t"].copy()
    is_naive = rng.random(t_cells.n_obs) < 0.5
    levels = np.column_stack([np.where(is_naive, 400, 15), np.where(is_naive, 15, 400)])
    t_cells.obsm["protein"] = pd.DataFrame(rng.poisson(levels), t_cells.obs_names, ["CD45RA", "CD45RO"])
    kinds = markers(
        naive={"index": ["protein:CD45RA"], "predictors": ["CD3D"]},
        memory={"index": ["protein:CD45RO"], "predictors": ["CD3D"]},
    )
    ck.run(t_cells, kinds, method=method)
    assert np.mean((t_cells.obs["cytokey_best"] == "naive") == is_naive) > 0.9


@both_methods
def test_a_negative_marker_speaks_against_a_type(tissue, pipeline, method):
    def score_of_cd8_cells(**fields):
        level = markers(t={"index": ["CD3D", "CD4"], **fields}, other={"index": ["EPCAM"]})
        alone = {"lag_index": False, "lag_predictors": False} if method == "published" else {}
        ck.run(tissue, pipeline(level, method=method, **alone))
        return tissue.obsm["cytokey_metagenes"]["t"][tissue.obs["label"] == "cd8t"].mean()

    assert score_of_cd8_cells(negative=["CD8A", "CD8B"]) < score_of_cd8_cells() - 0.1


@both_methods
def test_a_type_yields_where_cells_show_both(tissue, method):
    def called_antigen(**fields):
        antigen = {"index": ["CD74", "HLA-DRA"], "predictors": ["HLA-DPA1"], **fields}
        ck.run(tissue, markers(antigen=antigen, b={"index": ["MS4A1", "CD79A", "CD3D"]}), method=method, spatial=False)
        return tissue.obsm["cytokey_probabilities"]["antigen"][tissue.obs["label"] == "bcell"].mean()

    assert called_antigen(yields_to=["b"]) < called_antigen() - 0.1


@both_methods
def test_a_given_graph_is_used_and_its_scale_and_diagonal_do_not_matter(tissue, method):
    def probabilities(graph):
        tissue.obsp["mine"] = graph
        ck.run(tissue, "tissue", method=method, graph="mine")
        return tissue.obsm["cytokey_probabilities"].to_numpy()

    labels = tissue.obs["label"].cat.codes.to_numpy()
    chance = np.random.default_rng(0).random((tissue.n_obs,) * 2)
    by_type = sp.csr_array((labels[:, None] == labels) & (chance < 0.2), dtype=float)
    np.testing.assert_allclose(
        probabilities(by_type), probabilities(4 * by_type + sp.eye_array(tissue.n_obs)), atol=0.02
    )
    assert np.abs(probabilities(by_type) - probabilities(sp.csr_array(chance < 0.01))).max() > 0.3
    with pytest.raises(ck.CytokeyError, match="negative"):
        probabilities(-by_type)


def test_without_lags_the_published_method_builds_no_graph(tissue, pipeline):
    spec = pipeline(method="published", lag_index=False, lag_predictors=False)
    assert "graph" not in ck.compile(spec).graph
    assert set(ck.run(tissue, spec).steps["typing"].tables["coefficients"]["term"]) == {"own marker"}


def test_one_level_by_itself_equals_its_run(tissue):
    level = markers(t={"index": ["CD3D", "CD3E"]}, epithelial={"index": ["EPCAM", "KRT8"]}, off={"index": ["INS"]})
    metagenes = ck.metagenes(tissue, level)
    probabilities = ck.mixture(metagenes)
    assert "cytokey" not in tissue.obs
    result = ck.run(tissue, level, method="published")
    pd.testing.assert_frame_equal(metagenes.scores, tissue.obsm["cytokey_metagenes"][["t", "epithelial"]])
    pd.testing.assert_frame_equal(metagenes.coefficients, result.steps["typing"].tables["coefficients"])
    pd.testing.assert_frame_equal(probabilities, tissue.obsm["cytokey_probabilities"])


GENES = ["CD3D", "CD3E", "CD4", "CD8A", "EPCAM", "KRT8", "DCN", "ACTB"]
SMALL = {
    "kind": "hierarchy",
    "format": 1,
    "name": "small",
    "levels": {
        "top": {"markers": {"types": {"t": {"index": GENES[:2]}, "e": {"index": GENES[4:6], "negative": ["DCN"]}}}},
        "kind": {"parent": "t", "markers": {"types": {"cd4": {"index": ["CD4"]}, "cd8": {"index": ["CD8A"]}}}},
    },
}


@both_methods
@settings(max_examples=80)
@pytest.mark.filterwarnings("ignore:The matrix holds little but markers")
@given(
    n_cells=st.integers(1, 90),
    n_kinds=st.integers(1, 4),
    scale=st.sampled_from([0.05, 1, 30, 1e6]),
    is_noisy=st.booleans(),
    n_batches=st.integers(1, 3),
    seed=st.integers(0, 999),
)
def test_any_small_matrix_gives_coherent_probabilities(method, n_cells, n_kinds, scale, is_noisy, n_batches, seed):
    rng = np.random.default_rng(seed)
    rates = (scale * rng.gamma(0.4, size=(n_kinds, 8)) * (rng.random((n_kinds, 8)) < 0.7))[
        rng.integers(n_kinds, size=n_cells)
    ]
    counts = rng.poisson(rates) if is_noisy else rates.round()
    counts[0, -1] += 1
    obs = pd.DataFrame({"batch": rng.integers(n_batches, size=n_cells)}, [f"c{n}" for n in range(n_cells)])
    adata = ad.AnnData(counts, obs, pd.DataFrame(index=GENES))
    ck.run(adata, SMALL, method=method, batch="batch")
    assert_is_coherent(adata)
    assert set(adata.obs["cytokey_best"][counts.sum(axis=1) == 0]) <= {"unknown"}


def test_the_published_method_refuses_a_level_beyond_its_limit(tissue):
    types = {f"type{number}": {"index": list(tissue.var_names[number:][:51])} for number in range(10)}
    with pytest.raises(ck.CytokeyError, match=r"510 index markers.*limit is 500"):
        ck.run(tissue, markers(**types), method="published")


def test_a_level_of_too_many_types_is_refused(tissue):
    with pytest.raises(ck.CytokeyError, match=r"501 types, and the limit is 500"):
        ck.run(tissue, markers(**{f"type{number}": {"index": ["EPCAM"]} for number in range(501)}))
