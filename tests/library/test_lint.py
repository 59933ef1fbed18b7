import json

import pytest

import cytokey as ck


def markers(species=None, **types):
    return {"kind": "markers", "format": 1, "name": "mine", "species": species, "types": types}


def rules(document):
    return [(finding.place, finding.rule) for finding in ck.lint(document)]


@pytest.mark.parametrize(
    ("gene", "rule", "words"),
    [
        ("CD3EE", "unknown-symbol", "Not known as gene symbols: CD3EE."),
        ("IL8", "outdated-symbol", "IL8 (CXCL8)"),
        ("1-Mar", "ambiguous-symbol", "1-Mar (MARCHF1 or MTARC1)"),
    ],
)
@pytest.mark.parametrize("role", ["index", "predictors", "negative"])
def test_a_doubtful_symbol_is_named_in_any_role(gene, rule, words, role):
    (finding,) = ck.lint(markers("human", t={"index": ["CD3D"]} | {role: [gene]}))
    assert (finding.place, finding.rule) == ("type 't'", rule)
    assert words in str(finding)


def test_other_ways_to_name_a_feature_pass():
    assert not ck.lint(markers(t={"index": ["cd3e", "Ly6g", "protein:CD45RA", "FCGR3A/B", "ENSG00000010610"]}))


def test_the_species_decides_which_symbols_are_known():
    assert rules(markers("human", n={"index": ["Retnlg"]})) == [("type 'n'", "unknown-symbol")]
    assert not rules(markers("mouse", n={"index": ["Retnlg"]}))
    assert not rules(markers("zebrafish", n={"index": ["mpx", "lyz"]}))


def test_a_shared_index_marker_is_found_under_any_of_its_names():
    findings = ck.lint(markers(a={"index": ["CXCL8", "CD14"]}, b={"index": ["il8", "CSF3R"]}))
    (shared,) = (finding for finding in findings if finding.rule == "shared-index")
    assert str(shared).startswith("type 'a': Index markers shared with 'b': CXCL8.")


def test_each_rule_is_one_line():
    types = {name: {"index": [gene]} for name, gene in zip("abcd", ["CD4", "CD4", "CD19", "CD19"], strict=True)}
    shared, indistinct = map(str, ck.lint(markers(**types)))
    assert shared.startswith("types 'a', 'c': Index markers shared with 'b': CD4 (for 'a'); with 'd': CD19 (for 'c').")
    assert indistinct.startswith("types 'a', 'b', 'c', 'd': Cannot be told from 'b' (for 'a'); from 'a' (for 'b');")


def test_a_parent_may_share_an_index_marker_with_its_child():
    levels = {
        "top": {"markers": {"types": {"t": {"index": ["CD3E", "CD8A"]}, "b": {"index": ["CD19"]}}}},
        "low": {"markers": {"types": {"cd8": {"index": ["CD8A"]}, "cd4": {"index": ["CD4"]}}}, "parent": "t"},
    }
    assert not ck.lint({"kind": "hierarchy", "format": 1, "name": "mine", "levels": levels})


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, [("type 'nk'", "indistinct-type")]),
        ({"negative": ["CD19"]}, [("type 'nk'", "indistinct-type")]),
        ({"negative": ["CD3E"]}, []),
        ({"yields_to": ["t"]}, []),
        ({"index": ["NKG7", "KLRF1"]}, []),
    ],
)
def test_a_type_needs_something_that_keeps_its_sibling_out(change, expected):
    assert rules(markers(nk={"index": ["NKG7"]} | change, t={"index": ["CD3E"], "predictors": ["NKG7"]})) == expected


def test_documents_within_a_pipeline_are_checked():
    steps = {
        "types": {"do": "typing", "hierarchy": markers(t={"index": ["IL8"]})},
        "paths": {"do": "modes", "gene_sets": {"sets": {"mine": ["ISG15", "NOTAGENE"]}}},
    }
    assert rules({"kind": "pipeline", "format": 1, "name": "mine", "steps": steps}) == [
        ("step 'types', type 't'", "outdated-symbol"),
        ("step 'paths', set 'mine'", "unknown-symbol"),
    ]


def test_validate_prints_warnings_and_fails_only_when_strict(cli, tmp_path):
    path = tmp_path / "mine.json"
    path.write_text(json.dumps(markers(t={"index": ["IL8"]})))
    lenient = cli("validate", path)
    assert lenient.status == 0
    assert "IL8 (CXCL8)" in lenient.err
    assert cli("validate", "--strict", path).status == 1


@pytest.mark.parametrize("species", ["Homo sapiens", "Hs", "Mus musculus"])
def test_other_names_of_a_species_do_not_turn_the_check_off(species):
    assert rules(markers(species, t={"index": ["CD3EE"]})) == [("type 't'", "unknown-symbol")]


def test_several_genes_in_one_text_are_shown_as_one():
    (finding,) = ck.lint(markers(b={"index": ["MS4A1, CD79A"]}))
    assert "symbols: 'MS4A1, CD79A'. " in finding.message
    assert "quotes of its own" in finding.message
