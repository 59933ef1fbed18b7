import traceback
from types import SimpleNamespace

import pytest

import cytokey as ck
from tests.spec.examples import markers, write

SECRET = "Zq7hunter2"


def release(version="1.0"):
    return markers() | {"version": version}


@pytest.fixture
def remote(tmp_path, git, monkeypatch):
    """An empty bare repository whose HEAD names master. `branch` pushes a registry's versions, or another file."""
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    path = tmp_path / "markers.git"
    git("init", "--bare", "--initial-branch=master", path)
    git("config", "--global", "user.name", "Me")
    git("config", "--global", "user.email", "me@lab.invalid")

    def branch(name, *versions, file="README.json"):
        work = tmp_path / "work" / name
        git("init", work)
        for version in versions:
            ck.registry.publish(release(version), work)
        git("-C", work, "add", write(work / file, {"pages": []}))
        git("-C", work, "commit", "-m", name)
        git("-C", work, "push", path, f"HEAD:refs/heads/{name}")

    def tips():
        return dict(line.split()[::-1] for line in git("ls-remote", "--heads", path).splitlines())

    return SimpleNamespace(path=path, branch=branch, tips=tips)


@pytest.mark.parametrize(
    "address",
    [
        "https://me@lab.invalid/markers.git",
        "https://first.last%40lab.org@lab.invalid:8443/markers.git",
        "https://a-rather-long-name-at-123456789012@lab.invalid/markers.git",
        "git+https://me@lab.invalid/_git/markers",
        "ssh://me@lab.invalid:2222/markers.git",
        "git+ssh://me@lab.invalid/markers",
        "me@lab.invalid:markers.git",
        "me@lab.org@lab.invalid:markers.git",
        "lab.invalid:markers.git",
    ],
)
def test_an_address_with_a_user_name(remote, git, address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("config", "--global", f"url.{remote.path.as_uri()}.insteadOf", address.removeprefix("git+"))
    assert ck.registry.add("lab", address) == address
    ck.registry.publish(release(), "lab")
    assert ck.registry.fetch("toy") == ck.load(release())
    assert list(remote.tips()) == ["refs/heads/master"]


@pytest.mark.parametrize(
    "address",
    [
        "https://me:{}@lab.invalid/markers.git",
        "https://me:a/{}#@lab.invalid/markers.git",
        "https://me:a {}@lab.invalid/markers.git",
        "https://me:{}@[lab.invalid/markers.git",
        "https://ghp_{}@lab.invalid/markers.git",
        "git+https://{0}{0}@lab.invalid/markers",
        "git+https://lab.invalid/markers?private_token={}",
        "ssh://me:{}@lab.invalid/markers.git",
        "me:{}@lab.invalid:markers.git",
    ],
)
def test_a_secret_in_an_address_is_refused_and_not_repeated(remote, cli, address, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "toy.json", release()).parent)
    address = address.format(SECRET)
    for command in (["add", "lab"], ["publish", "toy.json", "--to"], ["fetch", "toy", "--from"], ["list", "--from"]):
        done = cli("registry", *command, address)
        assert done.status == 1
        assert "may not hold a password, a token" in done.err
        assert SECRET not in done.out + done.err
    assert SECRET not in cli("show", address).err
    assert ck.registry.registries() == {}


def test_a_token_in_a_documents_url_is_sent_and_never_shown(site, cli):
    write(site.folder / "faulty.json", markers(index=[]))
    (site.folder / "cut.json.gz").write_bytes(b"\x1f\x8b")
    (site.folder / "sets.gmt").write_text("T\tabout T\tCD3D\tCD3E\n")
    for name in ("faulty.json", "absent.json", "cut.json.gz"):
        url = f"{site.url}/{name}?token={SECRET}"
        with pytest.raises(ck.CytokeyError, match=rf"{name}\?token=\*\*\*") as caught:
            ck.load(url)
        assert SECRET not in "".join(traceback.format_exception(caught.value))
    done = cli("show", f"{site.url}/sets.gmt?token={SECRET}", "--json")
    assert "CD3E" in done.out
    assert SECRET not in done.out + done.err
    assert site.requests[-1] == f"/sets.gmt?token={SECRET}"


@pytest.mark.parametrize("has_default", [False, True])
def test_the_one_branch_with_a_registry_is_read_and_published_to(remote, has_default):
    remote.branch("main", "1.0")
    remote.branch("gh-pages", file="index.json")
    if has_default:
        remote.branch("master")
    before = remote.tips()
    assert ck.registry.fetch("toy", registry=remote.path).version == "1.0"
    ck.registry.publish(release("2.0"), remote.path)
    assert [ref for ref, commit in remote.tips().items() if commit != before.get(ref)] == ["refs/heads/main"]
    assert [one.version for one in ck.registry.list(registry=remote.path)] == ["1.0", "2.0"]


@pytest.mark.parametrize(("branches", "chosen"), [(["main"], "main"), (["draft", "master"], "master")])
def test_a_new_registry_starts_on_a_branch_that_exists(remote, git, branches, chosen):
    for name in branches:
        remote.branch(name)
    with pytest.raises(ck.CytokeyError, match=r"no documents in an index\.json at the top of any branch"):
        ck.registry.fetch("toy", registry=remote.path)
    ck.registry.publish(release(), remote.path)
    assert list(remote.tips()) == [f"refs/heads/{name}" for name in branches]
    assert '"toy"' in git("-C", remote.path, "show", f"{chosen}:index.json")


def test_branches_that_differ_are_named_until_one_is_the_default(remote, git):
    remote.branch("main", "1.0")
    remote.branch("draft", "2.0")
    with pytest.raises(ck.CytokeyError, match="default branch, and the branches 'draft', 'main' hold different"):
        ck.registry.fetch("toy", registry=remote.path)
    git("-C", remote.path, "symbolic-ref", "HEAD", "refs/heads/main")
    assert ck.registry.fetch("toy", registry=remote.path).version == "1.0"


@pytest.mark.parametrize("versions", [[], ["1.0"]])
def test_branches_that_agree_are_read_but_not_published_to(remote, versions):
    remote.branch("main", *versions)
    remote.branch("draft", *versions)
    before = remote.tips()
    assert [one.version for one in ck.registry.list(registry=remote.path)] == versions
    with pytest.raises(ck.CytokeyError, match="any of the branches 'draft', 'main' could be the one"):
        ck.registry.publish(release("2.0"), remote.path)
    assert remote.tips() == before


def test_a_checkout_of_the_wrong_branch_is_not_a_new_registry(remote, git, tmp_path):
    remote.branch("main", "1.0")
    remote.branch("master")
    git("clone", remote.path, checkout := tmp_path / "checkout")
    with pytest.raises(ck.CytokeyError, match="the registry is on the branch 'main'"):
        ck.registry.fetch("toy", registry=checkout)
    with pytest.raises(ck.CytokeyError, match="the registry is on the branch 'main'"):
        ck.registry.publish(release("2.0"), checkout)
    assert not (checkout / "index.json").exists()
