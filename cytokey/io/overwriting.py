"""When a store may not be replaced, even by force: because that would lose what its user cannot know of."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from anndata import AnnData

from cytokey.errors import DataError
from cytokey.files import state_of
from cytokey.io.store import Store, is_group, is_store


class _Seen(NamedTuple):
    state: str
    """As this process last read or wrote it."""

    steps: set[tuple[str, str]]
    """The results that it held when this process first read it."""


_seen: dict[Path, _Seen] = {}


def remember(path: Path) -> None:
    """Note a store as it is now, before it is read or a long run that is to replace it begins."""
    path = path.resolve()
    _seen[path] = _Seen(state_of(path), _seen[path].steps if path in _seen else _steps_in(path))


def is_remembered(path: Path) -> bool:
    return path.resolve() in _seen


def require_no_loss(path: Path, adata: AnnData, *, has_counts: bool) -> None:
    """Refuse to put `adata` in the place of the store's only counts, or of what another run has saved there."""
    if not is_store(path):
        return
    if not has_counts and _holds_counts(path):
        raise DataError(
            f"{path} holds counts, and the data that would replace it has none. "
            "Choose another path, or delete that file first."
        )
    own = {(key, step) for key, entry in adata.uns.items() if isinstance(entry, dict) for step in _names(entry)}
    if not own or (seen := _seen.get(path.resolve())) is None:
        return
    if lost := _steps_in(path) - seen.steps - own:
        cause = f"has gained the results of another run (step {min(lost)[1]!r})"
    elif state_of(path) != seen.state:
        cause = "has changed"
    else:
        return
    raise DataError(f"{path} {cause} since it was opened, and is left so. Run on it again, or choose another path.")


def _names(entry: Any) -> list[str]:
    steps = entry.get("steps")
    return list(steps) if isinstance(steps, dict) or is_group(steps) else []


def _steps_in(path: Path) -> set[tuple[str, str]]:
    with suppress(DataError), Store.at(path).opened() as root:  # What cannot be read holds nothing to lose.
        entries = {key: root["uns"][key] for key in root.get("uns", ())}
        return {(key, step) for key, entry in entries.items() if is_group(entry) for step in _names(entry)}
    return set()


def _holds_counts(path: Path) -> bool:
    with suppress(DataError), Store.at(path).opened() as root:
        names = ["X", "raw/X", *(f"layers/{name}" for name in root.get("layers", ()))]
        return any(name in root and root[name].attrs.get("encoding-type") != "null" for name in names)
    return False
