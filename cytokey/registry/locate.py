"""What a name, path or URL stands for, given who wrote it. The limits of trust are all here."""

# os.path answers False where pathlib raises, as for a name that is too long.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113

import os
import re
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urldefrag, urljoin

from cytokey.errors import suggestion
from cytokey.registry.downloads import RegistryError, checked_url, download, is_url, read_file, without_secrets
from cytokey.registry.library import built_in_file, built_ins, is_reserved
from cytokey.registry.storage import Cache, IndexEntry, Wanted


class Trust(Enum):
    """What the references in a document may name."""

    OWN = auto()
    """The user's own file or object: anything."""

    WEB = auto()
    """Read from a URL: names, and files of the same site."""

    BUILT_IN = auto()
    """Other built-ins."""

    PUBLISHED = auto()
    """From a registry: nothing, since what it named could change."""


@dataclass(frozen=True)
class Place:
    """Where a document is. One in memory has only a label."""

    label: str = field(compare=False)
    trust: Trust = Trust.OWN
    path: Path | None = None
    url: str | None = None
    sha256: str | None = None
    entry: IndexEntry | None = None

    @property
    def file_name(self) -> str:
        """The last part of the path or URL, whose suffix tells the format."""
        if self.url:
            return re.sub(r"[^\w. -]", "_", unquote(PurePosixPath(checked_url(self.url).path).name))[-100:].lstrip(".")
        return self.path.name if self.path else "document.json"

    def read(self) -> bytes:
        if self.entry:
            return Cache().get(self.entry, f"The copy is damaged: run `cytokey registry fetch {self.entry.title}`.")
        if self.url:
            return Cache().pinned(self.url, self.sha256) if self.sha256 else download(self.url)
        return read_file(self.path or Path(self.label))


def locate(reference: str, origin: Place, release: Path | None = None) -> Place:
    """The place that `reference` names, when it stands in the document at `origin`.

    A built-in's name without a version is today's, or that of the folder `release`.
    """
    if origin.trust is Trust.PUBLISHED:
        raise RegistryError(
            f"{reference!r} is refused: a published document must hold all that it needs. "
            "`cytokey registry publish` fills references in."
        )
    wanted = Wanted.parse(reference)
    is_built_in = wanted is not None and wanted.name in built_ins()
    if wanted and is_built_in and (origin.trust is Trust.BUILT_IN or is_reserved(wanted.name)):
        return _built_in(wanted, origin, release)
    if origin.trust is Trust.BUILT_IN:
        raise RegistryError(f"{reference!r} is not a built-in document. {suggestion(reference, built_ins())}")
    if origin.url is None and is_url(reference):
        return _on_the_web(reference)
    path = (origin.path.parent if origin.path else Path()) / os.path.expanduser(reference)
    # A folder that shares a fetched document's name is likelier to hold data than markers.
    if origin.url is None and os.path.isfile(path):
        return own_file(path)
    if wanted and (entry := Cache().index().newest(wanted)):
        return Place(entry.title, Trust.PUBLISHED, entry=entry)
    if wanted and is_built_in and not Cache().index().versions(wanted.name):
        return _built_in(wanted, origin, release)
    if origin.url is not None and not (wanted and (wanted.version or "." not in wanted.name)):
        return _on_the_same_site(reference, origin.url)
    if origin.url is None and (wanted is None or os.path.isdir(path)):
        return own_file(path)
    raise RegistryError(_not_found(wanted or Wanted(reference), path if origin.url is None else None))


def own_file(path: Path) -> Place:
    if not os.path.exists(path):
        raise RegistryError(f"{path} does not exist. {_similar_file(path) or 'Check the path.'}")
    return Place(str(path), path=path.parent.resolve() / path.name)


def _built_in(wanted: Wanted, origin: Place, release: Path | None) -> Place:
    if origin.trust is Trust.BUILT_IN and origin.path:
        release = origin.path.parent
    return Place(wanted.name, Trust.BUILT_IN, path=built_in_file(wanted, release))


def _on_the_web(reference: str) -> Place:
    checked_url(reference)
    url, fragment = urldefrag(reference)
    pin = re.fullmatch(r"sha256=([0-9a-f]{64})", fragment.lower())
    if fragment and not pin:
        raise RegistryError(f"{reference}: after # comes sha256= and 64 hexadecimal digits. Correct or remove it.")
    return Place(without_secrets(url), Trust.WEB, url=url, sha256=pin and pin[1])


def _on_the_same_site(reference: str, base: str) -> Place:
    site = checked_url(base)[:2]
    try:
        url = urljoin(base, reference)
        if checked_url(url)[:2] == site:
            return _on_the_web(url)
    except (RegistryError, ValueError):
        pass
    raise RegistryError(
        f"{reference!r} is refused: a document from a URL may refer only to names and to files of its own site. "
        "If you trust it, save a copy and use that."
    )


def _not_found(wanted: Wanted, path: Path | None) -> str:
    index = Cache().index()
    fetch = f"If it is in a registry, run `cytokey registry fetch {wanted}`."
    if versions := index.versions(wanted.name):
        return f"{wanted} is not among the fetched versions, {', '.join(versions)}. {fetch}"
    if path and path.suffix[1:].isalpha():
        return f"{path} does not exist. {_similar_file(path) or 'Check the path.'} {fetch}"
    names = [*built_ins(), *(entry.name for entry in index.documents)]
    return f"{str(wanted)!r} is not a file, a built-in or a fetched document. {suggestion(wanted.name, names)} {fetch}"


def _similar_file(path: Path) -> str | None:
    try:
        remedy = suggestion(path.name[:100], (sibling.name for sibling in path.parent.iterdir()))
    except (OSError, ValueError):
        return None
    return remedy if remedy.startswith("Did you mean") else None
