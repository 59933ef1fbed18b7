"""Loading and saving documents."""

import gzip

from cytokey.errors import CytokeyError
from cytokey.files import StrPath, atomic_path
from cytokey.registry.resolve import Source, resolve
from cytokey.spec.base import Document
from cytokey.spec.options import checks_options
from cytokey.spec.serial import to_json


@checks_options
def load(source: Source, *, kind: str | None = None) -> Document:
    """Read and validate a document, fill in its references, and apply `extend`.

    Parameters
    ----------
    source
        A built-in or fetched name (`"blood"`, `"blood@1"`), a path, a URL, JSON text, a dict or a document.
        Another tool's file is imported, with a warning for what was not carried over.
    kind
        What to make of another tool's file: `"markers"`, `"hierarchy"` or `"gene_sets"`. By default, what suits
        its format. A cytokey document keeps its own kind.

    Raises
    ------
    DocumentError
        With every problem that was found, each with its file, JSON path and remedy.

    Examples
    --------
    >>> load({"kind": "gene_sets", "format": 1, "name": "mine", "sets": {"interferon": ["ISG15", "MX1"]}})
    <gene_sets mine: 1 set>
    """
    return resolve(source, kind=kind)


@checks_options
def save(document: Document, path: StrPath, *, force: bool = False) -> None:
    """Write a document as JSON, compressed if `path` ends in `.gz`. An existing file is replaced only with `force`."""
    if not isinstance(document, Document):
        raise CytokeyError(f"Expected a document, not {type(document).__name__}. Pass it through ck.load first.")
    if not str(path).lower().endswith((".json", ".json.gz")):
        raise CytokeyError(f"{path}: a document is saved as .json or .json.gz. For other formats, use ck.export.")
    content = to_json(document).encode()
    with atomic_path(path, force=force) as draft:
        draft.write_bytes(gzip.compress(content, mtime=0) if str(path).lower().endswith(".gz") else content)
