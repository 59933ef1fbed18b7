import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.spec.serial import to_json
from tests.scale.checks import INTERFERON, assert_identical
from tests.spec.examples import SETS, TREE, document, markers, pipeline, write

BOTH = pipeline(types={"do": "typing", "hierarchy": TREE}, sets={"do": "modes", "gene_sets": SETS})


@pytest.fixture(scope="module")
def cells():
    return ck.simulate(300)


@pytest.mark.parametrize(
    ("options", "meant"),
    [({"treshold": 0.9}, "threshold"), ({"Seed": 1}, "seed"), ({"methods": None}, "method"), ({"do": "modes"}, None)],
)
def test_a_misspelt_option_is_refused(options, meant):
    remedy = f"Did you mean '{meant}'" if meant else "Choose from 'method'"
    with pytest.raises(ck.CytokeyError, match=f"no option '{next(iter(options))}'. {remedy}"):
        ck.compile("tissue", **options)


@pytest.mark.parametrize(
    ("function", "typed", "meant"),
    [
        (ck.annotate, "min_scor", "min_score"),
        (ck.annotate, "key_add", "key_added"),
        (ck.run, "treshold", "threshold"),
        (ck.run, "prior", "priors"),
        (ck.apply, "layers", "layer"),
        (ck.load, "knd", "kind"),
        (ck.save, "forced", "force"),
        (ck.registry.publish, "verison", "version"),
    ],
)
def test_a_misspelt_keyword_is_refused(cells, function, typed, meant):
    with pytest.raises(ck.CytokeyError, match=f"`{function.__name__}` has no option '{typed}'. Did you mean '{meant}'"):
        function(cells, SETS, **{typed: 1})


@pytest.mark.parametrize(
    ("spec", "options", "need"),
    [
        (SETS, {"threshold": 0.9}, "a step that does 'typing'"),
        (TREE, {"min_genes": 3}, "a step that does 'modes' or 'annotate'"),
        (TREE, {"lag_index": False}, "method='published'"),
        (BOTH, {"smoothing": 0, "method": "published"}, "method='refined'"),
        (SETS, {"all_components": True}, "method='published'"),
        (SETS, {"resolution": 2}, "cluster=True"),
    ],
)
def test_an_option_without_effect_is_refused(spec, options, need):
    with pytest.raises(ck.CytokeyError, match=f"'{next(iter(options))}' has no effect on 'toy': it needs {need}"):
        ck.compile(spec, **options)


def test_an_option_that_one_step_uses_is_taken():
    steps = ck.compile(BOTH, threshold=0.9, n_components=2, resolution=2, cluster=True).pipeline.steps
    assert (steps["types"].threshold, steps["sets"].n_components, steps["sets"].resolution) == (0.9, 2, 2)


def test_every_way_to_run_refuses_a_threshold_for_gene_sets(cells, cli, tmp_path):
    for function in (ck.run, ck.annotate):
        with pytest.raises(ck.CytokeyError, match="'threshold' has no effect on 'hallmark'"):
            function(cells, "hallmark", threshold=0.9)
    ck.write(cells, tmp_path / "cells.h5ad")
    command = ("run", tmp_path / "cells.h5ad", "--spec", "hallmark", "-o", tmp_path / "out.csv")
    refused, misspelt = cli(*command, "--threshold", 0.9), cli(*command, "--treshold", 0.9)
    assert (refused.status, misspelt.status) == (1, 2)
    assert "'threshold' has no effect" in refused.err
    assert "--threshold" in misspelt.err
    assert not (tmp_path / "out.csv").exists()


def test_an_option_is_resolved_and_checked_as_its_field_is(tmp_path):
    priors = write(tmp_path / "priors.json", document("priors", shares={"immune": 0.25}))
    assert ck.compile(TREE, priors=str(priors)).pipeline.steps["typing"].shares == {"immune": 0.25}
    with pytest.raises(ck.CytokeyError, match="Did you mean 'immune'"):
        ck.compile(BOTH, within=["imune"])


def test_numpy_options_give_the_same_run(cells):
    first, second = cells.copy(), cells.copy()
    ck.run(first, "tissue", seed=3, threshold=0.9, method="refined")
    ck.run(second, np.str_("tissue"), seed=np.int64(3), threshold=np.float32(0.9), method=np.str_("refined"))
    pd.testing.assert_frame_equal(first.obs, second.obs)
    assert first.uns["cytokey"]["steps"]["typing"]["pipeline"] == second.uns["cytokey"]["steps"]["typing"]["pipeline"]


@pytest.mark.parametrize(
    "genes",
    [np.array, lambda names: np.array(names, object), lambda names: list(np.array(names)), pd.Index, pd.Series],
)
def test_arrays_of_genes_stand_for_lists(genes):
    def documents(genes, text, flag, whole, share):
        types = {text("a"): {"index": genes(["CD3D", "CD3E"]), "siblings_negative": flag(False)}}
        step = {"do": text("typing"), "hierarchy": {"types": types}, "priors": {"shares": {text("a"): share(0.1)}}}
        step["start"] = {"column": "leiden", "values": [whole(6)]}
        return [
            to_json(ck.load(pipeline(types=step) | {"format": whole(1), "seed": whole(3)})),
            to_json(ck.load({text("types"): genes(["CD3D", "CD3E"]), "B": genes(["MS4A1"])}, kind="gene_sets")),
            to_json(ck.spec.GeneSets(sets={text("T"): genes(["CD3D", "CD3E"])})),
            to_json(ck.spec.Markers(types=types)),
        ]

    assert documents(genes, np.str_, np.bool_, np.uint8, np.float32) == documents(list, str, bool, int, float)


def test_numpy_values_are_as_strictly_checked():
    for options, message in [({"seed": np.True_}, "whole number"), ({"threshold": np.float32("nan")}, "threshold")]:
        with pytest.raises(ck.CytokeyError, match=message):
            ck.compile(TREE, **options)
    with pytest.raises(ck.CytokeyError, match=r"index\[1\]: Found nan"):
        ck.load(markers(index=pd.Series(["CD3D", np.nan])))


@pytest.mark.parametrize(
    ("step", "stray", "method"),
    [
        ({"do": "typing", "hierarchy": TREE}, {"lag_index": False}, "published"),
        ({"do": "typing", "hierarchy": TREE, "method": "published"}, {"smoothing": 0.1}, "refined"),
        ({"do": "modes", "gene_sets": SETS}, {"all_components": True}, "published"),
    ],
)
def test_a_documents_option_belongs_to_its_method(step, stray, method):
    with pytest.raises(ck.DocumentError, match=rf"steps\.one\.{next(iter(stray))}: .*no such option.*{method}"):
        ck.load(pipeline(one=step | stray))
    assert dict(ck.load(pipeline(one=step | stray | {"method": method})).steps["one"]).items() >= stray.items()


def test_overriding_the_method_drops_the_options_of_the_other():
    spec = pipeline(one={"do": "typing", "hierarchy": TREE, "smoothing": 0.1, "threshold": 0.8})
    step = ck.compile(spec, method="published", lag_index=False).pipeline.steps["one"]
    assert (step.method, step.threshold, step.lag_index, hasattr(step, "smoothing")) == ("published", 0.8, False, False)


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ({"priors": {"epithelial": 0.0}}, {"priors": {"shares": {"epithelial": 0}}}),
        ({"priors": pd.Series({"epithelial": 0.0})}, {"priors": {"shares": {"epithelial": 0}}}),
        ({"start": "interferon"}, {"start": {"column": "interferon"}}),
        ({"start": {"column": "sample", "values": ["a"]}},) * 2,
    ],
)
def test_a_run_takes_a_steps_options_as_a_pipeline_does(cells, given, written):
    direct = ck.run(cells.copy(), "tissue", **given).adata
    assert_identical(
        direct, ck.run(cells.copy(), pipeline(typing={"do": "typing", "hierarchy": "tissue"} | written)).adata
    )
    assert not direct.obs["cytokey"].equals(ck.run(cells.copy(), "tissue").adata.obs["cytokey"])


def test_within_means_the_types_that_the_data_has(tmp_path):
    adata, sets = ck.simulate(1200), {"sets": {"interferon": INTERFERON}}
    steps = {"typing": {"do": "typing", "hierarchy": "tissue"}, "modes": {"do": "modes", "gene_sets": sets}}
    steps["modes"]["within"], alone = ["immune"], document("gene_sets", **sets)
    expected = ck.run(adata.copy(), pipeline(**steps)).adata.obsm["cytokey_modes_modes"]
    with pytest.raises(ck.DataError, match="`within` needs cell types"):
        ck.run(adata, alone, within="immune")
    ck.run(adata, "tissue")
    with pytest.raises(ck.DataError, match="Did you mean 'immune'"):
        ck.run(adata, alone, within="imune")
    ck.run(adata, alone, within=["immune", "tcell"]).model.save(tmp_path / "model")
    assert expected.shape[1]
    pd.testing.assert_frame_equal(adata.obsm["cytokey_modes"], expected)
    pd.testing.assert_frame_equal(ck.apply(adata, tmp_path / "model").adata.obsm["cytokey_modes"], expected)

    joined = ck.run(ad.concat([adata[:600], adata[600:]]), alone, within={"immune"}).adata
    pd.testing.assert_frame_equal(joined.obsm["cytokey_modes"], expected)

    ck.run(adata, "tissue", key_added="second")
    with pytest.raises(ck.DataError, match=r"`of` must name the typing .* 'cytokey' or 'second'"):
        ck.run(adata, alone, within="immune")
    pd.testing.assert_frame_equal(
        ck.run(adata, alone, within="immune", of="second").adata.obsm["cytokey_modes"], expected
    )


def test_a_document_keeps_its_options_for_the_method_that_a_run_asks_for():
    step = {"do": "typing", "hierarchy": TREE, "smoothing": 0.1, "lag_index": False, "n_components": 2}
    chosen = ck.compile(pipeline(one=step), method="published").pipeline.steps["one"]
    assert (chosen.method, chosen.lag_index, chosen.n_components) == ("published", False, 2)
    with pytest.raises(ck.DocumentError, match="lag_index"):
        ck.load(pipeline(one=step))


def test_pydantic_dumps_a_steps_options():
    assert ck.compile(TREE, threshold=0.7).pipeline.model_dump()["steps"]["typing"]["threshold"] == 0.7


def test_a_mask_as_start_and_an_unknown_method_are_explained(cells):
    with pytest.raises(ck.CytokeyError, match="`start` names a column of obs"):
        ck.run(cells, "tissue", start=cells.obs["interferon"])
    with pytest.raises(ck.CytokeyError, match=r"no method 'publshed'\. Did you mean 'published'"):
        ck.run(cells, "tissue", method="publshed")
