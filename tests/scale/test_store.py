"""What a run may replace in an AnnData, and what it must leave."""

import anndata as ad
import pytest
import scipy.sparse as sp

import cytokey as ck
from cytokey.steps.modes.result import ModesResult
from tests.scale.checks import LEVELS, PIPELINE

TYPING, MODES = PIPELINE["steps"].values()


def pipeline(**steps):
    return PIPELINE | {"steps": steps}


def test_a_step_does_not_replace_one_of_another_kind(tissue):
    ck.run(tissue, pipeline(main=TYPING))
    with pytest.raises(ck.CytokeyError, match=r"a typing step named 'main'.*Rename this modes step"):
        ck.run(tissue, pipeline(main=MODES))
    assert "cytokey_best" in tissue.obs


def test_the_default_key_does_not_overwrite_another_keys_results(tissue):
    ck.run(tissue, pipeline(main=TYPING), key_added="cytokey_types", threshold=1)
    before = tissue.obs.copy()
    with pytest.raises(ck.CytokeyError, match=r"would overwrite obs\['cytokey_types'\]"):
        ck.run(tissue, PIPELINE)
    assert tissue.obs.equals(before)


def test_results_that_lost_their_record_do_not_mix_with_new_ones(tissue):
    ck.run(tissue, pipeline(typing=TYPING))
    ck.run(tissue, pipeline(modes=MODES | {"start": {"column": "label", "values": ["epithelial"]}}))
    joined = ad.concat([tissue[:600], tissue[600:]])
    assert "cytokey_depth2" in joined.obs
    assert "cytokey_modes_scored" in joined.obsm
    ck.run(joined, pipeline(typing=TYPING | {"hierarchy": {"levels": {"lineage": LEVELS["lineage"]}}}))
    ck.run(joined, pipeline(modes=MODES))
    assert "cytokey_depth2" not in joined.obs
    assert ModesResult.find(joined, "cytokey").is_scored.all()


def test_a_matrix_in_place_of_its_key_is_explained(tissue):
    with pytest.raises(ck.DataError, match=r"Expected a key of obsp, not csr_array\. Store it in obsp"):
        ck.run(tissue, PIPELINE, graph=sp.eye_array(tissue.n_obs, format="csr"))


@pytest.mark.parametrize("column", ["cytokey", "cytokey_best", "cytokey_depth1"])
def test_a_users_column_under_our_name_is_never_overwritten(tissue, column):
    tissue.obs[column] = "mine"
    with pytest.raises(ck.CytokeyError, match=rf"would overwrite obs\['{column}'\]"):
        ck.run(tissue, pipeline(typing=TYPING))
    assert (tissue.obs[column] == "mine").all()
    assert "cytokey" not in tissue.uns


def test_a_users_entries_beside_ours_stay(tissue):
    tissue.obs["cytokey_depth7"], tissue.uns["cytokey_colors"] = 3.5, ["red"]
    for _ in range(2):
        ck.run(tissue, pipeline(typing=TYPING))
    assert (tissue.obs["cytokey_depth7"] == 3.5).all()
    assert tissue.uns["cytokey_colors"] == ["red"]
    tissue.obsm["cytokey_modes"] = tissue.obsm["spatial"]
    with pytest.raises(ck.CytokeyError, match=r"would overwrite obsm\['cytokey_modes'\]"):
        ck.run(tissue, pipeline(modes=MODES))
    tissue.uns["cytokey_types"] = "my notes"
    with pytest.raises(ck.CytokeyError, match=r"would overwrite uns\['cytokey_types'\]"):
        ck.run(tissue, PIPELINE)


AGAIN = [
    lambda adata: ck.run(adata, pipeline(typing=TYPING), threshold=0.9),
    lambda adata: ck.set_threshold(adata, 0.9),
]


@pytest.mark.parametrize("again", AGAIN)
def test_colours_that_a_user_chose_stay_with_their_types(tissue, again):
    def colours(column):
        return dict(zip(tissue.obs[column].cat.categories, tissue.uns[f"{column}_colors"], strict=True))

    ck.run(tissue, pipeline(typing=TYPING))
    before = colours("cytokey")
    for column, colour in (("cytokey", "red"), ("cytokey_best", "blue")):
        tissue.uns[f"{column}_colors"][tissue.obs[column].cat.categories.get_loc("tcell")] = colour
    again(tissue)
    assert (colours("cytokey")["tcell"], colours("cytokey_best")["tcell"]) == ("red", "blue")
    assert colours("cytokey")["bcell"] == before["bcell"]


@pytest.mark.parametrize("again", AGAIN)
def test_calls_that_a_user_corrected_are_not_overwritten(tissue, again):
    ck.run(tissue, pipeline(typing=TYPING))
    tissue.obs.loc[tissue.obs["cytokey"] == "bcell", "cytokey"] = "tcell"
    with pytest.raises(ck.CytokeyError, match=r"obs\['cytokey'\] was changed after the run"):
        again(tissue)
    tissue.obs = tissue.obs.rename(columns={"cytokey": "curated"})
    again(tissue)
    assert ("bcell" in set(tissue.obs["cytokey"]), "bcell" in set(tissue.obs["curated"])) == (True, False)


def test_a_record_that_joining_has_thinned_is_explained(tissue):
    halves = [ck.run(half.copy(), pipeline(typing=TYPING)).adata for half in (tissue[:500], tissue[500:])]
    with pytest.raises(ck.DataError, match="have lost their 'types', as happens when data sets are joined"):
        ck.pl.hierarchy(ad.concat(halves, uns_merge="same"))
