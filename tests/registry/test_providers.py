import gzip

import pytest

import cytokey as ck


def test_msigdb_shows_its_terms_before_any_download(site, cli):
    (site.folder / "2023.2.Mm").mkdir()
    (site.folder / "2023.2.Mm/mh.all.v2023.2.Mm.symbols.gmt").write_text("INTERFERON\turl\tIsg15\tMx1\n")
    fetch = ("registry", "fetch", "msigdb-mh.all@2023.2", "--from", site.url)
    refused = cli(*fetch)
    assert (refused.status, site.requests) == (1, [])
    agreed = cli(*fetch, "--accept-terms")
    assert "msigdb_license_terms" in refused.err
    assert "msigdb_license_terms" in agreed.err
    loaded = ck.load("msigdb-mh.all")
    assert (loaded.sets, loaded.species) == ({"INTERFERON": ("Isg15", "Mx1")}, "mouse")


def test_panglaodb_is_fetched_for_a_species_and_an_organ(site):
    rows = [
        "species\tofficial gene symbol\tcell type\torgan",
        "Mm Hs\tCD3E\tT cells\tImmune system",
        "Hs\tGNLY\tT cells\tImmune system",
        "Mm Hs\tMUC2\tGoblet cells\tGI tract",
    ]
    (site.folder / "PanglaoDB_markers_27_Mar_2020.tsv.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
    with pytest.warns(ck.registry.ImportNote, match=r"left out.*GI tract"):
        ck.registry.fetch("panglaodb", registry=site.url, accept_terms=True)
    ck.registry.fetch("panglaodb-mouse-gi-tract", registry=site.url, accept_terms=True)
    assert ck.load("panglaodb").sets == {"T cells": ("CD3E", "GNLY")}
    assert ck.load("panglaodb-mouse-gi-tract").sets == {"T cells": ("CD3E",), "Goblet cells": ("MUC2",)}
    assert "no licence" in ck.load("panglaodb").license
