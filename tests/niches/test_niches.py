"""The niches step."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.data.opening import open_data
from cytokey.engine import study
from cytokey.steps.niches.names import niche_names, niches_meant

NICHE = "cytokey_niche"
SETS = {"kind": "gene_sets", "format": 1, "name": "one", "sets": {"response": [f"G{number}" for number in range(12)]}}
TYPES = {"epithelial": {"index": ["EPCAM", "KRT8"]}, "fibroblast": {"index": ["DCN", "LUM"]}, "t": {"index": ["CD3E"]}}


def pipeline(**steps):
    return {"kind": "pipeline", "format": 1, "name": "test", "steps": steps}


def shuffle(adata):
    adata.obsm["spatial"] = np.random.default_rng(0).permutation(adata.obsm["spatial"])
    return adata


def test_planted_stripes_are_found_named_and_described(stripes):
    before = {*stripes.obs, *stripes.obsp, *stripes.uns}
    result = ck.niches(stripes, groups="kind")
    planted = np.array(["tumour", "CD4+ T + stroma", "b"])[stripes.obs["stripe"]]
    assert np.mean(stripes.obs[NICHE] == planted) > 0.94
    make_up = ck.tables.niches(stripes).pivot(index="niche", columns="group", values="share")
    shares = pd.crosstab(stripes.obs[NICHE], stripes.obs["kind"], normalize="index")
    assert np.allclose(make_up, shares.loc[list(make_up.index), list(make_up.columns)])
    assert f"{make_up.loc['b', 'b']:.0%} b" in str(result) and "Needs attention" not in str(result)
    assert all(name.startswith("cytokey") for name in {*stripes.obs, *stripes.obsp, *stripes.uns} - before)
    assert ck.niches(stripes, groups="kind", n_niches=5).adata.obs[NICHE].nunique() == 5


@pytest.mark.parametrize("n_niches", [None, 4])
def test_shuffled_cells_have_no_niches_even_on_slides_of_different_make_up(stripes, n_niches):
    shuffle(stripes).obs["slide"] = stripes.obs["stripe"]
    assert "no niches" in str(ck.niches(stripes, groups="kind", n_niches=n_niches))
    assert set(stripes.obs[NICHE]) == {"none"}


def test_blocks_a_saved_model_other_units_and_an_overlapping_slide_change_no_niche(stripes, tmp_path, monkeypatch):
    stripes.write_h5ad(tmp_path / "slide.h5ad")
    joined = ad.concat({"real": stripes, "noise": shuffle(stripes.copy())}, label="slide", index_unique="-")
    joined.obsm["spatial"] *= 1000
    ck.niches(stripes, groups="kind").model.save(tmp_path / "model.cytokey")
    monkeypatch.setattr(study, "BLOCK_CELLS", 400)
    streamed = ck.niches(open_data(tmp_path / "slide.h5ad", stream=True), groups="kind").adata
    applied = ck.apply(joined, tmp_path / "model.cytokey")
    assert list(streamed.obs[NICHE]) == list(joined.obs[NICHE][:1500]) == list(stripes.obs[NICHE])
    assert applied.steps["niches"].concerns("cytokey")[0].items == [("noise", "")]


def test_modes_run_within_a_niche_of_the_pipeline_or_of_an_earlier_run(stripes):
    modes = {"do": "modes", "gene_sets": SETS, "within": ["niche/stroma"]}
    joint = ck.run(stripes.copy(), pipeline(modes=modes, places={"do": "niches", "groups": "kind"}))
    assert "in the niche stroma" in joint.steps["modes"].methods()
    ck.niches(stripes, groups="kind")
    ck.run(stripes, SETS, within="niche/stroma")
    for activities in (joint.adata.obsm["cytokey_modes_modes"], stripes.obsm["cytokey_modes"]):
        assert set(stripes.obs[NICHE][activities.iloc[:, 0] > 0]) == {"CD4+ T + stroma"}
    with pytest.raises(ck.DataError, match=r"no niche has 'tumor'.*tumour"):
        ck.run(stripes, SETS, within="niche/tumor")


def test_a_type_means_every_niche_named_after_it_or_a_subtype():
    names, parents = ["tumour", "tumour + cd4t", "cd8t (2)", "stroma"], {"cd4t": "t", "cd8t": "t", "t": "immune"}
    assert niches_meant(["tumour"], names, parents) == ["tumour", "tumour + cd4t"]
    assert niches_meant(["immune"], names, parents) == ["tumour + cd4t", "cd8t (2)"]
    assert niches_meant(["tumour + cd4t"], names, parents) == ["tumour + cd4t"]


def test_the_command_types_a_slide_and_finds_the_niches_that_two_runs_do(cli, tmp_path):
    adata, markers = ck.simulate(600), ck.load({"kind": "markers", "format": 1, "name": "three", "types": TYPES})
    adata.write_h5ad(tmp_path / "slide.h5ad")
    ck.save(markers, tmp_path / "types.json")
    out = tmp_path / "out.h5ad"
    done = cli("niches", tmp_path / "slide.h5ad", "--spec", tmp_path / "types.json", "--stream", "-o", out)
    assert (done.status, done.err) == (0, "") and "% epithelial" in done.out
    stored = ad.read_h5ad(out)
    assert "cytokey_types_nhood_enrichment" in stored.uns and stored.obsp["cytokey_spatial_connectivities"].nnz
    assert list(ck.niches(stored).adata.obs[NICHE]) == list(ad.read_h5ad(out).obs["cytokey_niches_niche"])
    ck.set_threshold(stored, 0.99)
    assert "cytokey_types_nhood_enrichment" not in stored.uns


def test_a_column_of_the_users_and_renamed_niches_are_not_overwritten(stripes):
    stripes.obs[NICHE] = "mine"
    with pytest.raises(ck.CytokeyError, match="not its own"):
        ck.niches(stripes, groups="kind")
    del stripes.obs[NICHE]
    ck.niches(stripes, groups="kind")
    stripes.obs[NICHE] = stripes.obs[NICHE].cat.rename_categories({"b": "follicle"})
    with pytest.raises(ck.DataError, match="was changed"):
        ck.niches(stripes, groups="kind")


def test_what_is_missing_is_named(stripes):
    with pytest.raises(ck.DataError, match="need cell types"):
        ck.niches(stripes)
    model = ck.niches(stripes, groups="kind").model
    del stripes.obsm["spatial"]
    for attempt in (lambda: ck.niches(stripes, groups="kind"), lambda: ck.apply(stripes, model)):
        with pytest.raises(ck.DataError, match="where the cells lie"):
            attempt()
    modes, step = {"do": "modes", "gene_sets": SETS, "within": ["niche/b"]}, {"do": "niches", "groups": "kind"}
    with pytest.raises(ck.DocumentError, match="several niches steps"):
        ck.load(pipeline(small=step, large=step, modes=modes))


def test_names_are_distinct_and_the_purest_niche_has_the_shortest():
    names = niche_names([[0.7, 0.3, 0], [0.95, 0.05, 0], [0.94, 0, 0.06], [0.3, 0.3, 0.4]], ["a", "b", "c"])
    assert names == ["a + b", "a", "a (2)", "c + a"]
