"""`cytokey demo`, `cytokey report` and `write_report`."""

import re
from datetime import date

import anndata as ad
import numpy as np
import pytest

import cytokey as ck
from cytokey.report.methods import Methods
from cytokey.results import steps


def test_the_demo_says_what_it_did_and_spares_an_existing_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = tmp_path / "cytokey-demo.html"
    mine.write_text("mine")
    done = cli("demo")
    assert done.status == 0, done.err
    assert done.out.startswith("Simulated a tissue")
    assert all(word in done.out for word in ("Fibroblast", "INTERFERON"))
    assert done.out.splitlines()[-1] == "Wrote cytokey-demo-2.html. Open it in a browser."
    assert "A simulated tissue" in (tmp_path / "cytokey-demo-2.html").read_text("utf-8")
    refused = cli("demo", "-o", mine)
    assert (refused.status, refused.out, mine.read_text()) == (1, "", "mine")
    assert "--force" in refused.err


def test_report_reads_a_saved_result_and_replaces_only_with_force(cli, saved, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("mine")
    assert "exists" in cli("report", saved, "-o", page).err
    assert page.read_text() == "mine"
    assert cli("report", saved, "-o", page, "--force").status == 0
    for part in ("<h1>tissue</h1>", "from tissue.h5ad", f"written on {date.today()}"):
        assert part in page.read_text("utf-8")
    assert re.search(r"holds \d+ markers of single cells", page.read_text("utf-8"))
    assert cli("report", saved, "-o", page, "--force", "--no-markers", "--by", "label").status == 0
    assert "holds no markers" in page.read_text("utf-8")
    assert '"marker/' not in page.read_text("utf-8")
    assert '{"name":"label","values":["epithelial"' in page.read_text("utf-8")


def test_report_explains_bad_input(cli, saved, tmp_path):
    (tmp_path / "calls.csv").write_text("cell,cytokey\n")
    page = tmp_path / "page.html"
    for arguments, message in [
        ((saved, "-o", saved, "--force"), "ends in .html"),
        ((saved, "-o", page, "--key", "other"), "no results under 'other'"),
        ((saved, "-o", page, "--by", "lable"), "obs has no 'lable'"),
        ((tmp_path / "calls.csv", "-o", page), "only .h5ad and .zarr hold a whole result"),
        ((tmp_path / "none.h5ad", "-o", page), "does not exist"),
    ]:
        done = cli("report", *arguments)
        assert done.status == 1
        assert message in done.err
    assert not page.exists()


def test_the_report_needs_no_counts_and_gives_away_no_cell_ids_or_other_columns(tissue, tmp_path):
    tissue.obs["note"] = np.resize(["Private Name", "Other"], tissue.n_obs)
    bare = ad.AnnData(obs=tissue.obs, obsm=dict(tissue.obsm), uns=tissue.uns)
    text = ck.write_report(bare, tmp_path / "bare.html", title="t").read_text("utf-8")
    assert text == ck.write_report(tissue, tmp_path / "whole.html", title="t", markers=False).read_text("utf-8")
    assert "Private Name" not in text
    assert "cell1199" not in text


def test_write_report_wants_an_anndata(fresh, tmp_path):
    with pytest.raises(ck.DataError, match="Expected the AnnData"):
        ck.write_report(fresh, tmp_path / "r.html")


def test_the_methods_state_what_was_run(tissue):
    methods = Methods(list(steps(tissue).values()), "cytokey", [], tissue.n_obs).at({})
    text, (citation,) = methods["text"], methods["citations"]
    assert "10.1038/s41467-023-37410-2" in citation
    assert all(part in text for part in ("seed 0", "'small': 8 types", "at least 0.5", "Of 2 gene sets in 'two'"))
    assert text.index("cytokey's own method") < text.index("MAYA")
    assert "HieraType" not in text
