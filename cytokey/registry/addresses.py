"""From what a user calls a registry to its store."""

# os.path answers False where pathlib raises, as for a name that is too long.
# ruff: noqa: PTH110, PTH112, PTH113

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cytokey.errors import suggestion
from cytokey.files import StrPath
from cytokey.registry.credentials import holds_password
from cytokey.registry.git import Clone, WorkingTree
from cytokey.registry.home import registries
from cytokey.registry.stores import Folder, Site, Store
from cytokey.registry.transfer import RegistryError, checked_url, is_url

_GIT_REMOTE = re.compile(
    r"(git\+(https|ssh|file)|ssh)://.+|https://.+\.git"
    r"|\w[\w.+@-]*@\w[\w.-]*:.+|\w[\w.-]+:(?!//).+\.git"  # As for scp. One letter before the colon is a drive.
)


def location_of(registry: StrPath) -> str:
    """The location of a registry that is given by its name or by a location."""
    if isinstance(registry, str):
        if registry in (known := registries()):
            return known[registry]
        # A misspelt name must not become a new folder.
        if re.fullmatch(r"[\w.-]*", registry) and not os.path.isdir(registry):
            raise RegistryError(
                f"There is no registry {registry!r}. {suggestion(registry, known)} For a new folder, write ./{registry}"
            )
    return normalised(registry)


def normalised(location: StrPath) -> str:
    """A location that means the same from any working directory."""
    text = os.fspath(location).rstrip("/") or os.fspath(location)
    if holds_password(text) or (is_url(text) and "?" in text):
        raise RegistryError(
            "A registry's address may not hold a password, a token or a query, since it is stored and shown. Leave "
            "that out, and give git your credentials through an SSH key or a helper (`git help credentials`)."
        )
    if _GIT_REMOTE.fullmatch(text):
        if re.match(r"(git\+)?https://", text):
            checked_url(re.sub(r"(?<=://)[^/]*@", "", text.removeprefix("git+")))
        return text
    if is_url(text):
        checked_url(text)
        return text.removesuffix("/index.json")
    path = Path(text).expanduser().resolve()
    return str(path.parent if path.name == "index.json" else path)


@contextmanager
def opened(location: str) -> Iterator[Store]:
    """The store at a normalised location."""
    path = Path(location)
    is_bare = os.path.isfile(path / "HEAD") and os.path.isdir(path / "objects")
    if is_bare or _GIT_REMOTE.fullmatch(location):
        with tempfile.TemporaryDirectory() as scratch:
            yield Clone(location, Path(scratch))
    elif is_url(location):
        yield Site(location)
    else:
        yield WorkingTree(path) if os.path.exists(path / ".git") else Folder(path)
