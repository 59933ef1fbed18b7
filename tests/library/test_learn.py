import json

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cytokey as ck
from cytokey.api.learn import LearnNote
from cytokey.data import DataOptions, Dataset
from cytokey.engine.marker_choice import sum_by_group

MARKED = {
    "CD4 T": ["CD3D", "CD3E", "CD4", "IL7R"],
    "CD8 T": ["CD3D", "CD3E", "CD8A", "CD8B"],
    "B": ["CD19", "MS4A1", "CD79A", "MT-CO1", "RPL13", "XIST"],
}
GENES = [*dict.fromkeys(gene for genes in MARKED.values() for gene in genes), "ACTB", "GAPDH", "B2M"]


@pytest.fixture
def cells():
    rng, fine = np.random.default_rng(0), np.repeat(list(MARKED), 60)
    rates = np.array([[5.0 if gene in MARKED[label] else 0.05 for gene in GENES] for label in fine])
    rates[:, -3:] = 300
    obs = pd.DataFrame({"fine": fine, "coarse": [label[-1] for label in fine]}, index=map(str, range(len(fine))))
    return ad.AnnData(sp.csr_matrix(rng.poisson(rates).astype(np.int32)), obs, pd.DataFrame(index=GENES))


def index_sets(document):
    return {type_id: set(cell_type.index) for type_id, cell_type in document.types.items()}


def test_sums_agree_with_a_plain_loop(cells, monkeypatch):
    monkeypatch.setattr("cytokey.engine.study.BLOCK_CELLS", 50)
    counts = cells.X.toarray()
    counts[0] = 0
    cells.X, cells.obs["group"] = counts, np.arange(cells.n_obs) % 3 - 1
    cells.obs.iloc[0, -1] = 1
    sums = sum_by_group(Dataset.of(cells, DataOptions()).study(), cells.obs["group"].to_numpy(), 2, np.array([4, 1]))
    for group in range(2):
        members = [row for row, its in zip(counts, cells.obs["group"], strict=True) if its == group and row.any()]
        shares = np.array([row[[4, 1]] / row.sum() for row in members])
        assert sums.n_cells[group] == len(members)
        np.testing.assert_allclose(sums.squares[group], shares.sum(axis=0), rtol=1e-5)
        np.testing.assert_allclose(sums.levels[group], np.sqrt(shares).sum(axis=0), rtol=1e-5)


def test_index_markers_are_specific_and_shared_genes_are_predictors_of_both(cells):
    learned = ck.learn(cells, "fine")
    assert index_sets(learned) == {"B": {"CD19", "MS4A1", "CD79A"}, "CD4 T": {"CD4", "IL7R"}, "CD8 T": {"CD8A", "CD8B"}}
    assert all({"CD3D", "CD3E"} <= set(learned.types[name].predictors) for name in ("CD4 T", "CD8 T"))
    assert not ck.lint(learned)


def test_several_columns_give_a_hierarchy(cells):
    learned = ck.learn(cells, ["coarse", "fine"])
    assert [(parent, list(types)) for _, parent, types in learned.walk()] == [
        (None, ["B", "T"]),
        ("T", ["CD4 T", "CD8 T"]),
    ]
    assert set(learned.types["T"].index[:2]) == {"CD3D", "CD3E"}
    with pytest.warns(LearnNote, match="from coarse to fine"):
        ck.learn(cells, ["fine", "coarse"])


def test_the_order_of_cells_and_genes_changes_nothing(cells):
    assert ck.learn(cells[::-1, ::-1].copy(), "fine") == ck.learn(cells, "fine")


def test_proteins_become_markers(cells):
    cells.obsm["protein"] = pd.DataFrame({"CD20": np.where(cells.obs["fine"] == "B", 200.0, -1.0)}, cells.obs_names)
    assert ck.learn(cells, "fine").types["B"].index[0] == "protein:CD20"


def test_untidy_labels(cells):
    labels = cells.obs["fine"].replace({"CD4 T": "CD4/helper"}).to_numpy(object)
    labels[:3], labels[3:20], labels[20:25], labels[-20:] = None, "Unknown", "rare", " b "
    cells.obs["fine"] = labels
    with pytest.warns(LearnNote, match="fewer than 10 cells: rare"):
        learned = ck.learn(cells, "fine")
    assert {type_id: cell_type.label for type_id, cell_type in learned.types.items()} == {
        "B": "B",
        "CD4-helper": "CD4/helper",
        "CD8 T": "CD8 T",
    }


def test_of_two_labels_for_the_same_cells_one_stays(cells):
    twice = ad.concat([cells, cells[120:]], index_unique="-")
    twice.obs["fine"] = [*cells.obs["fine"], *["twin"] * 60]
    with pytest.warns(LearnNote, match="for lack of a marker of its own: B"):
        assert index_sets(ck.learn(twice, "fine"))["twin"] == {"CD19", "MS4A1", "CD79A"}


ON_PANEL = {"B": {"CD19"}, "CD4 T": {"CD4"}, "CD8 T": {"CD8A"}}


@pytest.mark.parametrize(
    "text",
    [
        "CD19\nCD4\nCD8A\nEPCAM\n",
        "CD19, CD4, CD8A",
        '"note","gene"\n"B, all","CD19"\n"T","CD4"\n"T","CD8A"\n',
        "\ufeffMy panel\r\n\r\nprobe;Gene;note\r\n1;cd19;MS4A1 is off\r\n2;Cd4;\r\n3;Cd8a;IL7R\r\n",
    ],
)
def test_a_panel_from_a_file(cells, tmp_path, text):
    (tmp_path / "panel.csv").write_bytes(text.encode())
    assert index_sets(ck.learn(cells, "fine", panel=tmp_path / "panel.csv")) == ON_PANEL


def test_a_panel_from_names_or_data(cells):
    genes = ["CD19", "CD4", "CD8A"]
    assert index_sets(ck.learn(cells, "fine", panel=genes)) == ON_PANEL
    assert index_sets(ck.learn(cells, "fine", panel=cells[:, genes].copy())) == ON_PANEL


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "fien"}, "Did you mean 'fine'"),
        ({"labels": []}, "No labels were given"),
        ({"labels": "one"}, "no two labels have 10 cells"),
        ({"labels": "blank"}, "no two labels have 10 cells"),
        ({"labels": "fine", "n_index": 0}, "needs an index marker"),
        ({"labels": "fine", "panel": ["EPCAM"]}, "panel: 0 of 1"),
        ({"labels": "fine", "panel": ["XIST"]}, "No genes are left"),
        ({"labels": "fine", "layer": "scaled"}, "does not hold raw counts.*X can be used"),
    ],
)
def test_refusals(cells, options, message):
    cells.obs["one"], cells.obs["blank"], cells.layers["scaled"] = "cell", np.nan, -cells.X
    with pytest.raises(ck.CytokeyError, match=message):
        ck.learn(cells, **options)


def test_the_command_writes_a_document_and_keeps_an_existing_one(cells, cli, tmp_path):
    cells.write_h5ad(tmp_path / "cells.h5ad")
    out = tmp_path / "mine.json"
    arguments = ("learn", tmp_path / "cells.h5ad", "--labels", "coarse", "--labels", "fine", "-o", out)
    assert cli(*arguments).status == 0
    assert ck.load(out) == ck.load(ck.learn(cells, ["coarse", "fine"], name="mine"))
    assert "exists" in cli(*arguments).err
    assert "end the name in .json" in cli(*arguments[:-1], tmp_path / "cells.h5ad", "--force").err


def test_streamed_files_give_what_their_cells_give_in_memory(cells, tmp_path):
    paths = [tmp_path / "first.h5ad", tmp_path / "second.h5ad"]
    for part, path in zip((cells[:100], cells[100:]), paths, strict=True):
        part.copy().write_h5ad(path)
    assert ck.learn(paths, "fine") == ck.learn(cells, "fine")


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_half_of_the_sorted_blood_cells_type_the_other_half(shared):
    from sklearn.metrics import f1_score

    classes = json.loads((shared / "bench/truth.json").read_text())["pbmc_zheng_facs"]["classes"]
    class_of = {label: name for name, its in classes.items() for label in its["labels"]}
    adata = ad.read_h5ad(shared / "data/pbmc_zheng_facs.h5ad")
    adata.obs["class"] = adata.obs["label"].map(class_of)
    order = np.random.default_rng(0).permutation(adata.n_obs)
    known, new = adata[order[::2]].copy(), adata[order[1::2]].copy()
    ck.run(new, ck.learn(known, "class"))
    assert f1_score(new.obs["class"], new.obs["cytokey_best"], labels=list(classes), average="macro") >= 0.9
