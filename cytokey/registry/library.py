"""The built-in documents: today's, and a folder of its lists and hierarchies for each earlier release."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from cytokey.registry.downloads import RegistryError, gunzip, read_file
from cytokey.registry.storage import Wanted, version_key

_FOLDER = Path(__file__).parents[1] / "markers" / "documents"
_EARLIER = _FOLDER / "earlier"


@cache
def built_ins(folder: Path = _FOLDER) -> Mapping[str, Path]:
    """The file of each built-in document, by name."""
    files = sorted([*folder.glob("*.json"), *folder.glob("*.json.gz")])
    return {file.name.removesuffix(".gz").removesuffix(".json"): file for file in files}


def is_reserved(name: str) -> bool:
    """Whether a name has been a built-in's from the start. Users may have taken the later ones first."""
    return name in ("hallmark", "reactome") or name in built_ins(_EARLIER / "0.1.0")


@cache
def releases() -> tuple[Path, ...]:
    """The folders of the documents, from today's back to the first release's."""
    return _FOLDER, *sorted(_EARLIER.glob("[0-9]*"), key=lambda folder: version_key(folder.name), reverse=True)


def built_in_file(wanted: Wanted, release: Path | None = None) -> Path:
    """The newest version that fits. Without a number, that of `release`."""
    if wanted.version is None:
        return built_ins(release or _FOLDER).get(wanted.name) or built_ins()[wanted.name]
    files = {header(file)["version"]: file for file in files_of(wanted.name)}
    for version, file in files.items():
        if wanted.accepts(version):
            return file
    raise RegistryError(
        f"{wanted} is not in this release, which has {wanted.name}@{' and @'.join(files)}. Use one of those."
    )


def files_of(name: str) -> Iterator[Path]:
    """Every version of a built-in, newest first."""
    return (file for folder in releases() if (file := built_ins(folder).get(name)))


def header(file: Path) -> dict[str, str]:
    """What a built-in says of itself, such as its version and kind."""
    content = read_file(file)
    fields = json.loads(gunzip(content, file.name) if file.suffix == ".gz" else content)
    return {key: value for key, value in fields.items() if isinstance(value, str)}
