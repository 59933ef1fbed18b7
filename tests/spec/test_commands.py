import json
import subprocess
import sys

import pytest

import cytokey as ck
from tests.spec.examples import SETS, TREE, document, markers, types, write


def test_validate_goes_through_every_file(cli, tmp_path):
    done = cli("validate", write(tmp_path / "bad.json", markers(indx=[])), tmp_path / "absent.json", "tissue")
    assert done.status == 1
    assert "bad.json: $.types.a.indx: Unknown key" in done.err
    assert "absent.json does not exist" in done.err
    assert done.out.startswith("tissue: valid hierarchy")


def test_lint_warns_and_fails_only_when_strict(cli, tmp_path):
    file = write(
        tmp_path / "m.json", document("markers", types={"t": {"index": ["CD3E", "CD3EEE"]}, "b": {"index": ["CD19"]}})
    )
    lenient, strict = cli("validate", file), cli("validate", "--strict", file)
    assert (lenient.status, strict.status) == (0, 1)
    assert "CD3EEE" in lenient.err


def test_validate_imports_no_numerics():
    script = (
        "import sys; from cytokey.cli import app; app(['validate', 'tissue'], standalone_mode=False);"
        "print({'numpy', 'pandas', 'networkx', 'urllib.request'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


def test_show_prints_the_tree(cli, tmp_path):
    assert cli("show", write(tmp_path / "tree.json", TREE)).out.splitlines() == [
        "hierarchy toy: 6 types in 3 levels",
        "",
        "[top]",
        "├─ immune: IMMUNE",
        "│  [kind]",
        "│  ├─ t: T",
        "│  │  [t]",
        "│  │  ├─ cd4: CD4",
        "│  │  └─ cd8: CD8",
        "│  └─ b: B",
        "└─ stromal: STROMAL",
    ]


def test_show_json_loads_back(cli):
    assert ck.load(cli("show", "tissue", "--json").out) == ck.load("tissue")


def test_mermaid_has_every_edge_and_keeps_names_as_text(cli, tmp_path):
    data = document("hierarchy", levels={'x"]<b>': {"markers": {"types": types("a", "b")}}})
    chart = cli("show", "--mermaid", write(tmp_path / "tree.json", data)).out
    assert chart.count("-->") == ck.compile(ck.load(data)).graph.number_of_edges()
    assert "x#34;#93;#60;b#62;" in chart
    assert "<b>" not in chart


def test_schema(cli, tmp_path):
    assert json.loads(cli("schema", "priors").out)["title"] == "cytokey priors"
    assert cli("schema", "-o", tmp_path / "s.json").status == 0
    assert "--force" in cli("schema", "-o", tmp_path / "s.json").err
    assert "Did you mean 'markers'" in cli("schema", "marker").err


def test_notebook_display_is_escaped():
    loaded = ck.load(markers(label="<script>alert(1)</script>"))
    assert repr(loaded) == "<markers toy: 2 types>"
    assert "&lt;script&gt;" in loaded._repr_html_()
    assert "<script>" not in loaded._repr_html_()


def test_save_writes_a_line_for_each_list_and_keeps_an_existing_file(tmp_path):
    ck.save(ck.load(SETS), tmp_path / "s.json")
    with pytest.raises(ck.CytokeyError, match="exists"):
        ck.save(ck.load(TREE), tmp_path / "s.json")
    assert '["ISG15", "MX1"]' in (tmp_path / "s.json").read_text(encoding="utf-8")
    with pytest.raises(ck.CytokeyError, match=r"use ck\.export"):
        ck.save(ck.load(SETS), tmp_path / "s.gmt")
