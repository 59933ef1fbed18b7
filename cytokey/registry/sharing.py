"""Adding registries, and fetching from and publishing to them."""

import re
import warnings
from contextlib import ExitStack
from pathlib import Path

from cytokey.errors import CytokeyError, suggestion
from cytokey.files import StrPath
from cytokey.registry import providers
from cytokey.registry.addresses import location_of, normalised, opened
from cytokey.registry.home import Cache, built_ins, registries, set_registry
from cytokey.registry.index import Entry, Index
from cytokey.registry.locate import Place, Trust
from cytokey.registry.names import Wanted
from cytokey.registry.resolve import Source, resolve
from cytokey.registry.stores import Store
from cytokey.registry.transfer import RegistryError, sha256
from cytokey.spec import limits
from cytokey.spec.base import Document
from cytokey.spec.options import checks_options
from cytokey.spec.parse import is_ours
from cytokey.spec.patterns import NAME, REMEDIES
from cytokey.spec.serial import decode, to_data, to_json


def add(name: str, location: StrPath) -> str:
    """Remember a registry: a folder, a git repository or an HTTPS site. Returns the location as it is stored."""
    if not re.fullmatch(NAME, name):
        raise RegistryError(f"{name!r} {REMEDIES[NAME]}")
    where = normalised(location)
    if Path(where).is_absolute() and not Path(where).is_dir():
        raise RegistryError(f"{where} is not a folder. Check the path; for a new registry, create an empty folder.")
    with opened(where) as store:
        store.index()
    set_registry(name, where)
    return where


def remove(name: str) -> None:
    """Forget a registry. Its files, and the documents fetched from it, stay."""
    if name not in (known := registries()):
        raise RegistryError(f"There is no registry {name!r}. {suggestion(name, known)}")
    set_registry(name, None)


@checks_options
def publish(source: Source, to: StrPath, *, name: str | None = None, version: str | None = None) -> Entry:
    """Publish a document with all its references filled in, so that it never changes.

    `to` is the name of an added registry, a folder or a git repository. `name` and `version` override the document's.
    """
    location = location_of(to)
    changes = {key: value for key, value in {"name": name, "version": version}.items() if value is not None}
    document = resolve(source)
    document = resolve(to_data(document) | changes | {"$schema": None}, place=Place(document.name))
    if not re.fullmatch(NAME, document.name):
        raise RegistryError(f'{document.name!r} {REMEDIES[NAME]} Change "name", or give --name.')
    if document.version is None:
        raise RegistryError(f'{document.name} has no version. Add "version": "1.0" to it, or give --version.')
    _require_free(document.name, "Publish under another name.")
    entry, content = _packed(document)
    with opened(location) as store:
        store.put(entry, content)
    return entry


@checks_options
def fetch(name: str, *, registry: StrPath | None = None, accept_terms: bool = False) -> Document:
    """Verify a published document and keep it in the cache, from where its name loads without a network.

    `name` may end in `@version`; the newest that fits is taken. `registry` limits the search to one, by name or
    location. MSigDB and PanglaoDB need `accept_terms` (see `terms`), and for them `registry` is a mirror's URL.
    """
    wanted = _wanted(name)
    if providers.is_reserved(wanted.name):
        return _fetch_from_provider(providers.offer(wanted), registry, accept_terms)
    _require_free(wanted.name, "It needs no fetch.")
    with ExitStack() as stack:
        # While one registry is out of reach, another's document of the same name could be cached in its place.
        store, entry = _choose(wanted, open_registries(stack, registry, need_all=True))
        content = store.get(entry)
    label = f"{store.location}/{entry.path}"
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
    """The terms under which MSigDB or PanglaoDB offers `name`. None for any other name."""
    wanted = _wanted(name)
    return providers.offer(wanted).terms if providers.is_reserved(wanted.name) else None


def open_registries(stack: ExitStack, only: StrPath | None, *, need_all: bool) -> dict[str, tuple[Store, Index]]:
    """One registry, or else all that were added. Unless all are needed, one that cannot be read gives a warning."""
    readable = {}
    for name, location in (registries() if only is None else {str(only): location_of(only)}).items():
        try:
            store = stack.enter_context(opened(location))
            readable[name] = store, store.index()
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


def _choose(wanted: Wanted, sources: dict[str, tuple[Store, Index]]) -> tuple[Store, Entry]:
    found = {name: (store, entry) for name, (store, index) in sources.items() if (entry := index.newest(wanted))}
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
    empty = [f"{store.location} {store.why_empty}." for store, index in sources.values() if not index.documents]
    remedy = suggestion(wanted.name, names) if names else "Check the address, or publish to it first."
    raise RegistryError(" ".join([f"{wanted} is not in {' or '.join(map(repr, sources))}.", *empty, remedy]))


def _fetch_from_provider(offer: providers.Offer, mirror: StrPath | None, accepted: bool) -> Document:
    if not accepted:
        raise RegistryError(f"{offer.terms}\nTo agree and fetch, give --accept-terms (accept_terms=True in Python).")
    document = offer.download(None if mirror is None else str(mirror))
    Cache().put(*_packed(document))
    return document


def _packed(document: Document) -> tuple[Entry, bytes]:
    content = to_json(document).encode()
    if len(content) > limits.MAX_BYTES:
        raise RegistryError(f"{document.title} is larger than the limit of {limits.MAX_BYTES >> 20} MB. Split it.")
    return Entry.of(document, sha256(content)), content


def _wanted(name: str) -> Wanted:
    if (wanted := Wanted.parse(name)) is None:
        raise RegistryError(f"{name!r} is not a name. Write it as in my-tissue or my-tissue@1.2.")
    return wanted


def _require_free(name: str, remedy: str) -> None:
    if name in built_ins() or providers.is_reserved(name):
        raise RegistryError(f"{name!r} is a built-in name. {remedy}")
