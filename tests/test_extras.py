"""What a plain install can do, and what it says about the rest."""

import sys

import pytest

import cytokey as ck


@pytest.fixture
def without_matplotlib(monkeypatch):
    for name in list(sys.modules):
        if name.startswith("matplotlib."):
            monkeypatch.setitem(sys.modules, name, None)
        elif name.startswith("cytokey.pl."):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(vars(ck.pl), "spatial", raising=False)


def test_a_plot_names_its_extra(without_matplotlib):
    with pytest.raises(ck.CytokeyError, match=r"Plots need matplotlib.*cytokey\[plots\]"):
        _ = ck.pl.spatial


def test_the_report_needs_matplotlib_only_for_named_colours(without_matplotlib, tmp_path):
    adata = ck.run(ck.simulate(300), "lineages").adata
    adata.uns["cytokey_colors"] = ["#ABCDEF"] * len(adata.uns["cytokey_colors"])
    assert ck.write_report(adata, tmp_path / "plain.html").is_file()
    adata.uns["cytokey_colors"][0] = "tab:red"
    with pytest.raises(ck.CytokeyError, match=r"'tab:red'.*cytokey\[plots\]"):
        ck.write_report(adata, tmp_path / "named.html")
