import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import cytokey as ck
from cytokey.registry.downloads import sha256
from cytokey.registry.resolve import resolve_built_in
from cytokey.registry.storage import Cache
from tests.spec.examples import document, markers, write


def release(version="1.0", name="toy", **cell_type):
    return markers(**cell_type) | {"name": name, "version": version}


@pytest.fixture
def lab(tmp_path):
    """An added folder registry that holds toy@1.0."""
    ck.registry.publish(release() | {"description": "Gut lining"}, tmp_path / "lab")
    ck.registry.add("lab", tmp_path / "lab")
    return tmp_path / "lab"


@pytest.fixture(params=["folder", "bare repository", "checkout", "site"])
def registry(request, tmp_path, git):
    """Where to publish, and where to fetch from."""
    path = tmp_path / "registry"
    if request.param == "site":
        site = request.getfixturevalue("site")
        return site.folder, site.url
    if request.param == "folder":
        return path, path
    git("init", *(["--bare"] if request.param == "bare repository" else []), path)
    return path, f"git+{path.as_uri()}"


@pytest.fixture(scope="module")
def cells():
    return ck.simulate(n_cells=600, seed=0)


def test_publish_fetch_into_a_clean_cache_and_run_offline(registry, cli, cells, tmp_path, monkeypatch):
    target, source = registry
    mine = document("hierarchy", extend="tissue", drop_types=["tcell"], name="my-tissue", version="1.0")
    assert cli("registry", "publish", write(tmp_path / "mine.json", mine), "--to", target).status == 0
    monkeypatch.setenv("CYTOKEY_HOME", str(tmp_path / "colleague"))
    assert cli("registry", "add", "lab", source).status == 0
    assert "lab (not fetched)" in cli("registry", "search", "my-tissue").out
    assert "cytokey registry fetch my-tissue" in cli("show", "my-tissue").err
    assert cli("registry", "fetch", "my-tissue").out.startswith("Fetched my-tissue@1.0")
    shutil.rmtree(target)
    assert ck.load("my-tissue@1") == ck.load(mine)
    typed = cells.copy()
    ck.run(typed, "my-tissue")
    assert {"epithelial", "fibroblast"} <= set(typed.obs["cytokey"])


def test_a_result_runs_again_from_its_record(cells):
    first, second = cells.copy(), cells.copy()
    ck.run(first, "tissue", seed=7, threshold=0.9)
    (record,) = first.uns["cytokey"]["steps"].values()
    ck.run(second, record["pipeline"])
    assert first.obs.equals(second.obs)
    assert first.obsm["cytokey_probabilities"].equals(second.obsm["cytokey_probabilities"])


def test_publishers_and_fetchers_at_once_lose_nothing(registry):
    target, source = registry
    ck.registry.publish(release(name="first"), target)

    def publish_and_fetch(number):
        ck.registry.fetch("first", registry=source)
        ck.registry.publish(release(name=f"toy{number}"), target)
        return ck.registry.fetch(f"toy{number}", registry=source).name

    with ThreadPoolExecutor(3) as pool:
        names = ["first", *pool.map(publish_and_fetch, range(3))]
    assert [one.name for one in ck.registry.list(registry=source) if one.ready] == names


def test_of_two_rivals_for_one_version_exactly_one_wins(registry):
    target, source = registry
    with ThreadPoolExecutor(2) as pool:
        attempts = {label: pool.submit(ck.registry.publish, release(label=label), target) for label in "xy"}
    (winner,) = [label for label, attempt in attempts.items() if not attempt.exception()]
    assert any("never changes" in str(attempt.exception()) for attempt in attempts.values())
    assert ck.registry.fetch("toy", registry=source).types["a"].label == winner


def test_a_published_version_never_changes(lab):
    before = (lab / "index.json").read_bytes()
    ck.registry.publish(release() | {"description": "Gut lining"}, "lab")
    for version in ("1.0", "1.0.0", "1"):
        with pytest.raises(ck.CytokeyError, match=r"already has toy@1\.0 with other content"):
            ck.registry.publish(release(version, label="other"), "lab")
    assert (lab / "index.json").read_bytes() == before


def test_a_registry_that_rewrites_a_version_is_caught(lab):
    kept = ck.registry.fetch("toy")
    shutil.rmtree(lab)
    ck.registry.publish(release(label="other"), lab)
    with pytest.raises(ck.CytokeyError, match="that you fetched before"):
        ck.registry.fetch("toy")
    assert ck.load("toy") == kept


def test_the_newest_version_that_fits_is_taken(lab):
    for version in ("1.10", "1.2", "2.0"):
        ck.registry.publish(release(version), "lab")
    assert [ck.registry.fetch(name).version for name in ("toy@1", "toy@1.2.0", "toy")] == ["1.10", "1.2", "2.0"]
    assert ck.load("toy@1").version == "1.10"
    with pytest.raises(ck.CytokeyError, match=r"toy@1\.0 is not among the fetched versions"):
        ck.load("toy@1.0")


def test_a_hash_mismatch_is_refused_in_the_registry_and_in_the_cache(lab):
    ck.registry.fetch("toy")
    write(Cache().root / "documents/toy/1.0.json", release(label="other"))
    with pytest.raises(ck.CytokeyError, match=r"SHA-256 hash is .* registry fetch toy@1\.0"):
        ck.load("toy")
    repaired = ck.registry.fetch("toy")
    write(lab / "documents/toy/1.0.json", release(label="other"))
    with pytest.raises(ck.CytokeyError, match=r"SHA-256 hash is .* changed after publication"):
        ck.registry.fetch("toy")
    assert ck.load("toy") == repaired


def forge(folder, data, **entry):
    content = write(folder / "documents/toy/1.0.json", data).read_bytes()
    listed = {"name": "toy", "version": "1.0", "kind": data["kind"], "sha256": sha256(content)} | entry
    write(folder / "index.json", {"kind": "registry", "format": 1, "documents": [listed]})


@pytest.mark.parametrize("reference", ["{}", "../../../private.json", "toy"])
def test_a_published_document_can_refer_to_nothing(lab, tmp_path, reference):
    private = write(tmp_path / "private.json", markers())
    forge(lab, document("hierarchy", version="1.0", extend=reference.format(private)))
    with pytest.raises(ck.CytokeyError, match="must hold all that it needs"):
        ck.registry.fetch("toy")
    assert Cache().index().documents == ()


@pytest.mark.parametrize(
    ("data", "entry", "message"),
    [
        (release(name="other"), {}, "not what the index lists"),
        (release(), {"name": "../toy"}, r"\$.documents\[0\].name: '../toy' is not a name"),
        (release(), {"version": "../1"}, "is not a version"),
        (release(index=[]), {}, "no index markers"),
    ],
)
def test_a_forged_entry(lab, data, entry, message):
    forge(lab, data, **entry)
    with pytest.raises(ck.CytokeyError, match=message):
        ck.registry.fetch("toy", registry="lab")


def test_links_do_not_lead_out_of_a_registry(lab, tmp_path):
    (lab / "documents/toy").rename(tmp_path / "outside")
    (lab / "documents/toy").symlink_to(tmp_path / "outside")
    with pytest.raises(ck.CytokeyError, match="could lead out"):
        ck.registry.fetch("toy")
    with pytest.raises(ck.CytokeyError, match="could lead out"):
        ck.registry.publish(release("2.0"), "lab")
    assert [file.name for file in (tmp_path / "outside").iterdir()] == ["1.0.json"]


def test_one_registry_cannot_outbid_another(lab, tmp_path):
    ck.registry.publish(release("9.0"), tmp_path / "other")
    ck.registry.add("other", tmp_path / "other")
    with pytest.raises(ck.CytokeyError, match=r"'lab' has toy@1\.0, 'other' has toy@9\.0\. Choose one with --from"):
        ck.registry.fetch("toy")
    assert ck.registry.fetch("toy", registry="lab").version == "1.0"


def test_one_registry_does_not_stand_in_for_another_that_is_out_of_reach(lab, tmp_path):
    ck.registry.publish(release(label="other"), tmp_path / "other")
    ck.registry.add("other", tmp_path / "other")
    shutil.rmtree(lab)
    with pytest.raises(ck.CytokeyError, match=r"'lab' cannot be read\. .* does not exist.* --from"):
        ck.registry.fetch("toy")
    assert Cache().index().documents == ()
    assert ck.registry.fetch("toy", registry="other").types["a"].label == "other"


def test_a_later_built_in_does_not_hide_a_document_that_took_its_name_first(lab):
    built_in = ck.load("heart")
    ck.registry.publish(release(name="heart", version="3.0"), lab)
    assert ck.load("heart") == built_in
    ck.registry.fetch("heart")
    assert list(ck.load("heart").types) == ["a", "b"]
    assert resolve_built_in("heart") == built_in
    with pytest.raises(ck.CytokeyError, match=r"not among the fetched versions, 3\.0"):
        ck.load("heart@1")


def test_list_search_and_remove(lab, cli):
    assert [(one.name, one.source, one.ready) for one in ck.registry.search("LINING gut")] == [("toy", "lab", False)]
    assert f"registry lab: {lab}" in cli("registry", "list").out
    ck.registry.fetch("toy")
    shutil.rmtree(lab)
    with pytest.warns(UserWarning, match="'lab' is left out"):
        assert {("tissue", "built-in"), ("toy", "cache")} <= {(one.name, one.source) for one in ck.registry.list()}
    assert cli("registry", "remove", "lab").status == 0
    assert ck.registry.registries() == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["publish", "toy.json", "--to", "lab"], "has no version"),
        (["publish", "toy.json", "--to", "lab", "--version", "one"], "is not a version"),
        (["publish", "toy.json", "--to", "lab", "--version", "1", "--name", "My toy"], "give --name"),
        (["publish", "toy.json", "--to", "lab", "--version", "1", "--name", "tissue"], "built-in name"),
        (["publish", "toy.json", "--to", "labb", "--version", "1"], "Did you mean 'lab'"),
        (["publish", "toy.json", "--to", "./toy.json", "--version", "1"], "cannot be made"),
        (["add", "lab", "."], "is already"),
        (["add", "new", "./absent"], "is not a folder"),
        (["fetch", "toyy"], "Did you mean 'toy'"),
        (["fetch", "toy@2"], "Choose from the versions 1.0"),
        (["fetch", "msigdb-hallmark"], "such as msigdb-h.all"),
    ],
)
def test_mistakes(lab, cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(write(tmp_path / "toy.json", markers()).parent)
    done = cli("registry", *arguments)
    assert done.status == 1
    assert message in done.err


def test_subfolders_are_as_open_as_the_registry(tmp_path):
    (tmp_path / "drive").mkdir()
    (tmp_path / "drive").chmod(0o775)
    ck.registry.publish(release(), tmp_path / "drive")
    assert {(tmp_path / "drive" / part).stat().st_mode & 0o777 for part in ("documents", "documents/toy")} == {0o775}


def test_a_site_is_read_only(site):
    with pytest.raises(ck.CytokeyError, match="Publish to the folder or git repository that it serves"):
        ck.registry.publish(release(), site.url)


def test_another_programs_index_is_not_overwritten(tmp_path):
    index = write(tmp_path / "index.json", {"pages": []})
    with pytest.raises(ck.CytokeyError, match=r"index\.json: \$\.kind"):
        ck.registry.publish(release(), tmp_path)
    assert json.loads(index.read_text()) == {"pages": []}


def test_publishing_to_a_checkout_commits_only_its_own_files(tmp_path, git):
    git("init", tmp_path / "work")
    git("-C", tmp_path / "work", "add", write(tmp_path / "work" / "draft.json", {}))
    ck.registry.publish(release(), tmp_path / "work")
    assert git("-C", tmp_path / "work", "status", "--porcelain") == "A  draft.json\n"
