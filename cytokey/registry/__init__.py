"""Finding, fetching and publishing documents. A registry is static files in a folder, git repository or web site."""

from importlib import import_module
from typing import Any

# Names load on first use, so that reading a local document does not wait for git and the network code.
_HOMES = {
    "ImportNote": "resolve.ImportNote",
    "Listing": "catalogue.Listing",
    "RegistryError": "transfer.RegistryError",
    "add": "sharing.add",
    "fetch": "sharing.fetch",
    "list": "catalogue.list_documents",
    "publish": "sharing.publish",
    "registries": "home.registries",
    "remove": "sharing.remove",
    "search": "catalogue.search",
    "terms": "sharing.terms",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, attribute = _HOMES[name].split(".")
    return getattr(import_module(f"{__name__}.{module}"), attribute)


def __dir__() -> list[str]:
    return list(_HOMES)
