"""Registries in git repositories, through the user's own `git` and its credentials."""

import os
import random
import subprocess
import time
from pathlib import Path

from cytokey.registry.index import Entry
from cytokey.registry.stores import Folder, locked
from cytokey.registry.transfer import RegistryError
from cytokey.spec.problems import printable

_SECONDS = 600
_PUSH_ATTEMPTS = 20
# Set when cytokey runs in a git hook. They would send every command to the hook's repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class WorkingTree(Folder):
    """A checkout on this machine. Publishing commits the registry's own files, and leaves the push to the user."""

    def put(self, entry: Entry, content: bytes) -> None:
        git_folder = Path(_git(self.root, "rev-parse", "--absolute-git-dir"))
        with locked(git_folder / "cytokey.lock"):
            paths = self.write(entry, content)
            _git(self.root, "add", "--", *paths)
            if _git(self.root, "diff", "--cached", "--name-only", "--", *paths):
                _git(self.root, *self._author(), "commit", "-m", f"Publish {entry.title}", "--", *paths)

    def _author(self) -> list[str]:
        try:
            _git(self.root, "var", "GIT_COMMITTER_IDENT")
        except RegistryError:
            return ["-c", "user.name=cytokey", "-c", "user.email=cytokey@localhost"]
        return []


class Clone(WorkingTree):
    """The newest commit of a remote or bare repository, in a scratch folder. Publishing pushes."""

    def __init__(self, location: str, scratch: Path) -> None:
        super().__init__(scratch, location)
        source = location.removeprefix("git+")
        _git(scratch, "clone", "--depth=1", "--no-local", "--config=core.symlinks=false", "--", source, ".")

    def put(self, entry: Entry, content: bytes) -> None:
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


def _git(folder: Path, *arguments: str) -> str:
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
        said = printable(" ".join(error.stderr.split()))
        raise RegistryError(f"git failed: {said} Check the repository's address and your access to it.") from error
    return done.stdout.strip()
