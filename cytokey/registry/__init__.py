"""Finding, fetching and publishing documents. A registry is static files in a folder, git repository or web site."""

from cytokey.registry.catalogue import Listing, search
from cytokey.registry.catalogue import list_documents as list
from cytokey.registry.home import registries
from cytokey.registry.resolve import ImportNote
from cytokey.registry.sharing import add, fetch, publish, remove, terms
from cytokey.registry.transfer import RegistryError

__all__ = [
    "ImportNote",
    "Listing",
    "RegistryError",
    "add",
    "fetch",
    "list",
    "publish",
    "registries",
    "remove",
    "search",
    "terms",
]
