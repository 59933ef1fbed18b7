import json
import os

import pytest

import cytokey as ck
from cytokey.registry.downloads import check_redirect, checked_url, sha256
from cytokey.registry.library import built_ins
from tests.spec.examples import SETS, TREE, document, hierarchy, markers, pipeline, write


def extending(reference):
    return document("hierarchy", extend=reference)


def test_a_path_is_relative_to_the_file_that_names_it(tmp_path, monkeypatch):
    write(tmp_path / "lists" / "a.json", markers())
    write(tmp_path / "trees" / "tree.json", hierarchy(top={"markers": "../lists/a.json"}))
    write(tmp_path / "run.json", pipeline(t={"do": "typing", "hierarchy": "trees/tree.json"}))
    monkeypatch.chdir(tmp_path / "lists")
    assert list(ck.load("../run.json").steps["t"].hierarchy.types) == ["a", "b"]


def test_every_built_in_loads_under_its_own_name():
    assert [ck.load(name).name for name in built_ins()] == list(built_ins())


def test_versions_of_a_built_in():
    assert ck.load("tissue@2") == ck.load("Tissue") != ck.load("tissue@1")
    with pytest.raises(ck.CytokeyError, match=r"tissue@99 is not in this release, which has tissue@2.0.0 and @1.0.0"):
        ck.load("tissue@99")


def test_a_file_does_not_hide_a_built_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "tissue", markers())
    assert (ck.load("tissue").name, ck.load("./tissue").name) == ("tissue", "toy")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("tisue", "Did you mean 'tissue'"),
        ("set.json", "set.json does not exist. Did you mean 'sets.json'"),
        ("./set.json", "set.json does not exist. Did you mean 'sets.json'"),
        (extending("./sets.json"), r"\$.extend: './sets.json' is of kind gene_sets, but this needs hierarchy or"),
        (hierarchy(top={"markers": "tissue"}), "`extend` it"),
        ("a.json", r"cycle: .*a\.json -> .*b\.json -> .*a\.json"),
        ("./pipe.json", "not a file"),
        ("x" * 5000, "does not exist"),
        ("", "not empty text"),
        (3, "not int"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faulty_references(tmp_path, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "sets.json", SETS)
    write(tmp_path / "a.json", extending("./b.json"))
    write(tmp_path / "b.json", extending("a.json"))
    os.mkfifo("pipe.json")
    with pytest.raises(ck.CytokeyError, match=message):
        ck.load(source)


def test_other_tools_files_are_imported_as_the_kind_that_is_needed(tmp_path):
    (tmp_path / "s.gmt").write_text("interferon\t\tISG15\tMX1\n")
    run = write(tmp_path / "run.json", pipeline(m={"do": "modes", "gene_sets": "./s.gmt"}))
    assert ck.load(run).steps["m"].gene_sets.sets == {"interferon": ("ISG15", "MX1")}
    with pytest.warns(ck.registry.ImportNote, match=r"s\.gmt: .*[Ii]ndex"):
        assert ck.load(tmp_path / "s.gmt", kind="markers").kind == "markers"


def test_a_dict_of_another_tool():
    layout = {"markerslists": {"top": {"t": {"index_marker": "CD3E", "predictors": ["CD2"]}}}}
    assert ck.load(layout).types["t"].index == ("CD3E",)


def test_a_url_and_the_files_beside_it(site):
    (site.folder / "my sets.gmt").write_text("interferon\t\tISG15\tMX1\n")
    write(site.folder / "tree.json", TREE)
    steps = {"m": {"do": "modes", "gene_sets": "../my sets.gmt"}, "b": {"do": "typing", "hierarchy": "blood"}}
    write(site.folder / "runs" / "run.json", pipeline(t={"do": "typing", "hierarchy": "/tree.json"}, **steps))
    loaded = ck.load(f"{site.url}/runs/run.json").steps
    assert (loaded["t"].hierarchy, loaded["b"].hierarchy) == (ck.load(TREE), ck.load("blood"))
    assert list(loaded["m"].gene_sets.sets) == ["interferon"]


@pytest.mark.parametrize("reference", ["{}", "file://{}", "private.json", "../private.json", "~/private.json"])
def test_a_document_from_a_url_cannot_read_local_files(site, tmp_path, monkeypatch, reference):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    write(site.folder / "tree.json", extending(reference.format(write(tmp_path / "private.json", markers()))))
    with pytest.raises(ck.CytokeyError, match=r"status 404|is refused"):
        ck.load(f"{site.url}/tree.json")


def test_a_document_from_a_url_stays_on_its_site(site):
    write(site.folder / "a.json", markers())
    write(site.folder / "tree.json", extending(site.url.replace("127.0.0.1", "localhost") + "/a.json"))
    with pytest.raises(ck.CytokeyError, match="files of its own site"):
        ck.load(f"{site.url}/tree.json")
    assert site.requests == ["/tree.json"]


def test_a_url_that_names_itself(site):
    write(site.folder / "tree.json", extending("./tree.json"))
    with pytest.raises(ck.CytokeyError, match="cycle"):
        ck.load(f"{site.url}/tree.json")


def test_a_pinned_url_is_verified_and_then_offline(site):
    digest = sha256(write(site.folder / "a.json", markers()).read_bytes())
    with pytest.raises(ck.CytokeyError, match=f"its SHA-256 hash is {digest}, not 000"):
        ck.load(f"{site.url}/a.json#sha256={'0' * 64}")
    first = ck.load(f"{site.url}/a.json#sha256={digest}")
    site.requests.clear()
    assert ck.load(f"{site.url}/a.json#sha256={digest}") == first
    assert site.requests == []


def test_redirects(site):
    write(site.folder / "a.json", markers())
    site.redirects |= {"/moved.json": "/a.json", "/loop.json": "/loop.json", "/ftp.json": "ftp" + site.url[4:]}
    assert ck.load(f"{site.url}/moved.json") == ck.load(markers())
    for path, message in {"loop": "status 302", "ftp": "Use an https:// address"}.items():
        with pytest.raises(ck.CytokeyError, match=message):
            ck.load(f"{site.url}/{path}.json")


def test_a_download_that_is_cut_off(site):
    (site.folder / "s.gmt").write_text("interferon\t\tISG15\n")
    site.lengths["/s.gmt"] = "500"
    with pytest.raises(ck.CytokeyError, match="cut off"):
        ck.load(f"{site.url}/s.gmt")


def test_which_addresses_may_be_opened():
    # These two functions only read the text of an address.
    assert checked_url("https://lab.invalid/a.json").hostname == "lab.invalid"
    for url, message in {"http://lab.invalid": "Use an https", "https://me:secret@lab.invalid": "password"}.items():
        with pytest.raises(ck.CytokeyError, match=message) as caught:
            checked_url(url)
        assert "secret" not in str(caught.value)
    with pytest.raises(ck.CytokeyError, match="redirects to this machine"):
        check_redirect("https://lab.invalid", "http://localhost")


def test_json_text_is_a_source():
    assert ck.load(json.dumps(TREE)) == ck.load(TREE)
