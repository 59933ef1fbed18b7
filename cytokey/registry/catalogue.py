"""Listing and searching the documents within reach."""

from contextlib import ExitStack
from dataclasses import dataclass

from cytokey.files import StrPath
from cytokey.registry.home import Cache, built_ins
from cytokey.registry.index import Entry
from cytokey.registry.sharing import open_registries
from cytokey.registry.transfer import gunzip, read_file
from cytokey.spec.serial import decode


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


def list_documents(*, registry: StrPath | None = None) -> list[Listing]:
    """The built-in, published and fetched documents, or those of one registry. This reads each registry's index."""
    fetched = {entry.sha256: entry for entry in Cache().index().documents}
    with ExitStack() as stack:
        sources = open_registries(stack, registry, need_all=False)
    published = [(name, entry) for name, (_, index) in sources.items() for entry in index.documents]
    listings = [_listing(entry, name, entry.sha256 in fetched) for name, entry in published]
    if registry is not None:
        return listings
    listed = {entry.sha256 for _, entry in published}
    leftovers = [_listing(entry, "cache", True) for digest, entry in fetched.items() if digest not in listed]
    return [*_built_in_listings(), *listings, *leftovers]


def search(words: str, *, registry: StrPath | None = None) -> list[Listing]:
    """The documents whose name, kind, species and description hold all the `words` between them, in any case."""

    def matches(listing: Listing) -> bool:
        text = " ".join(filter(None, [listing.name, listing.kind, listing.species, listing.description])).casefold()
        return all(word in text for word in words.casefold().split())

    return list(filter(matches, list_documents(registry=registry)))


def _listing(entry: Entry, source: str, ready: bool) -> Listing:
    return Listing(entry.name, entry.version, entry.kind, entry.species, entry.description, source, ready)


def _built_in_listings() -> list[Listing]:
    listings = []
    for name, file in built_ins().items():
        content = read_file(file)
        data = decode(gunzip(content, name) if file.suffix == ".gz" else content, name)
        facts = {key: data.get(key) for key in ("version", "kind", "species", "description")}
        listings.append(Listing(name=name, **facts, source="built-in", ready=True))
    return listings
