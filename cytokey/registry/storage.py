"""A registry's files: its index of names and versions, and the folder, site or local cache that holds them."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, TypeVar

from pydantic import Field, StringConstraints, ValidationError

from cytokey.files import atomic_path
from cytokey.registry.downloads import RegistryError, download, read_file, sha256, verify
from cytokey.spec.base import FORMAT, Document, Format, Line, Strict, Text, Version
from cytokey.spec.limits import NAME, SHA256, VERSION
from cytokey.spec.problems import DocumentError, Problem, explain
from cytokey.spec.serial import decode, inspect, to_json

INDEX_FILE = "index.json"
_LOCK_SECONDS = 120

Name = Annotated[str, StringConstraints(pattern=NAME)]
M = TypeVar("M", bound=Strict)


@dataclass(frozen=True)
class Wanted:
    """A name, and the leading numbers of a version: `1` stands for any 1.x."""

    name: str
    version: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Wanted | None":
        """None if `text` does not have the shape of a name."""
        name, at, version = text.strip().lower().partition("@")
        if not re.fullmatch(NAME, name) or (at and not re.fullmatch(VERSION, version)):
            return None
        return cls(name, version or None)

    def accepts(self, version: str | None) -> bool:
        if self.version is None or version is None:
            return self.version is None
        length = self.version.count(".") + 1
        return version_key(version)[:length] == version_key(self.version)[:length]

    def __str__(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name


class IndexEntry(Strict):
    """One published version. Its file's place follows from its name, so an index cannot point elsewhere."""

    name: Name
    version: Version
    kind: Name
    sha256: Annotated[str, StringConstraints(pattern=SHA256)]
    species: Line | None = None
    description: Text | None = None

    @classmethod
    def of(cls, document: Document, sha256: str) -> "IndexEntry":
        return cls(**{key: getattr(document, key) for key in cls.model_fields.keys() - {"sha256"}}, sha256=sha256)

    @property
    def title(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath("documents", self.name, f"{self.version}.json")

    @property
    def key(self) -> tuple[str, tuple[int, ...]]:
        return self.name, version_key(self.version)


class Index(Strict):
    kind: Literal["registry"]
    format: Format
    documents: Annotated[tuple[IndexEntry, ...], Field(fail_fast=True)] = ()

    def newest(self, wanted: Wanted) -> IndexEntry | None:
        fitting = (entry for entry in self.documents if entry.name == wanted.name and wanted.accepts(entry.version))
        return max(fitting, key=lambda entry: entry.key, default=None)

    def versions(self, name: str) -> list[str]:
        return [entry.version for entry in self.documents if entry.name == name]


class Registries(Strict):
    """Where the user's registries are, by name."""

    kind: Literal["registries"]
    format: Format
    locations: dict[Name, Line] = Field(default_factory=dict)


class Host(ABC):
    """Reads a registry's files. What it returns has been checked against the index."""

    location: str
    why_empty = "has no documents yet"

    @abstractmethod
    def read(self, path: PurePosixPath) -> bytes: ...

    @abstractmethod
    def put(self, entry: IndexEntry, content: bytes) -> None:
        """Publish one version. Doing so again with the same content changes nothing."""

    def index(self) -> Index:
        return _parse_stored(Index, self.read(PurePosixPath(INDEX_FILE)), f"{self.location}/{INDEX_FILE}")

    def get(
        self, entry: IndexEntry, remedy: str = "It was changed after publication: tell the registry's owner."
    ) -> bytes:
        return verify(self.read(entry.path), entry.sha256, f"{self.location}/{entry.path}", remedy)


class Site(Host):
    """A registry's folder, served as static files."""

    def __init__(self, url: str) -> None:
        self.location = url

    def read(self, path: PurePosixPath) -> bytes:
        return download(f"{self.location}/{path}")

    def put(self, entry: IndexEntry, content: bytes) -> None:
        raise RegistryError(
            f"{self.location} is a static site. Publish to the folder or git repository that it serves."
        )


class Folder(Host):
    """A registry in a folder, which several users may write to at once."""

    def __init__(self, root: Path, location: str | None = None) -> None:
        self.root = root
        self.location = location or str(root)

    def _inside(self, path: PurePosixPath | str) -> Path:
        file = self.root / path
        if any(part.is_symlink() for part in (file, *file.parents) if self.root in part.parents):
            raise RegistryError(
                f"{self.location}/{path} is refused: a link could lead out of the registry. Copy the file."
            )
        return file

    def read(self, path: PurePosixPath) -> bytes:
        return read_file(self._inside(path))

    def index(self) -> Index:
        if self.root.is_dir() and not self._inside(INDEX_FILE).exists():
            return Index(kind="registry", format=FORMAT)
        return super().index()

    def put(self, entry: IndexEntry, content: bytes) -> None:
        with locked(self._inside(".index.lock")):
            self.write(entry, content)

    def write(self, entry: IndexEntry, content: bytes) -> list[str]:
        """Add the files of `entry`, and return their paths. The caller holds a lock."""
        index = self.index()
        earlier = next((other for other in index.documents if other.key == entry.key), None)
        if earlier and earlier.sha256 != entry.sha256:
            raise RegistryError(
                f"{self.location} already has {earlier.title} with other content, and a published version never "
                "changes. The new content needs a higher version."
            )
        # The index goes last, so that it never names a file that is not there.
        files = {"documents/.gitattributes": b"# Changing line ends would change the hashes.\n* -text\n"}
        files[str(entry.path)] = content
        entries = index.documents if earlier else tuple(sorted([*index.documents, entry], key=lambda one: one.key))
        files[INDEX_FILE] = to_json(index.model_copy(update={"documents": entries})).encode()
        # An index beyond the limits would lock everyone out.
        _parse_stored(Index, files[INDEX_FILE], f"{self.location}/{INDEX_FILE}")
        for folder in map(self._inside, (entry.path.parent.parent, entry.path.parent)):
            if not folder.exists():
                _make_folder(folder, like=self.root)
        for path, data in files.items():
            _replace_file(self._inside(path), data)
        return list(files)


class Cache(Folder):
    """Fetched documents. It is laid out as a registry, so a version in it never changes either."""

    def __init__(self) -> None:
        super().__init__(_home_folder("cache"))

    def index(self) -> Index:
        return super().index() if self.root.is_dir() else Index(kind="registry", format=FORMAT)

    def pinned(self, url: str, expected: str) -> bytes:
        """A URL's content with a known hash, downloaded only once."""
        file = self.root / "pinned" / expected
        if file.is_file() and sha256(content := read_file(file)) == expected:
            return content
        content = verify(download(url), expected, url, "The file has changed since this link was made.")
        _replace_file(file, content)
        return content


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers out. Readers need no lock, since files are replaced whole."""
    from filelock import FileLock, Timeout

    _make_folder(path.parent)
    # Everyone who may write to the folder must be able to open the lock.
    lock = FileLock(path, timeout=_LOCK_SECONDS, mode=0o666)
    try:
        lock.acquire()
    except Timeout as error:
        raise RegistryError(f"Another process has held {path} for {_LOCK_SECONDS} seconds. Try again later.") from error
    except OSError as error:
        raise RegistryError(f"{path.parent} cannot be written to: {error.strerror}. Check your permissions.") from error
    try:
        yield
    finally:
        lock.release()


def registries() -> dict[str, str]:
    """The registries that were added.

    Returns
    -------
    The location of each, by name.
    """
    file = _home_folder("config") / "registries.json"
    return _parse_stored(Registries, read_file(file), str(file)).locations if file.exists() else {}


def set_registry(name: str, location: str | None) -> None:
    """Add a registry or, with None, forget it."""
    file = _home_folder("config") / "registries.json"
    with locked(file.with_suffix(".lock")):
        locations = registries()
        if location is None:
            locations.pop(name, None)
        elif locations.setdefault(name, location) != location:
            raise RegistryError(
                f"The registry {name!r} is already {locations[name]}. Choose another name, or first run "
                f"`cytokey registry remove {name}`."
            )
        _replace_file(file, to_json(Registries(kind="registries", format=FORMAT, locations=locations)).encode())


def version_key(version: str) -> tuple[int, ...]:
    """Three numbers, so that 1.2 is 1.2.0 and comes before 1.10."""
    return (*map(int, version.split(".")), 0, 0)[:3]


def _parse_stored(model: type[M], content: bytes, file: str) -> M:
    """Read an index or a list of registries, as strictly as a document."""
    data = decode(content, file)
    _, problems = inspect(data, file)
    try:
        stored = model.model_validate(data)
    except ValidationError as error:
        problems += [Problem(file, *fault) for fault in explain(error, data)]
    if problems:
        raise DocumentError(problems)
    return stored


def _replace_file(path: Path, content: bytes) -> None:
    _make_folder(path.parent)
    with atomic_path(path, force=True) as draft:
        draft.write_bytes(content)


def _make_folder(path: Path, *, like: Path | None = None) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
        # In a shared registry, whoever may write to the root must be able to write below it.
        if like:
            shutil.copymode(like, path)
    except OSError as error:
        raise RegistryError(f"The folder {path} cannot be made: {error.strerror}. Choose another place.") from error


def _home_folder(purpose: str) -> Path:
    if home := os.environ.get("CYTOKEY_HOME"):
        return Path(home).expanduser().absolute() / purpose
    import platformdirs

    return {"cache": platformdirs.user_cache_path, "config": platformdirs.user_config_path}[purpose]("cytokey")
