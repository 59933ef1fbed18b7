"""Finding, fetching and publishing documents. A registry is static files in a folder, git repository or web site."""

from cytokey.registry.downloads import RegistryError
from cytokey.registry.resolve import ImportNote
from cytokey.registry.sharing import Listing, add, fetch, publish, remove, search, terms
from cytokey.registry.sharing import list_documents as list
from cytokey.registry.storage import registries

__all__ = [
    "ImportNote", "Listing", "RegistryError", "add", "fetch", "list", "publish", "registries", "remove", "search",
    "terms",
]  # fmt: skip
