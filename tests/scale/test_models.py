import io
import json
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import cytokey as ck
from cytokey.engine.model import Model
from cytokey.engine.op import in_order
from cytokey.spec.limits import MAX_TREE_DEPTH
from cytokey.steps.typing.refined import verdict
from tests.scale.checks import ALL_STEPS, INTERFERON, PIPELINE, assert_agree, assert_identical


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "both.cytokey"
    fitted.model.save(path)
    return path


def rewritten(saved, target, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members.pop("model.json"))
    change(document, members)
    with zipfile.ZipFile(target, "w", compression) as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return target


def test_a_saved_model_reproduces_its_run(fitted, saved, tissue):
    result = ck.apply(tissue, saved)
    assert_identical(tissue, fitted.adata)
    for name, step in fitted.steps.items():
        for table, expected in step.tables.items():
            pd.testing.assert_frame_equal(result.steps[name].tables[table], expected, check_column_type=False)


@pytest.mark.parametrize("method", ["refined", "published"])
def test_every_kind_of_step_is_saved_and_reproduced(tissue, tmp_path, method):
    result = ck.run(tissue.copy(), ALL_STEPS, method=method, batch="sample")
    result.model.save(tmp_path / "all")
    assert_identical(ck.apply(tissue, tmp_path / "all").adata, result.adata)


def test_saving_a_loaded_model_gives_the_same_file(saved, tmp_path):
    Model.load(saved).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_values_keep_their_types(fitted, tmp_path):
    table = pd.DataFrame({"a": pd.Categorical(["x", None]), "b": ["é", None], "c": np.float32([1, np.nan])}, ["p", "q"])
    plain = {1: (np.float32(0.1), float("inf"), [None, True]), "tuple": {"object": 0}}
    replace(fitted.model, batches=(plain, table, sp.eye_array(3, format="csr"))).save(tmp_path / "odd")
    values, frame, matrix = Model.load(tmp_path / "odd").batches
    assert repr(values) == repr(plain)
    pd.testing.assert_frame_equal(frame, table)
    np.testing.assert_array_equal(matrix.toarray(), np.eye(3))


def test_a_model_holds_no_ids_or_unused_metadata(saved):
    assert b"cell117" not in saved.read_bytes()
    assert b"spatial" not in saved.read_bytes()


def test_a_model_is_replaced_only_with_force(fitted, tmp_path):
    (path := tmp_path / "model").write_text("mine")
    with pytest.raises(ck.CytokeyError, match="exists"):
        fitted.model.save(path)
    assert path.read_text() == "mine"
    fitted.model.save(path, force=True)
    assert Model.load(path).features == fitted.model.features


def test_a_model_fitted_on_a_graph_falls_back_on_landmarks(tissue, tmp_path):
    labels = tissue.obs["label"].cat.codes.to_numpy()
    near = np.random.default_rng(0).random((tissue.n_obs, tissue.n_obs)) < 0.1
    tissue.obsp["mine"] = sp.csr_matrix(near & (labels[:, None] == labels))
    result = ck.run(tissue.copy(), PIPELINE, graph="mine")
    result.model.save(tmp_path / "model")
    calls = ck.apply(tissue, tmp_path / "model").adata.obs["cytokey_types_best"].astype(str)
    assert np.mean(calls == result.adata.obs["cytokey_types_best"].astype(str)) > 0.9


@given(where=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_damage_is_refused_or_harmless(saved, where, cut):
    content = bytearray(saved.read_bytes())
    at = int(where * len(content))
    content[at] ^= 0xFF
    (damaged := saved.with_name("damaged")).write_bytes(content[:at] if cut else content)
    try:
        Model.load(damaged).save(damaged, force=True)
    except ck.DataError as error:
        assert "is damaged, or is not a cytokey model" in str(error)
    else:
        assert damaged.read_bytes() == saved.read_bytes()


def pickled_array(document, members):
    np.save(buffer := io.BytesIO(), np.array([{}], object))
    members["arrays/0.npy"] = buffer.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document, _: document.update(format=3), "has model format 3.*Upgrade"),
        (lambda document, _: document["ops"][0].__setitem__(0, "os.system"), "needs the operation 'os.system'"),
        (lambda document, _: document["ops"][0].__setitem__(0, "fact/2"), "needs the operation 'fact/2'. Upgrade"),
        (lambda document, _: document["ops"].pop(), "damaged"),
        (lambda _, members: members.pop("arrays/0.npy"), "damaged.*arrays/0.npy"),
        (pickled_array, "damaged.*allow_pickle"),
    ],
)
def test_a_file_that_this_release_did_not_write_is_refused(saved, tmp_path, change, message):
    with pytest.raises(ck.DataError, match=message):
        Model.load(rewritten(saved, tmp_path / "model", change))


def test_a_file_cannot_unpack_beyond_its_size(saved, tmp_path):
    with pytest.raises(ck.DataError, match="unpacks to more"):
        Model.load(rewritten(saved, tmp_path / "model", lambda *_: None, zipfile.ZIP_DEFLATED))


def test_what_is_no_model_is_refused(fitted, tissue, tmp_path):
    with pytest.raises(ck.DataError, match="no such model file"):
        ck.apply(tissue, tmp_path / "model")
    (tmp_path / "model").write_bytes(pickle.dumps({}))
    with pytest.raises(ck.DataError, match="not a cytokey model"):
        ck.apply(tissue, tmp_path / "model")
    with pytest.raises(ck.CytokeyError, match=r"Expected `result\.model`"):
        ck.apply(tissue, fitted)


def test_more_reordered_and_renamed_genes_change_nothing(fitted, tissue):
    extra = np.random.default_rng(0).poisson(9, (tissue.n_obs, 2))
    var = pd.DataFrame(index=[*tissue.var_names, "ALB", "INS"]).rename({"MS4A1": "ENSG00000156738", "KRT8": "Krt8"})
    other = type(tissue)(sp.hstack([tissue.X, extra], format="csr"), tissue.obs, var)[:, ::-1].copy()
    other.obsm["spatial"] = tissue.obsm["spatial"]
    assert_identical(ck.apply(other, fitted.model).adata, fitted.adata)


def test_a_few_missing_genes_are_made_up_for_in_totals(fitted, tissue):
    fewer = tissue[:, :-10].copy()
    with pytest.warns(UserWarning, match="lacks 10 of the model's genes, such as SIM291"):
        result = ck.apply(fewer, fitted.model)
    assert_agree(fewer, fitted.adata)
    modes = [each.obsm["cytokey_programs_modes"].to_numpy().mean() for each in (fewer, fitted.adata)]
    assert modes[0] == pytest.approx(modes[1], rel=0.003)
    assert len(result.steps["types"].record["missing_genes"]) == 10


@pytest.mark.parametrize(
    ("lacking", "message"),
    [
        (["MS4A1"], "lacks MS4A1: 100% of the counts of the index markers of 'bcell'"),
        (["CD79A"], "lacks CD79A: .* of the markers of 'bcell'"),
        (INTERFERON[:2], "lacks .*ISG15.*(programs|interferon)"),
        ([f"SIM{number}" for number in range(1, 150)], "and 144 more: .* of the counts that the model was fitted on"),
    ],
)
def test_a_panel_without_what_results_rest_on_is_refused(fitted, tissue, lacking, message):
    other = tissue[:, ~tissue.var_names.isin(lacking)].copy()
    with pytest.raises(ck.DataError, match=message):
        ck.apply(other, fitted.model)
    assert "cytokey" not in other.uns


def test_a_minor_marker_may_be_missing_unless_the_method_is_published(tissue):
    refined, published = (ck.run(tissue.copy(), PIPELINE, method=method) for method in ("refined", "published"))
    fewer = tissue[:, tissue.var_names != "CDH1"].copy()
    with pytest.warns(UserWarning, match="lacks 1 of the model's genes"):
        ck.apply(fewer, refined.model)
    assert_agree(fewer, refined.adata)
    with pytest.raises(ck.DataError, match=r"lacks CDH1: .* markers of 'epithelial'.* up to 5%"):
        ck.apply(fewer, published.model)


def test_the_markers_of_an_absent_type_may_be_missing(tissue):
    without_b = tissue[tissue.obs["label"] != "bcell"].copy()
    result = ck.run(without_b, PIPELINE)
    assert without_b.uns["cytokey_types"]["types"].loc["bcell", "status"] == "absent"
    fewer = without_b[:, without_b.var_names != "MS4A1"].copy()
    with pytest.warns(UserWarning, match="such as MS4A1"):
        ck.apply(fewer, result.model)
    assert_agree(fewer, without_b)


def test_the_counts_of_new_data_are_found(fitted, tissue):
    tissue.X = tissue.X.log1p()
    with pytest.warns(UserWarning, match="restored from the normalised values in X"):
        assert_identical(ck.apply(tissue, fitted.model).adata, fitted.adata)


def test_batches_are_matched_by_name_and_new_ones_are_scored(tissue):
    result = ck.run(tissue.copy(), PIPELINE, batch="sample")
    backwards = ck.apply(tissue[::-1].copy(), result.model).adata[::-1]
    name = "cytokey_types_probabilities"
    np.testing.assert_allclose(backwards.obsm[name], result.adata.obsm[name], atol=1e-3)
    del tissue.obs["sample"]
    calls = ck.apply(tissue, result.model).adata.obs["cytokey_types"].astype(str)
    assert np.mean(calls == result.adata.obs["cytokey_types"].astype(str)) > 0.95


def test_one_cell_gets_the_result_that_it_has_among_others(fitted, tissue):
    alone = ck.apply(tissue[7].copy(), fitted.model).adata
    for name in ("cytokey_types_probabilities", "cytokey_programs_modes"):
        np.testing.assert_allclose(alone.obsm[name], fitted.adata.obsm[name][7:8], atol=1e-3)


def test_a_saved_model_does_not_follow_the_constants_of_fitting(fitted, saved, tissue, monkeypatch):
    monkeypatch.setattr(verdict, "CALIBRATION", {0: 0, 4: 1})
    assert_identical(ck.apply(tissue.copy(), saved).adata, fitted.adata)
    refitted = ck.run(tissue, PIPELINE).adata
    assert not refitted.obs["cytokey_types_probability"].equals(fitted.adata.obs["cytokey_types_probability"])


def test_the_deepest_tree_is_fitted_saved_and_pickled(tissue, tmp_path):
    def level(depth):
        types = {f"a{depth}": {"index": ["PTPRC", "CD52"]}, f"b{depth}": {"index": ["EPCAM"]}}
        return {"markers": {"types": types}} | ({"parent": f"a{depth - 1}"} if depth else {})

    levels = {f"level{depth}": level(depth) for depth in range(MAX_TREE_DEPTH)}
    result = ck.run(tissue.copy(), {"kind": "hierarchy", "format": 1, "name": "deep", "levels": levels})
    result.model.save(tmp_path / "deep")
    assert_identical(ck.apply(tissue, tmp_path / "deep").adata, result.adata)
    assert len(pickle.loads(pickle.dumps(ordered := in_order(result.model.ops, settle=True)))) == len(ordered)
