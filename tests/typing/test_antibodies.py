"""Typing by antibodies alone, and by stains beside the RNA."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cytokey as ck
from cytokey.data import DataOptions, Dataset
from cytokey.engine.graph import Embedding
from cytokey.engine.intensities import otsu

ON = {
    "epithelial": ["PanCK", "E-cadherin"],
    "endothelial": ["CD31", "Vimentin"],
    "fibroblast": ["Vimentin"],
    "cd4t": ["CD45", "CD3e", "CD4"],
    "cd8t": ["CD45", "CD3e", "CD8a"],
    "bcell": ["CD45", "CD20"],
    "macrophage": ["CD45", "CD68"],
}
CHANNELS = [*dict.fromkeys(name for names in ON.values() for name in names), "aSMA", "CD56", "DAPI"]


def stained(n_cells=900, shares=(1,) * 7):
    """No cell has aSMA or CD56. Each channel has a gain of its own."""
    rng = np.random.default_rng(0)
    truth = rng.choice(list(ON), n_cells, p=np.divide(shares, sum(shares)))
    is_on = np.array([np.isin(CHANNELS, ON[name]) for name in truth])
    values = (1 + 14 * is_on) * rng.lognormal(0, 0.4, is_on.shape) * rng.uniform(5, 50, len(CHANNELS))
    return pd.DataFrame(values, map(str, range(n_cells)), CHANNELS), truth


def cells(table, **obs):
    return ad.AnnData(obs=pd.DataFrame(obs, table.index), obsm={"protein": table})


def calls(adata, hierarchy="tissue-protein"):
    return ck.run(adata, hierarchy).adata.obs["cytokey"].to_numpy(str)


SCALES = {
    "raw": lambda table: table,
    "arcsinh": lambda table: np.arcsinh(table / 5),
    "below zero": lambda table: table - table.median(),
    "z-scored logs": lambda table: (np.log(table) - np.log(table).mean()) / np.log(table).std(),
    "0 to 1": lambda table: table / table.max(),
}


@pytest.mark.parametrize("scale", SCALES)
def test_any_scale_gives_the_planted_types_and_no_others(scale):
    table, truth = stained()
    called = calls(cells(SCALES[scale](table)))
    assert np.mean(called == truth) > 0.96
    assert np.isin(called, ["mural", "nk"]).mean() < 0.005


def test_a_channel_may_be_on_in_nearly_all_cells():
    table, truth = stained(shares=(95, 0, 0, 0, 0, 5, 0))
    assert np.mean(calls(cells(table)) == truth) > 0.96


def test_a_type_is_found_by_one_of_its_several_markers():
    table, truth = stained()
    types = {"b": {"index": [f"protein:{name}" for name in ("CD20", "CD31", "CD68", "PanCK")]}}
    types["t"] = {"index": ["protein:CD3"]}
    called = calls(cells(table), {"kind": "markers", "format": 1, "name": "loose", "types": types})
    assert np.mean(called[truth == "bcell"] == "b") > 0.9


def test_a_marker_that_cuts_across_the_types_is_no_noise():
    table, _ = stained()
    is_cycling = np.arange(len(table)) % 5 == 0
    table["Ki67"] = table["CD56"] * (1 + 14 * is_cycling)
    spec = {"kind": "markers", "format": 1, "name": "cycle", "types": {"cycling": {"index": ["protein:Ki67"]}}}
    assert ck.run(cells(table), spec).adata.obsm["cytokey_probabilities"]["cycling"][is_cycling].mean() > 0.85


def test_each_slide_has_its_own_gain_though_one_lacks_a_type(tmp_path):
    table, truth = stained()
    slide = np.where((np.arange(len(table)) % 2 == 1) & (truth != "bcell"), "dim", "bright")
    adata = cells(table.mul(np.where(slide == "dim", 0.1, 1), axis=0), slide=slide)
    ck.run(adata, "tissue-protein").model.save(tmp_path / "model.cytokey")
    assert np.mean(adata.obs["cytokey"] == truth) > 0.96

    dim = cells(adata.obsm["protein"][slide == "dim"].iloc[:, ::-1], slide="dim")
    ck.apply(dim, tmp_path / "model.cytokey")
    np.testing.assert_allclose(
        dim.obsm["cytokey_probabilities"], adata.obsm["cytokey_probabilities"][slide == "dim"], atol=0.01
    )


def test_antibodies_in_x_are_streamed(tmp_path):
    table, truth = stained()
    ad.AnnData((table - table.mean()).astype(np.float32)).write_h5ad(tmp_path / "cells.h5ad")
    assert np.mean(calls(ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")) == truth) > 0.96


@pytest.mark.parametrize("source", ["X", "table"])
def test_columns_named_like_genes_may_be_said_to_be_antibodies(tmp_path, source):
    table, truth = stained(300)
    table = (table[["PanCK", "CD45"]] - 50).set_axis(["SOX10", "GFAP"], axis=1)
    table.to_csv(path := tmp_path / "cells.csv", index=False)
    spec = {"kind": "markers", "format": 1, "name": "glia", "types": {"glia": {"index": ["protein:SOX10"]}}}
    data = ad.AnnData(table) if source == "X" else path
    with pytest.raises(ck.DataError, match='proteins="X"'):
        ck.run(data, spec)
    result = ck.run(data, spec, proteins="X")
    assert np.mean((result.adata.obs["cytokey"] == "glia") == (truth == "epithelial")) > 0.96
    with pytest.raises(ck.DataError, match="antibodies alone"):
        ck.tables.fold_changes(result.adata)


@pytest.mark.parametrize("planted", ["cd8t", "epithelial"])
def test_one_type_alone_is_named_where_off_reads_zero(planted):
    table, truth = stained(3500)
    is_on = np.isin(CHANNELS, ON[planted])
    counts = np.random.default_rng(0).poisson(np.where(is_on, 100, 1) * table[truth == planted] / table.median().mean())
    counts = np.where(is_on, counts, counts * (np.random.default_rng(1).random(counts.shape) < 0.5))
    assert np.mean(calls(cells(pd.DataFrame(counts, table.index[truth == planted], CHANNELS))) == planted) > 0.95


@pytest.mark.parametrize("scale", ["raw", "z-scored logs"])
def test_one_type_alone_is_unknown_where_off_has_a_background(scale):
    table, truth = stained(3500)
    spread = np.random.default_rng(1).lognormal(0, 0.6, table.shape)
    with pytest.warns(UserWarning, match="as in a sample of one type"):
        assert set(calls(cells(SCALES[scale]((table * spread)[truth == "bcell"])))) == {"unknown"}


@pytest.mark.parametrize(("label", "lineage"), [("CD4 T", "tcell"), ("Monocyte", "monocyte"), ("IgM+ B", "bcell")])
def test_sorted_blood_cells_typed_alone_get_no_other_lineage(shared, label, lineage):
    adata = ad.read_h5ad(shared / "data/cytof_pbmc_mem.h5ad")
    called = ck.run(adata[adata.obs["label"] == label][:1000].copy(), "immune-protein").adata.obs["cytokey_depth1"]
    assert (called == lineage).mean() > 0.85
    assert called.isin([lineage, "unknown"]).mean() > 0.98


def test_monocytes_of_cite_seq_stay_monocytes_though_they_have_cd141(shared):
    obs = ck.run(ad.read_h5ad(shared / "data/teaseq_pbmc.h5ad"), "immune-protein").adata.obs
    called = obs["cytokey_depth1"][obs["label"].str.startswith("Mono")]
    assert (called == "monocyte").mean() > 0.9
    assert called.isin(["monocyte", "unknown"]).mean() > 0.97


def test_a_negative_marker_rules_a_type_out_and_a_remainder_takes_the_rest():
    table, truth = stained()
    types = {"stroma": {"index": ["protein:VIM"], "negative": ["protein:CD31"]}, "other": {"remainder": True}}
    called = calls(cells(table), {"kind": "markers", "format": 1, "name": "stroma", "types": types})
    assert np.mean(called == np.where(truth == "fibroblast", "stroma", "other")) > 0.96


def test_neighbours_are_found_without_dna_and_controls():
    table = stained(100)[0].assign(**{"Ms IgG1": 1.0, "Ir191Di": 2.0, "Blank 2": 3.0})
    sample = Dataset.of(cells(table), DataOptions()).cells(np.arange(100))
    assert list(table.columns[Embedding.of(sample, np.random.default_rng(0)).features]) == CHANNELS[:-1]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n_cells", [1, 12])
def test_few_cells_and_flat_channels_give_probabilities(n_cells):
    adata = cells(stained(n_cells)[0].assign(CD20=0.0, CD68=7.0))
    assert not {"bcell", "macrophage"} & set(calls(adata))
    assert np.isfinite(adata.obsm["cytokey_probabilities"].to_numpy()).all()


def test_a_gap_is_refused_by_its_antibody():
    table = stained(30)[0]
    with pytest.raises(ck.DataError, match="'CD4' has missing"):
        calls(cells(table.assign(CD4=table["CD4"].shift())))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.floats(-100, 100), min_size=2, max_size=20))
def test_otsu_leaves_the_least_variance(values):
    ordered = np.sort(values)
    left = [cut * ordered[:cut].var() + ordered[cut:].size * ordered[cut:].var() for cut in range(1, len(values))]
    (cut,), (mean,) = otsu(ordered[:, None])
    assert left[cut - 1] == pytest.approx(min(left), abs=1e-6)
    assert mean == pytest.approx(ordered[cut:].mean(), abs=1e-6)


@pytest.mark.filterwarnings("ignore:typing")
def test_a_stain_is_a_marker_only_where_a_list_names_it():
    plain = ck.simulate(300)
    with_stain, is_bright = plain.copy(), np.arange(300) % 3 == 0
    with_stain.obs["Mean.PanCK"] = (100 + 3000 * is_bright) * np.random.default_rng(0).lognormal(0, 0.2, 300)
    assert ck.run(with_stain, "tissue").model.features == tuple(plain.var_names)
    bright = {"kind": "markers", "format": 1, "name": "bright", "types": {"bright": {"index": ["protein:CK"]}}}
    assert ck.check(with_stain, bright).matches["feature"].tolist() == ["protein:PanCK"]
    model = ck.run(with_stain, bright, genes="listed").model
    assert np.mean((ck.apply(with_stain.copy(), model).adata.obs["cytokey"] == "bright") == is_bright) > 0.96


@pytest.mark.parametrize("hierarchy", ["tissue-protein", "immune-protein"])
def test_a_real_slide_has_t_cells_and_few_leukocytes_in_its_epithelium(shared, hierarchy):
    adata = ck.read(shared / "data/vendor/S01_prot")
    called, table = calls(adata, hierarchy), adata.obsm["protein"]
    assert np.isin(called, ["tcell", "cd4t", "cd8t"])[(table["CD3"] > 150) & (table["CD20"] < 400)].mean() > 0.7
    assert np.isin(called, ["epithelial", "unknown"])[table["Channel-PanCK"] > 1600].mean() > 0.9


def test_sorted_samples_are_not_taken_for_slides_of_other_gains(shared):
    adata = ad.read_h5ad(shared / "data/cytof_pbmc_mem.h5ad")[:3000].copy()
    together = ck.run(adata, "immune-protein").adata.obs["cytokey"].astype(str)
    adata.obs["sample"] = adata.obs["label"]
    assert (ck.run(adata, "immune-protein").adata.obs["cytokey"].astype(str) == together).mean() > 0.9


def test_genes_are_not_missed_in_antibody_data_and_a_type_is_no_unknown_group(shared):
    result = ck.run(ad.read_h5ad(shared / "data" / "cytof_pbmc_mem.h5ad"), "immune-protein")
    assert "CD3D" not in str(result)
    assert (result.adata.obs["cytokey_unknown_group"] != "none").mean() < 0.05
    assert result.adata.obs["cytokey_mixed"].mean() < 0.05


@pytest.mark.parametrize("prefix", ["", "protein:"])
@pytest.mark.parametrize("function", [ck.run, ck.score])
def test_gene_sets_are_refused_without_rna(function, prefix):
    sets = {"kind": "gene_sets", "format": 1, "name": "t", "sets": {"t": [f"{prefix}CD3", f"{prefix}CD4"]}}
    with pytest.raises(ck.DataError, match="gene sets need RNA"):
        function(cells(stained()[0]), sets)


@pytest.mark.parametrize("n_others", [0, 15])
def test_a_slide_keeps_its_names_where_a_third_of_the_cells_have_no_marker(shared, n_others):
    adata = ad.read_h5ad(shared / "data/codex_crc_schurch.h5ad")
    panel = ["CD45", "CD3", "CD4", "CD8", "CD20", "CD68", "FOXP3", "Cytokeratin", "CD31", "CD163"]
    others = adata.obsm["protein"].columns.drop([*panel, "aSMA"])[:n_others]
    adata.obsm["protein"] = adata.obsm["protein"][[*panel, *others]]
    called, labels = ck.run(adata, "tissue-protein").adata.obs["cytokey_depth2"], adata.obs["label"]
    assert (called[labels.str.contains("T cells")] == "tcell").mean() > 0.75
    assert (called[labels == "smooth muscle"] == "unknown").mean() > 0.7


def test_each_of_hundreds_of_slides_has_its_own_gain():
    table, truth = stained(60_000)
    slide = np.arange(len(table)) % 500
    gains = np.random.default_rng(1).lognormal(0, 0.8, 500)[slide, None]
    assert np.mean(calls(cells(table * gains, slide=slide)) == truth) > 0.95


def test_a_model_knows_one_file_of_its_study(tmp_path):
    (table, truth), paths = stained(), [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, gain in zip(paths, (1, 6), strict=True):
        (gain * table).to_csv(path, index=False)
    result = ck.run(paths, "tissue-protein")
    applied = ck.apply(paths[1], result.model).adata.obsm["cytokey_probabilities"]
    np.testing.assert_allclose(applied, result.adata.obsm["cytokey_probabilities"][len(truth) :], atol=1e-5)


def test_slides_can_be_named_without_coordinates():
    table, truth = stained(1800)
    image = np.arange(len(table)) % 2
    adata = ck.run(cells(table * 6.0 ** image[:, None], picture=image), "tissue-protein", slide="picture").adata
    assert np.mean(adata.obs["cytokey"] == truth) > 0.95


@pytest.mark.parametrize("names", [["CD8\u03b1"], ["CD8_1", "CD8_2"]])
def test_an_antibody_is_found_in_greek_and_in_two_cycles(names):
    table, truth = stained()
    table = table.assign(**dict.fromkeys(names, table["CD8a"])).drop(columns="CD8a")
    assert np.mean(calls(cells(table))[truth == "cd8t"] == "cd8t") > 0.9


def test_subtypes_stand_in_for_two_levels_that_the_panel_lacks():
    table, truth = stained()
    called, is_tcell = calls(cells(table.drop(columns=["CD45", "CD3e"]))), np.isin(truth, ["cd4t", "cd8t"])
    assert np.mean((called == truth)[is_tcell]) > 0.9
