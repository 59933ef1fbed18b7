"""What users do with registries: add, list, search, fetch from and publish to them."""

# os.path answers False where pathlib raises, as for a name that is too long.
# ruff: noqa: PTH110, PTH112, PTH113

import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cytokey.errors import CytokeyError, suggestion
from cytokey.files import StrPath
from cytokey.registry import library, providers
from cytokey.registry.downloads import RegistryError, checked_url, holds_password, is_url, sha256
from cytokey.registry.git import Clone, WorkingTree
from cytokey.registry.locate import Place, Trust
from cytokey.registry.resolve import Source, resolve
from cytokey.registry.storage import (
    Cache,
    Folder,
    Host,
    Index,
    IndexEntry,
    Site,
    Wanted,
    registries,
    set_registry,
)
from cytokey.spec import limits
from cytokey.spec.arguments import checks_options
from cytokey.spec.base import Document
from cytokey.spec.limits import NAME, REMEDIES
from cytokey.spec.serial import decode, is_ours, to_data, to_json

_GIT_REMOTE = re.compile(
    r"(git\+(https|ssh|file)|ssh)://.+|https://.+\.git"
    r"|\w[\w.+@-]*@\w[\w.-]*:.+|\w[\w.-]+:(?!//).+\.git"  # As for scp. One letter before the colon is a drive.
)


@dataclass(frozen=True)
class Listing:
    """One version of a document, and where it is."""

    name: str
    version: str | None
    kind: str
    species: str | None
    description: str | None
    source: str
    """"built-in", the name of a registry, or "cache" if no registry lists it now."""
    ready: bool
    """Whether it loads by name without a fetch."""


def add(name: str, location: StrPath) -> str:
    """Remember a registry, after checking that it can be read.

    Parameters
    ----------
    name
        What to call it.
    location
        A folder, a git repository or an HTTPS site.

    Returns
    -------
    The location as it is stored, which means the same from any working directory.
    """
    if not re.fullmatch(NAME, name):
        raise RegistryError(f"{name!r} {REMEDIES[NAME]}")
    where = _normalised(location)
    if Path(where).is_absolute() and not Path(where).is_dir():
        raise RegistryError(f"{where} is not a folder. Check the path; for a new registry, create an empty folder.")
    with _opened(where) as host:
        host.index()
    set_registry(name, where)
    return where


def remove(name: str) -> None:
    """Forget a registry. Its files, and the documents fetched from it, stay.

    Parameters
    ----------
    name
        The name that it was added under.
    """
    if name not in (known := registries()):
        raise RegistryError(f"There is no registry {name!r}. {suggestion(name, known)}")
    set_registry(name, None)


@checks_options
def publish(source: Source, to: StrPath, *, name: str | None = None, version: str | None = None) -> IndexEntry:
    """Publish a document with all its references filled in, so that it never changes.

    Parameters
    ----------
    source
        The document, in any form that `load` takes.
    to
        The name of an added registry, a folder or a git repository.
    name, version
        These take the place of the document's own.

    Returns
    -------
    Its entry in the registry's index, with `name`, `version`, `kind` and `sha256`.
    """
    location = _location_of(to)
    changes = {key: value for key, value in {"name": name, "version": version}.items() if value is not None}
    document = resolve(source)
    document = resolve(to_data(document) | changes | {"$schema": None}, place=Place(document.name))
    if not re.fullmatch(NAME, document.name):
        raise RegistryError(f'{document.name!r} {REMEDIES[NAME]} Change "name", or give --name.')
    if document.version is None:
        raise RegistryError(f'{document.name} has no version. Add "version": "1.0" to it, or give --version.')
    _require_free(document.name, "Publish under another name.")
    entry, content = _entry_and_content(document)
    with _opened(location) as host:
        host.put(entry, content)
    return entry


@checks_options
def fetch(name: str, *, registry: StrPath | None = None, accept_terms: bool = False) -> Document:
    """Verify a published document and keep it in the cache, from where its name loads without a network.

    Parameters
    ----------
    name
        It may end in `@version`. The newest version that fits is taken.
    registry
        Only this registry, by name or location. By default, all that were added. For MSigDB and PanglaoDB,
        a mirror's URL.
    accept_terms
        Agree to the `terms` of MSigDB or PanglaoDB, which are not fetched otherwise.

    Returns
    -------
    The document.
    """
    wanted = _wanted(name)
    if providers.is_reserved(wanted.name):
        return _fetch_from_provider(providers.offer(wanted), registry, accept_terms)
    _require_free(wanted.name, "It needs no fetch.")
    with ExitStack() as stack:
        # While one registry is out of reach, another's document of the same name could be cached in its place.
        host, entry = _choose(wanted, _open_registries(stack, registry, need_all=True))
        content = host.get(entry)
    label = f"{host.location}/{entry.path}"
    data = decode(content, label)
    if not is_ours(data):
        raise RegistryError(f"{label} is refused: it is not a cytokey document. Tell the registry's owner.")
    document = resolve(data, place=Place(label, Trust.PUBLISHED))
    if (document.title, document.kind) != (entry.title, entry.kind):
        raise RegistryError(f"{label} is refused: it holds {document!r}, not what the index lists. Tell its owner.")
    cache = Cache()
    if any(kept.key == entry.key and kept.sha256 != entry.sha256 for kept in cache.index().documents):
        raise RegistryError(
            f"{label} is refused: it differs from the {entry.title} that you fetched before, and a published version "
            f"never changes. Ask its owner for a new version, or start afresh by deleting {cache.root}."
        )
    cache.put(entry, content)
    return document


def terms(name: str) -> str | None:
    """The terms under which MSigDB or PanglaoDB offers a collection.

    Parameters
    ----------
    name
        A name that `fetch` takes, such as `"msigdb-h.all"`.

    Returns
    -------
    The terms, or `None` for a name that is neither provider's.
    """
    wanted = _wanted(name)
    return providers.offer(wanted).terms if providers.is_reserved(wanted.name) else None


def list_documents(*, registry: StrPath | None = None) -> list[Listing]:
    """List the built-in, published and fetched documents. This reads each registry's index.

    Parameters
    ----------
    registry
        List only this registry's documents. Give its name or location.

    Returns
    -------
    A `Listing` for each version, with `name`, `version`, `kind`, `species`, `description`, `source` and `ready`.
    """
    fetched = {entry.sha256: entry for entry in Cache().index().documents}
    with ExitStack() as stack:
        sources = _open_registries(stack, registry, need_all=False)
    published = [(name, entry) for name, (_, index) in sources.items() for entry in index.documents]
    listings = [_listing(entry, name, entry.sha256 in fetched) for name, entry in published]
    if registry is not None:
        return listings
    listed = {entry.sha256 for _, entry in published}
    leftovers = [_listing(entry, "cache", True) for digest, entry in fetched.items() if digest not in listed]
    return [*_built_in_listings(), *listings, *leftovers]


def search(words: str, *, registry: StrPath | None = None) -> list[Listing]:
    """Find documents by name, kind, species and description.

    Parameters
    ----------
    words
        All of them must occur, in any letter case.
    registry
        Search only this registry's documents. Give its name or location.

    Returns
    -------
    A `Listing` for each version that matches, as from `list`.
    """

    def matches(listing: Listing) -> bool:
        text = " ".join(filter(None, [listing.name, listing.kind, listing.species, listing.description])).casefold()
        return all(word in text for word in words.casefold().split())

    return list(filter(matches, list_documents(registry=registry)))


def _open_registries(stack: ExitStack, only: StrPath | None, *, need_all: bool) -> dict[str, tuple[Host, Index]]:
    """One registry, or else all that were added. Unless all are needed, one that cannot be read gives a warning."""
    readable = {}
    for name, location in (registries() if only is None else {str(only): _location_of(only)}).items():
        try:
            host = stack.enter_context(_opened(location))
            readable[name] = host, host.index()
        except CytokeyError as error:
            if only is not None:
                raise
            if need_all:
                raise RegistryError(
                    f"The registry {name!r} cannot be read. {error} To do without it, choose another with --from "
                    "(registry= in Python)."
                ) from error
            warnings.warn(f"The registry {name!r} is left out. {error}", stacklevel=3)
    return readable


def _choose(wanted: Wanted, sources: dict[str, tuple[Host, Index]]) -> tuple[Host, IndexEntry]:
    found = {name: (host, entry) for name, (host, index) in sources.items() if (entry := index.newest(wanted))}
    if len({entry.sha256 for _, entry in found.values()}) > 1:
        # Taking the higher version would let any registry replace another's document.
        offers = ", ".join(f"{name!r} has {entry.title}" for name, (_, entry) in found.items())
        raise RegistryError(
            f"The registries differ on {wanted}: {offers}. Choose one with --from (registry= in Python)."
        )
    if found:
        return next(iter(found.values()))
    if not sources:
        raise RegistryError(f"There is no registry to fetch {wanted} from. Run `cytokey registry add NAME LOCATION`.")
    if versions := [version for _, index in sources.values() for version in index.versions(wanted.name)]:
        raise RegistryError(f"{wanted} is not published. Choose from the versions {', '.join(versions)}.")
    names = [entry.name for _, index in sources.values() for entry in index.documents]
    empty = [f"{host.location} {host.why_empty}." for host, index in sources.values() if not index.documents]
    remedy = suggestion(wanted.name, names) if names else "Check the address, or publish to it first."
    raise RegistryError(" ".join([f"{wanted} is not in {' or '.join(map(repr, sources))}.", *empty, remedy]))


def _fetch_from_provider(offer: providers.Offer, mirror: StrPath | None, accepted: bool) -> Document:
    if not accepted:
        raise RegistryError(f"{offer.terms}\nTo agree and fetch, give --accept-terms (accept_terms=True in Python).")
    document = offer.download(None if mirror is None else str(mirror))
    Cache().put(*_entry_and_content(document))
    return document


def _entry_and_content(document: Document) -> tuple[IndexEntry, bytes]:
    content = to_json(document).encode()
    if len(content) > limits.MAX_BYTES:
        raise RegistryError(f"{document.title} is larger than the limit of {limits.MAX_BYTES >> 20} MB. Split it.")
    return IndexEntry.of(document, sha256(content)), content


def _wanted(name: str) -> Wanted:
    if (wanted := Wanted.parse(name)) is None:
        raise RegistryError(f"{name!r} is not a name. Write it as in my-tissue or my-tissue@1.2.")
    return wanted


def _require_free(name: str, remedy: str) -> None:
    if library.is_reserved(name) or providers.is_reserved(name):
        raise RegistryError(f"{name!r} is a built-in name. {remedy}")


def _listing(entry: IndexEntry, source: str, ready: bool) -> Listing:
    return Listing(entry.name, entry.version, entry.kind, entry.species, entry.description, source, ready)


def _built_in_listings() -> list[Listing]:
    headers = (library.header(file) for name in library.built_ins() for file in library.files_of(name))
    return [
        Listing(one["name"], one["version"], one["kind"], one.get("species"), one["description"], "built-in", True)
        for one in headers
    ]


def _location_of(registry: StrPath) -> str:
    """The location of a registry that is given by its name or by a location."""
    if isinstance(registry, str):
        if registry in (known := registries()):
            return known[registry]
        # A misspelt name must not become a new folder.
        if re.fullmatch(r"[\w.-]*", registry) and not os.path.isdir(registry):
            raise RegistryError(
                f"There is no registry {registry!r}. {suggestion(registry, known)} For a new folder, write ./{registry}"
            )
    return _normalised(registry)


def _normalised(location: StrPath) -> str:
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
def _opened(location: str) -> Iterator[Host]:
    """The registry at a normalised location."""
    path = Path(location)
    is_bare = os.path.isfile(path / "HEAD") and os.path.isdir(path / "objects")
    if is_bare or _GIT_REMOTE.fullmatch(location):
        with tempfile.TemporaryDirectory() as scratch:
            yield Clone(location, Path(scratch))
    elif is_url(location):
        yield Site(location)
    else:
        yield WorkingTree(path) if os.path.exists(path / ".git") else Folder(path)
