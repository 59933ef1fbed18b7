"""What a run may replace in an AnnData, and what it must leave."""

import anndata as ad
import pytest
import scipy.sparse as sp

import cytokey as ck
from cytokey.results.modes import Modes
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
    assert Modes.find(joined, "cytokey").is_scored.all()


def test_a_matrix_in_place_of_its_key_is_explained(tissue):
    with pytest.raises(ck.DataError, match=r"Expected a key of obsp, not csr_array\. Store it in obsp"):
        ck.run(tissue, PIPELINE, graph=sp.eye_array(tissue.n_obs, format="csr"))
