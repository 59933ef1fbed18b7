"""Where a registry lives: a folder, a web site or a git repository. All hold the same files."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from cytokey.files import atomic_path
from cytokey.registry.index import INDEX_FILE, Entry, Index, parse_stored
from cytokey.registry.transfer import RegistryError, download, read_file, verify
from cytokey.spec.base import FORMAT
from cytokey.spec.serial import to_json

_LOCK_SECONDS = 120


class Store(ABC):
    """Reads a registry's files. What it returns has been checked against the index."""

    location: str
    why_empty = "has no documents yet"

    @abstractmethod
    def read(self, path: PurePosixPath) -> bytes: ...

    @abstractmethod
    def put(self, entry: Entry, content: bytes) -> None:
        """Publish one version. Doing so again with the same content changes nothing."""

    def index(self) -> Index:
        return parse_stored(Index, self.read(PurePosixPath(INDEX_FILE)), f"{self.location}/{INDEX_FILE}")

    def get(self, entry: Entry, remedy: str = "It was changed after publication: tell the registry's owner.") -> bytes:
        return verify(self.read(entry.path), entry.sha256, f"{self.location}/{entry.path}", remedy)


class Site(Store):
    """A registry's folder, served as static files."""

    def __init__(self, url: str) -> None:
        self.location = url

    def read(self, path: PurePosixPath) -> bytes:
        return download(f"{self.location}/{path}")

    def put(self, entry: Entry, content: bytes) -> None:
        raise RegistryError(
            f"{self.location} is a static site. Publish to the folder or git repository that it serves."
        )


class Folder(Store):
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

    def put(self, entry: Entry, content: bytes) -> None:
        with locked(self._inside(".index.lock")):
            self.write(entry, content)

    def write(self, entry: Entry, content: bytes) -> list[str]:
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
        parse_stored(Index, files[INDEX_FILE], f"{self.location}/{INDEX_FILE}")
        for folder in map(self._inside, (entry.path.parent.parent, entry.path.parent)):
            if not folder.exists():
                _make_folder(folder, like=self.root)
        for path, data in files.items():
            replace_file(self._inside(path), data)
        return list(files)


def replace_file(path: Path, content: bytes) -> None:
    _make_folder(path.parent)
    with atomic_path(path, force=True) as draft:
        draft.write_bytes(content)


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


def _make_folder(path: Path, *, like: Path | None = None) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
        # In a shared registry, whoever may write to the root must be able to write below it.
        if like:
            shutil.copymode(like, path)
    except OSError as error:
        raise RegistryError(f"The folder {path} cannot be made: {error.strerror}. Choose another place.") from error
