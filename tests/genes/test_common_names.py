"""The names that people use, such as CD25 and CD3, mean the same to `validate`, `check` and `run`."""

import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.markers import symbols
from cytokey.markers.panel import Panel


@pytest.fixture(scope="module")
def panels():
    """Every approved gene of each species."""
    rows = {species: symbols.small_table(f"{species}_genes") for species in symbols.SPECIES}
    return {key: Panel.from_var(pd.DataFrame(index=[row[1] or row[0] for row in rows[key]])) for key in rows}


@pytest.fixture(scope="module")
def tissue():
    return ck.simulate(n_cells=800)


def markers(species=None, **types):
    return {"kind": "markers", "format": 1, "name": "mine", "species": species, "types": types}


@pytest.mark.parametrize(
    ("name", "human", "mouse"),
    [
        ("CD25", "IL2RA", "Il2ra"),
        ("CD3", "CD3E CD3D CD3G", "Cd3e Cd3d Cd3g"),
        ("cd8", "CD8A CD8B", "Cd8a Cd8b1"),
        ("CD8\N{GREEK SMALL LETTER ALPHA}", "CD8A", "Cd8a"),
        ("CD16", "FCGR3A FCGR3B", "Fcgr3"),
        ("CD56", "NCAM1", "Ncam1"),
        ("CD45", "PTPRC", "Ptprc"),
        ("CD11b", "ITGAM", "Itgam"),
        ("CD138", "SDC1", "Sdc1"),
        ("PD1", "PDCD1", "Pdcd1"),
        ("HLA-DR", "HLA-DRA HLA-DRB1", "H2-Aa H2-Ab1 H2-Eb1"),
        ("CD3Z", "CD247", "Cd247"),
        ("F4/80", "ADGRE1", "Adgre1"),
        ("Ly6G", "", "Ly6g"),
        ("Gr-1", "", "Ly6g Ly6c2"),
        ("SMA", "ACTA2", "Acta2"),
        ("Cytokeratin 5", "KRT5", "Krt5"),
        ("PDGFR-beta", "PDGFRB", "Pdgfrb"),
    ],
)
def test_a_name_stands_for_all_its_genes_and_draws_no_warning(panels, name, human, mouse):
    for species, genes in (("human", human), ("mouse", mouse)):
        assert " ".join(panels[species].matches([name])["feature"]) == genes
    assert not ck.lint(markers(t={"index": [name]}))


@pytest.mark.parametrize("name", ["CD45RA", "B220", "CD19-", "CD3-", "CD4.1", "Alpha"])
def test_isoforms_signs_and_words_stand_for_no_gene(panels, name):
    assert [panel.features([name]) for panel in panels.values()] == [[], []]
    assert [finding.rule for finding in ck.lint(markers(t={"index": [name]}))] == ["unknown-symbol"]


def test_the_table_names_approved_genes_and_hides_none(panels):
    for names, *genes in symbols.small_table("common_names"):
        for name in names.split(", "):
            for species, listed in zip(symbols.SPECIES, genes, strict=True):
                assert not listed or " ".join(panels[species].matches([name])["feature"]) == listed
    for species, panel in panels.items():
        assert {symbols.meaning_of(name, (species,)).how for name in panel.names} <= {"symbol", "Excel date"}


def test_a_column_of_that_very_name_goes_first():
    panel = Panel.from_var(pd.DataFrame(index=["CD3D", "CD3", "SMA"]))
    assert (panel.features(["CD3"]), panel.features(["SMN1"])) == ([1], [])


@pytest.mark.parametrize("method", ["refined", "published"])
def test_a_run_is_that_of_the_genes_written_out(tissue, method):
    rest = {"epithelial": {"index": ["EPCAM", "KRT8"]}}
    short = markers(t={"index": ["CD3"], "predictors": ["CD8"]}, b={"index": ["CD20", "CD79"]}, **rest)
    long = markers(
        t={"index": ["CD3E", "CD3D", "CD3G"], "predictors": ["CD8A", "CD8B"]},
        b={"index": ["MS4A1", "CD79A", "CD79B"]},
        **rest,
    )
    one, other = (ck.run(tissue.copy(), document, method=method).adata for document in (short, long))
    assert (one.obs["cytokey"] == "t").any()
    np.testing.assert_allclose(one.obsm["cytokey_probabilities"], other.obsm["cytokey_probabilities"], atol=1e-5)
    report = str(ck.check(tissue, short))
    assert "6 of 6 markers" in report
    assert "CD8 as CD8A+CD8B" in report


def test_a_gene_that_speaks_against_a_type_is_left_out_of_its_common_name(tissue):
    document = markers(t={"index": ["CD3", "CD8"], "negative": ["CD8B"]}, b={"index": ["CD20", "CD79"]})
    evidence = ck.run(tissue.copy(), document).adata.uns["cytokey"]["steps"]["typing"]["tables"]["evidence"]
    roles = evidence[evidence["type"] == "t"].set_index("marker")["role"]
    assert roles[["CD8A", "CD8B"]].tolist() == ["index", "negative"]


def test_a_gene_set_has_all_the_genes(tissue):
    rest = ["CD2", "LCK", "MS4A1", "CD19", "PTPRC", "CD52", "NKG7"]
    sets = {"short": ["CD3", "CD8", *rest], "long": ["CD3D", "CD3E", "CD3G", "CD8A", "CD8B", *rest]}
    modes = ck.run(tissue.copy(), {"kind": "gene_sets", "format": 1, "name": "s", "sets": sets}).adata.obsm
    np.testing.assert_allclose(modes["cytokey_modes"]["short_mode1"], modes["cytokey_modes"]["long_mode1"], atol=1e-5)


def test_validate_sees_the_genes_behind_a_name():
    findings = ck.lint(markers(a={"index": ["CD3", "CD4"]}, b={"index": ["CD3D", "CD8"]}))
    assert [finding.rule for finding in findings] == ["shared-index"]


def test_a_doubtful_name_is_reported_once_for_all_types():
    types = {name: {"index": [gene], "predictors": ["IL8"]} for name, gene in [("a", "CD14"), ("b", "CSF3R")]}
    (finding,) = ck.lint(markers(**types))
    assert str(finding) == "types 'a', 'b': Old symbols or aliases: IL8 (CXCL8). Write the current symbols."
