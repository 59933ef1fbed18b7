import json
from hashlib import sha256
from pathlib import Path

import anndata as ad
import numpy as np
import pytest

import cytokey as ck
from cytokey.markers.symbols import counterpart, meaning_of
from cytokey.spec.serial import to_json

ROOT = Path(__file__).parents[2]
FILES = {path.stem: json.loads(path.read_text()) for path in (ROOT / "cytokey/markers/documents").glob("*.json")}
LISTS = sorted(name for name, content in FILES.items() if content["kind"] == "markers")
HIERARCHIES = sorted(name for name, content in FILES.items() if content["kind"] == "hierarchy")
RELEASED = json.loads((ROOT / "tests/stored/built_in_hashes.json").read_text())


@pytest.mark.parametrize("name", LISTS + HIERARCHIES)
def test_each_passes_lint_and_says_where_it_comes_from(name):
    document = ck.load(name)
    assert ck.lint(document) == []
    assert document.name == name
    assert "Model-curated" in document.description
    assert all(cell_type.label and cell_type.ontology.startswith("CL:") for cell_type in document.types.values())


@pytest.mark.parametrize("title", RELEASED)
def test_a_released_version_means_what_it_meant(title):
    assert sha256(to_json(ck.load(title)).encode()).hexdigest() == RELEASED[title]


@pytest.mark.parametrize(
    "edit",
    [
        {"add_types": {"lineage": {"melanocyte": {"index": ["MLANA", "PMEL"]}}}},
        {"change_types": {"b_naive": {"remove": ["CD69"]}}},
    ],
)
def test_a_file_that_only_fits_an_earlier_version_gets_that(edit):
    mine = {"kind": "hierarchy", "format": 1, "name": "mine", **edit}
    with pytest.warns(ck.registry.ImportNote, match=r"built-ins of release 0\.1\.0.*tissue@1"):
        assert ck.load(mine | {"extend": "tissue-deep"}) == ck.load(mine | {"extend": "tissue-deep@1"})
    with pytest.raises(ck.CytokeyError, match=r"Duplicate id|not a marker"):
        ck.load(mine | {"extend": "tissue-deep@2"})


@pytest.mark.parametrize("name", HIERARCHIES)
def test_each_hierarchy_has_its_evidence(name):
    assert f"\n## {name}\n" in (ROOT / "docs/evidence.md").read_text()


def test_each_type_is_written_once_and_used():
    written = [type_id for name in LISTS for type_id in FILES[name]["types"]]
    assert len(written) == len(set(written))
    assert set(written) == {type_id for name in HIERARCHIES for type_id in ck.load(name).types}


@pytest.mark.parametrize("species", ["human", "mouse"])
def test_each_type_has_markers_in_both_species(species):
    def in_species(markers):
        genes = (meaning_of(marker).genes[0] for marker in markers)
        return {gene.symbol for its in genes if (gene := its if its.species == species else counterpart(its))}

    for name in LISTS:
        for type_id, cell_type in FILES[name]["types"].items():
            assert len(in_species(cell_type["index"])) >= 3, type_id
            assert len(in_species(cell_type["predictors"])) >= 20, type_id


def test_tcell_ends_in_fifteen_subtypes():
    hierarchy = ck.load("tcell")
    leaves = hierarchy.types.keys() - {"nk"} - {parent for _, parent, _ in hierarchy.walk()}
    assert len(leaves) == 15
    assert leaves <= ck.load("tissue-deep").types.keys()


def test_the_manual_lists_them_all():
    page = (ROOT / "docs/library.md").read_text()
    assert [name for name in FILES if name in LISTS + HIERARCHIES and f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", ["tissue", "blood", "brain", "pancreas"])
def test_the_ids_of_the_fixed_lists_are_kept(shared, name):
    levels = json.loads((shared / f"bench/lists/{name}.json").read_text())["markerslists"]
    assert {type_id for types in levels.values() for type_id in types} <= ck.load(name).types.keys()


def test_tissue_finds_myeloid_cells_on_a_panel_whose_labels_have_none(shared):
    adata = ad.read_h5ad(shared / "data/xenium_breast.h5ad")
    ck.run(adata, "tissue", spatial=False)  # Most also hold T-cell genes, and coordinates take their certainty away.
    # No cell has more than a trace of the endothelial markers, so that type is neither named nor ruled out.
    assert adata.uns["cytokey"]["types"].loc["endothelial", "status"] != "absent"
    called = adata.obs["cytokey"].isin(["macrophage", "monocyte", "dendritic"]).to_numpy()
    counts = np.ravel(adata[:, ["CD68", "CD163", "CD14", "ITGAX"]].X.sum(axis=1))
    # Four counts of these genes in one cell are far above the background.
    assert called.sum() > (counts >= 4).sum() / 3
    assert (counts[called] > 0).mean() > 0.8
    assert counts[called].mean() > 5 * counts[~called].mean()


def test_tcell_does_not_take_nk_cells_for_t_cells(shared):
    adata = ad.read_h5ad(shared / "data/pbmc_zheng_facs.h5ad")
    calls = ck.run(adata[adata.obs["label"] == "CD56+ NK"].copy(), "tcell").adata.obs["cytokey"]
    assert (calls == "nk").mean() > 0.9
