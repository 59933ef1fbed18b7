"""What is on this machine: the built-in documents, the cache of fetched ones, and the list of registries."""

import os
from pathlib import Path

from cytokey.registry.index import Index, Registries, parse_stored
from cytokey.registry.stores import Folder, locked, replace_file
from cytokey.registry.transfer import RegistryError, download, read_file, sha256, verify
from cytokey.spec.base import FORMAT
from cytokey.spec.serial import to_json

BUILT_IN_FOLDER = Path(__file__).parents[1] / "markers" / "documents"


def built_ins() -> dict[str, Path]:
    """The file of each built-in document, by name."""
    files = sorted([*BUILT_IN_FOLDER.glob("*.json"), *BUILT_IN_FOLDER.glob("*.json.gz")])
    return {file.name.removesuffix(".gz").removesuffix(".json"): file for file in files}


def _folder(purpose: str) -> Path:
    if home := os.environ.get("CYTOKEY_HOME"):
        return Path(home).expanduser().absolute() / purpose
    import platformdirs

    return {"cache": platformdirs.user_cache_path, "config": platformdirs.user_config_path}[purpose]("cytokey")


class Cache(Folder):
    """Fetched documents. It is laid out as a registry, so a version in it never changes either."""

    def __init__(self) -> None:
        super().__init__(_folder("cache"))

    def index(self) -> Index:
        return super().index() if self.root.is_dir() else Index(kind="registry", format=FORMAT)

    def pinned(self, url: str, expected: str) -> bytes:
        """A URL's content with a known hash, downloaded only once."""
        file = self.root / "pinned" / expected
        if file.is_file() and sha256(content := read_file(file)) == expected:
            return content
        content = verify(download(url), expected, url, "The file has changed since this link was made.")
        replace_file(file, content)
        return content


def registries() -> dict[str, str]:
    """The location of each registry that the user has added, by name."""
    file = _folder("config") / "registries.json"
    return parse_stored(Registries, read_file(file), str(file)).locations if file.exists() else {}


def set_registry(name: str, location: str | None) -> None:
    """Add a registry or, with None, forget it."""
    file = _folder("config") / "registries.json"
    with locked(file.with_suffix(".lock")):
        locations = registries()
        if location is None:
            locations.pop(name, None)
        elif locations.setdefault(name, location) != location:
            raise RegistryError(
                f"The registry {name!r} is already {locations[name]}. Choose another name, or first run "
                f"`cytokey registry remove {name}`."
            )
        replace_file(file, to_json(Registries(kind="registries", format=FORMAT, locations=locations)).encode())
