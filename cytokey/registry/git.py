"""Registries in git repositories, through the user's own `git` and its credentials."""

import os
import random
import re
import subprocess
import time
from pathlib import Path

from cytokey.registry.downloads import RegistryError
from cytokey.registry.storage import INDEX_FILE, Folder, Index, IndexEntry, locked
from cytokey.spec.base import abridged
from cytokey.spec.problems import printable

_SECONDS = 600
_PUSH_ATTEMPTS = 20
_REMOTE = "refs/remotes/origin/"
# Set when cytokey runs in a git hook. They would send every command to the hook's repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class WorkingTree(Folder):
    """A checkout on this machine. Publishing commits the registry's own files, and leaves the push to the user."""

    def index(self) -> Index:
        # Taking this for a new registry would hide the real one, and publishing would start a second.
        if not (self.root / INDEX_FILE).exists() and (holders := self._with_index(self._branches())):
            raise RegistryError(
                f"{self.location} has no {INDEX_FILE} checked out: the registry is on {_branches_in_words(holders)}. "
                "Run `git switch` there to change the branch."
            )
        return super().index()

    def put(self, entry: IndexEntry, content: bytes) -> None:
        git_folder = Path(_git(self.root, "rev-parse", "--absolute-git-dir"))
        with locked(git_folder / "cytokey.lock"):
            paths = self.write(entry, content)
            _git(self.root, "add", "--", *paths)
            if _git(self.root, "diff", "--cached", "--name-only", "--", *paths):
                _git(self.root, *self._author(), "commit", "-m", f"Publish {entry.title}", "--", *paths)

    def _branches(self) -> list[str]:
        refs = _git(self.root, "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").splitlines()
        return [ref for ref in refs if not ref.endswith("/HEAD")]

    def _with_index(self, refs: list[str]) -> list[str]:
        """Those that hold a registry. A web site's branch may have an index.json of another kind."""
        if not refs:
            return []
        search = ("grep", "--no-color", "--files-with-matches", "--basic-regexp", '"kind" *: *"registry"')
        found = _git(self.root, *search, *refs, "--", INDEX_FILE, may_find_nothing=True)
        return [line.removesuffix(f":{INDEX_FILE}") for line in found.splitlines()]

    def _author(self) -> list[str]:
        try:
            _git(self.root, "var", "GIT_COMMITTER_IDENT")
        except RegistryError:
            return ["-c", "user.name=cytokey", "-c", "user.email=cytokey@localhost"]
        return []


class Clone(WorkingTree):
    """The newest commit of a remote or bare repository's registry branch, in a scratch folder. Publishing pushes."""

    why_empty = f"lists no documents in an {INDEX_FILE} at the top of any branch"

    def __init__(self, location: str, scratch: Path) -> None:
        super().__init__(scratch, location)
        source = location.removeprefix("git+")
        options = ("--depth=1", "--no-local", "--origin=origin", "--config=core.symlinks=false")
        _git(scratch, "clone", *options, "--", source, ".")
        self._candidates = [] if (scratch / INDEX_FILE).exists() else self._other_branches()
        if self._candidates:
            _git(scratch, "checkout", "--no-track", "-B", _branch_name(self._candidates[0]), self._candidates[0], "--")

    def _other_branches(self) -> list[str]:
        """Where the registry is, or would start, when the default branch has none. Nothing if it starts there."""
        if not _git(self.root, "ls-remote", "--heads", "origin"):
            return []
        _git(self.root, "fetch", "--depth=1", "--no-tags", "origin", f"+refs/heads/*:{_REMOTE}*")
        refs = self._branches()
        remote = [ref for ref in refs if ref.startswith(_REMOTE)]
        if not (holders := self._with_index(remote)):
            has_default = refs != remote
            return [] if has_default else remote
        if len(set(_git(self.root, "rev-parse", *(f"{ref}:{INDEX_FILE}" for ref in holders)).split())) > 1:
            raise self._undecided(f"{_branches_in_words(holders)} hold different ones")
        return holders

    def _undecided(self, cause: str) -> RegistryError:
        return RegistryError(
            f"{self.location} has no registry on its default branch, and {cause}. Make one of them the default, in "
            "the host's settings or with `git symbolic-ref HEAD refs/heads/BRANCH` in a bare repository."
        )

    def put(self, entry: IndexEntry, content: bytes) -> None:
        if len(self._candidates) > 1:
            raise self._undecided(f"any of {_branches_in_words(self._candidates)} could be the one to publish to")
        for attempt in range(1, _PUSH_ATTEMPTS + 1):
            super().put(entry, content)
            try:
                _git(self.root, "push", "origin", "HEAD")
                return
            except RegistryError:
                time.sleep(random.SystemRandom().uniform(0.05, 0.1) * attempt)
                if attempt == _PUSH_ATTEMPTS or not self._catch_up():
                    raise

    def _catch_up(self) -> bool:
        """Start again from what another publisher pushed. False if there is none, and so the push failed otherwise."""
        branch = _git(self.root, "symbolic-ref", "HEAD")
        ours = _git(self.root, "rev-list", "--max-count=2", "HEAD").split()
        theirs = _git(self.root, "ls-remote", "origin", branch).split()
        if not theirs or theirs[0] in ours[1:]:
            return False
        _git(self.root, "fetch", "--depth=1", "origin", branch)
        _git(self.root, "reset", "--hard", "FETCH_HEAD")
        return True


def _branch_name(ref: str) -> str:
    return re.sub(r"^refs/(heads|remotes/[^/]+)/", "", ref)


def _branches_in_words(refs: list[str]) -> str:
    names = tuple(dict.fromkeys(repr(_branch_name(ref)) for ref in refs))
    return f"the branch{'es' if len(names) > 1 else ''} {abridged(names)}"


def _git(folder: Path, *arguments: str, may_find_nothing: bool = False) -> str:
    environment = {key: value for key, value in os.environ.items() if key not in _REPOSITORY_VARIABLES}
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=environment,
            timeout=_SECONDS,
            check=True,
        )
    except FileNotFoundError as error:
        raise RegistryError("This registry is a git repository, and git was not found. Install git.") from error
    except subprocess.TimeoutExpired as error:
        raise RegistryError(f"git gave no answer in {_SECONDS} seconds. Check your connection.") from error
    except subprocess.CalledProcessError as error:
        if may_find_nothing and error.returncode == 1:
            return ""
        said = printable(" ".join(error.stderr.split()))
        raise RegistryError(f"git failed: {said} Check the repository's address and your access to it.") from error
    return done.stdout.strip()
