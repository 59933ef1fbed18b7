"""Spill-over, in a small tissue where each molecule's home is known."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score

import cytokey as ck
from cytokey.engine import study, unmixing
from cytokey.engine.profiles import admixtures, own_fractions
from cytokey.engine.sparse import as_counts

TYPES = ["tcell", "fibroblast", "epithelial"]
GROUPS = [*TYPES, "response", "division", "common", "silent"]
GENES = {group: [f"{group.upper()}{number}" for number in range(14)] for group in GROUPS}
HIERARCHY = {
    "levels": {"all": {"markers": {"types": {t: {"index": GENES[t][:3], "predictors": GENES[t][3:8]} for t in TYPES}}}},
    "states": {"dividing": {"index": GENES["division"][:4], "predictors": GENES["division"][4:]}},
}
SETS = {"kind": "gene_sets", "format": 1, "name": "sets", "sets": {name: GENES[name] for name in GROUPS[1:4]}}
STEPS = {
    "types": {"do": "typing", "hierarchy": HIERARCHY},
    "inside": {"do": "modes", "gene_sets": SETS, "within": ["tcell"]},
}
PIPELINE = {"kind": "pipeline", "format": 1, "name": "slide", "steps": STEPS}


def planted(side=42):
    """Every type responds in the left third of the slide, and only epithelial cells divide."""
    rng, n_cells = np.random.default_rng(0), side**2
    positions = np.indices((side, side)).reshape(2, -1).T + rng.uniform(-0.3, 0.3, (n_cells, 2))
    kind, responds = rng.choice(3, n_cells, p=[0.45, 0.4, 0.15]), positions[:, 0] < side / 3
    is_on = np.column_stack([kind[:, None] == np.arange(3), responds, kind == 2, np.ones(n_cells), np.zeros(n_cells)])
    made = rng.poisson(np.repeat(is_on * [3, 3, 3, 1.5, 4, 2, 0] + 0.01, 14, axis=1))
    given_away = rng.binomial(made, rng.beta(1, 3, (n_cells, 1)))
    taker = KDTree(positions).query(positions, 5)[1][np.arange(n_cells), rng.integers(1, 5, n_cells)]
    counts = made - given_away
    np.add.at(counts, taker, given_away)
    spill = np.bincount(taker, given_away.sum(axis=1) * (kind != kind[taker]), n_cells) / counts.sum(axis=1)
    obs = pd.DataFrame({"label": np.array(TYPES)[kind], "responds": responds, "spill": spill}).rename(index=str)
    var = pd.DataFrame(index=[gene for genes in GENES.values() for gene in genes])
    return AnnData(sp.csr_matrix(counts), obs, var, obsm={"spatial": positions})


SLIDE = planted()
IS_T = (SLIDE.obs["label"] == "tcell").to_numpy()


@pytest.fixture(scope="module")
def result():
    return ck.run(SLIDE.copy(), PIPELINE)


@pytest.fixture(scope="module")
def blind():
    return ck.run(SLIDE.copy(), PIPELINE, spatial=False).adata


def test_spill_over_and_its_source_are_found(result):
    obs = result.adata.obs
    assert np.corrcoef(obs["cytokey_types_spill"], obs["spill"])[0, 1] > 0.85
    foreign = {name: SLIDE[:, GENES[name]].X.sum(axis=1).A1 for name in TYPES[1:]}
    for source, other in (TYPES[1:], TYPES[:0:-1]):
        has_much = IS_T & (obs["cytokey_types"] == "tcell") & (foreign[source] > 5) & (foreign[other] < 2)
        assert (obs["cytokey_types_spill_type"][has_much] == source).mean() > 0.9


def test_the_neighbours_make_no_mode_and_a_response_in_a_patch_stays(result, blind):
    assert "fibroblast_mode1" in blind.obsm["cytokey_inside_modes"]
    modes = result.adata.obsm["cytokey_inside_modes"]
    assert list(modes) == ["response_mode1"]
    assert roc_auc_score(SLIDE.obs["responds"][IS_T], modes["response_mode1"][IS_T]) > 0.9
    assert set(GENES["fibroblast"]) <= set(result.steps["inside"].tables["left_out"]["gene"])


def test_modes_within_a_stored_typing_allow_for_it_too_but_published_ones_do_not(result):
    adata = result.adata.copy()
    ck.run(adata, SETS, within="tcell", key_added="later")
    np.testing.assert_allclose(adata.obsm["later_modes"], adata.obsm["cytokey_inside_modes"], atol=1e-5)
    published = ck.run(adata, SETS, within="tcell", key_added="later", method="published")
    assert "left_out" not in published.steps["modes"].tables


def test_a_neighbours_state_is_not_a_cells_own(result, blind):
    before, after = (data.obsm["cytokey_types_states"]["dividing"] for data in (blind, result.adata))
    beside_dividing = (blind.obs["cytokey_types"] == "tcell") & (SLIDE[:, GENES["division"]].X.sum(axis=1).A1 > 5)
    assert after[beside_dividing].sum() < 0.5 * before[beside_dividing].sum()


def test_probabilities_fall_where_a_cell_is_mixed_and_it_names_its_types(result, blind):
    before, after = (data.obsm["cytokey_types_probabilities"].max(axis=1) for data in (blind, result.adata))
    obs = result.adata.obs
    assert (before - after).min() >= 0
    assert (before - after)[obs["spill"] > 0.4].mean() > 0.1 > 10 * (before - after)[obs["spill"] == 0].mean()
    pairs, is_mixed = obs["cytokey_types_mixed_types"].astype(str), obs["cytokey_types_mixed"]
    assert is_mixed.equals(pairs != "none")
    assert is_mixed[obs["spill"] > 0.4].mean() > 0.8
    assert (
        np.mean(
            [label in pair.split(" + ") for label, pair in zip(obs["label"][is_mixed], pairs[is_mixed], strict=True)]
        )
        > 0.95
    )


@pytest.mark.filterwarnings("ignore:The matrix holds little but markers")
def test_a_mixed_cell_names_its_two_types_among_hundreds():
    rng, n_types = np.random.default_rng(0), 200
    kind, genes = rng.permutation(np.repeat(np.arange(n_types), 20)), np.arange(4 * n_types).reshape(n_types, 4)
    made = rng.poisson(30 * (kind[:, None] == genes.ravel() // 4))
    made[::10] += made[1::10] // 2
    places = np.column_stack(np.divmod(np.arange(len(kind)), 50)).astype(float)
    names = pd.DataFrame(index=[f"G{gene}" for gene in genes.ravel()])
    types = {f"t{number}": {"index": [f"G{gene}" for gene in own]} for number, own in enumerate(genes)}
    slide = AnnData(sp.csr_matrix(made), var=names, obsm={"spatial": places})
    obs = ck.run(slide, {"kind": "markers", "format": 1, "name": "many", "types": types}).adata.obs
    expected = np.array([{f"t{own}", f"t{other}"} for own, other in zip(kind[::10], kind[1::10], strict=True)])
    named, is_flagged = (obs[column].to_numpy()[::10] for column in ("cytokey_mixed_types", "cytokey_mixed"))
    assert is_flagged.mean() > 0.5
    assert [set(pair.split(" + ")) for pair in named[is_flagged]] == list(expected[is_flagged])


def test_corrected_counts_and_fold_changes_lose_the_neighbours_genes(result, blind):
    adata = result.adata.copy()
    ck.correct_spill(adata)
    assert (adata.X != SLIDE.X).nnz == 0
    kept = {
        name: (cells := adata[IS_T, GENES[name]]).layers["cytokey_types_corrected"].sum() / cells.X.sum()
        for name in TYPES[:2]
    }
    assert kept["fibroblast"] < 0.3 < 0.9 < kept["tcell"] <= 1
    raw, corrected, from_layer = (
        ck.tables.fold_changes(adata, "cytokey_types", **options).set_index(["group", "gene"])["mean"]
        for options in ({"correct_spill": False}, {}, {"layer": "cytokey_types_corrected", "assume_counts": True})
    )
    assert corrected["tcell", "FIBROBLAST0"] < 0.4 * raw["tcell", "FIBROBLAST0"]
    np.testing.assert_allclose(from_layer[corrected.index], corrected, rtol=1e-4)
    with pytest.raises(ck.DataError, match="no estimate of spill-over"):
        ck.correct_spill(blind)


def test_a_saved_model_agrees_in_small_blocks_and_any_unit_and_does_without_coordinates(
    result, blind, tmp_path, monkeypatch
):
    result.model.save(tmp_path / "model")
    monkeypatch.setattr(study, "BLOCK_CELLS", 500)
    moved = SLIDE[::-1].copy()
    moved.obsm["spatial"] = moved.obsm["spatial"] * 1e3 + 7
    ck.apply(moved, tmp_path / "model")
    np.testing.assert_allclose(
        moved.obs["cytokey_types_spill"][::-1], result.adata.obs["cytokey_types_spill"], atol=1e-3
    )
    del moved.obsm["spatial"]
    ck.apply(moved, tmp_path / "model")
    assert not moved.obs["cytokey_types_spill"].any()
    np.testing.assert_allclose(*(d.obsm["cytokey_types_probabilities"] for d in (moved[::-1], blind)), atol=1e-3)


def test_a_kind_that_holds_all_markers_of_another_is_taken_for_a_mixture():
    profiles = np.repeat(np.eye(5), 3, axis=0) + 0.01
    profiles[3:6, 0], profiles[6:8, 0] = 0.41, 0.9
    telltales = [{1: np.arange(3, 6), 2: np.arange(6, 9)}, {}, {}, {}, {}]
    expected = np.zeros((5, 5))
    expected[0, 1] = 0.4
    np.testing.assert_allclose(admixtures(profiles, np.arange(15), telltales), expected)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 999))
def test_the_kernels_agree_with_plain_arithmetic(seed):
    rng = np.random.default_rng(seed)
    profiles, sizes = rng.dirichlet(np.full(20, 0.5), 4).T + 1e-4, rng.uniform(20, 80, 4)
    counts, own, is_own = rng.poisson(2, (6, 20)), (own := rng.integers(4, size=6)), np.eye(4)[own]
    supply = rng.exponential(10, (6, 4)) * (rng.random((6, 4)) < 0.7)
    means, shapes = supply + is_own * sizes, np.where(is_own, unmixing.SIZE_SHAPE, unmixing.SUPPLY_SHAPE)
    amounts = means * (counts.sum(axis=1) / means.sum(axis=1))[:, None]
    for _ in range(unmixing.N_ROUNDS):
        claimed = amounts * (counts / (amounts @ profiles.T) @ profiles)
        amounts = (claimed + shapes) * means / (means + shapes)
    shares = claimed / counts.sum(axis=1, keepdims=True)
    sparse = as_counts(counts)
    np.testing.assert_allclose(
        unmixing.unmixed(sparse, own, supply, profiles, sizes, 1 - np.eye(4))["shares"], shares, atol=1e-4
    )
    fractions = own_fractions(sparse, own, shares[is_own > 0], shares * (1 - is_own), profiles)
    expected = (shares * is_own) @ profiles.T / (shares @ profiles.T)
    np.testing.assert_allclose(fractions, expected[counts > 0], rtol=1e-4)


def test_t_cells_on_a_real_slide_have_no_mode_of_the_tumours_genes(shared):
    adata = ck.read(shared / "data" / "xenium_breast.h5ad")
    ck.run(adata, "tissue")
    assert adata.obs["cytokey_mixed"][adata.obs["cytokey_best"] == "macrophage"].mean() > 0.7
    ck.run(adata, "hallmark", within="tcell")
    assert not {"KRT8", "PGR", "MUC1"} & set(ck.tables.contributing_genes(adata)["gene"])
    ck.run(adata, "hallmark", within="epithelial")
    assert "HALLMARK_G2M_CHECKPOINT_mode1" in adata.obsm["cytokey_modes"]


def test_a_response_stays_in_a_type_that_has_less_of_it_than_its_neighbours():
    adata = ck.run(ck.simulate(1500), "tissue").adata
    ck.run(adata, "hallmark", within="tcell")
    assert "HALLMARK_INTERFERON_ALPHA_RESPONSE_mode1" in adata.obsm["cytokey_modes"]


def test_it_is_said_when_spill_over_is_allowed_for_and_when_it_no_longer_can_be(result, blind):
    assert "Spill-over" in str(result) and "Spill-over" not in str(blind)
    adata = ck.run(planted(20), {"kind": "hierarchy", "format": 1, "name": "h", **HIERARCHY}).adata
    adata.uns.clear()
    with pytest.warns(UserWarning, match="not corrected for spill-over"):
        ck.tables.fold_changes(adata, "cytokey")


@pytest.mark.parametrize("spoil", [np.zeros_like, lambda positions: positions.astype(str), sp.csr_matrix])
def test_coordinates_that_place_no_cell_are_not_passed_over_in_silence(spoil):
    adata = SLIDE[:300].copy()
    adata.obsm["spatial"] = spoil(adata.obsm["spatial"])
    with pytest.warns(UserWarning, match="spill-over is not allowed for"):
        ck.run(adata, {"kind": "hierarchy", "format": 1, "name": "three", **HIERARCHY})
    assert "cytokey_spill" not in adata.obs


def test_a_table_of_coordinates_is_read_by_its_names(result):
    adata, (x, y) = SLIDE.copy(), SLIDE.obsm["spatial"].T
    adata.obsm["spatial"] = pd.DataFrame({"id": np.arange(len(x)), "Y": y, "area": x[::-1], "X": x}, adata.obs_names)
    spill = ck.run(adata, PIPELINE).adata.obs["cytokey_types_spill"]
    np.testing.assert_array_equal(spill, result.adata.obs["cytokey_types_spill"])


@pytest.mark.parametrize("other", ["no coordinates", "a table", "the same slide name"])
def test_each_file_keeps_its_own_places(tmp_path, other):
    files, paths = [SLIDE.copy(), SLIDE.copy()], [tmp_path / "a.h5ad", tmp_path / "b.h5ad"]
    places = files[1].obsm.pop("spatial")
    if other != "no coordinates":
        files[1].obsm["spatial"] = pd.DataFrame(places, SLIDE.obs_names, ["x", "y"]) if other == "a table" else places
    for file, path in zip(files, paths, strict=True):
        if other == "the same slide name":
            file.obs["slide"] = "1"
        file.write_h5ad(path)
    ck.write(ck.run(paths, PIPELINE).adata, tmp_path / "both.h5ad")
    joined = ck.read(tmp_path / "both.h5ad")
    assert np.corrcoef(joined.obs["cytokey_types_spill"][: SLIDE.n_obs], SLIDE.obs["spill"])[0, 1] > 0.6
    ck.to_squidpy(joined)
    assert joined.obsp["spatial_connectivities"][: SLIDE.n_obs, SLIDE.n_obs :].nnz == 0
