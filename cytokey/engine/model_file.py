"""The file of a saved model: a zip archive of one JSON document and plain arrays. Reading it runs no code of its own.

Dataclasses are stored by their fields, each once and after those that it refers to. Only the engine's can be named.
"""

import json
import math
import sys
import zipfile
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

import cytokey.engine.kinds  # noqa: F401
from cytokey import __version__
from cytokey.engine.fitted import Fitted
from cytokey.errors import CytokeyError, DataError
from cytokey.files import StrPath, atomic_path

FORMAT = 1
MAX_JSON_BYTES = 256 * 2**20

_DOCUMENT = "model.json"
_HOLDERS_OF_COUNTS = ("cytokey.engine.cells", "cytokey.engine.study", "cytokey.engine.cluster")
_SEQUENCES = {"tuple": tuple, "list": list}


def write(value: object, path: StrPath, *, force: bool) -> None:
    """Save a dataclass of the engine, with all that it refers to."""
    with atomic_path(path, force=force) as draft, zipfile.ZipFile(draft, "w") as archive:
        writer = _Writer(archive)
        writer.encode(value)
        document = {"kind": "model", "format": FORMAT, "version": __version__, "objects": writer.objects}
        text = json.dumps(document, separators=(",", ":"), allow_nan=False)
        if len(text) > MAX_JSON_BYTES:
            raise CytokeyError(f"{path}: the model's tables exceed {MAX_JSON_BYTES >> 20} MiB. Use fewer gene sets.")
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)


def read(path: StrPath, expected: type) -> Any:
    """The value that `write` saved."""
    source = Path(path).expanduser()
    if not source.is_file():
        raise DataError(f"{source}: there is no such model file. Save one with --save-model, or result.model.save.")
    try:
        with zipfile.ZipFile(source) as archive:
            reader = _Reader(archive)
            for entry in _document(archive, source)["objects"]:
                reader.add(entry)
        if not isinstance(reader.objects[-1], expected):
            raise ValueError("it holds no model")
    except CytokeyError:
        raise
    except Exception as error:  # Damage surfaces as almost any error of zipfile, json, numpy or pandas.
        raise DataError(
            f"{source} is damaged, or is not a cytokey model ({error}). Copy it again, or save it with --save-model."
        ) from error
    return reader.objects[-1]


def _document(archive: zipfile.ZipFile, source: Path) -> dict[str, Any]:
    # Nothing is compressed, so a small file cannot ask for much memory.
    if sum(member.file_size for member in archive.infolist()) > source.stat().st_size:
        raise ValueError("it unpacks to more than its own size")
    if archive.getinfo(_DOCUMENT).file_size > MAX_JSON_BYTES:
        raise ValueError(f"its JSON exceeds {MAX_JSON_BYTES >> 20} MiB")
    document = json.loads(archive.read(_DOCUMENT))
    if document["format"] != FORMAT:
        raise DataError(
            f"{source} has model format {document['format']!r}, and this cytokey ({__version__}) reads format "
            f"{FORMAT}. Upgrade cytokey, or fit the model again."
        )
    return document


@cache
def _classes() -> dict[str, type]:
    """All classes that a file may name. Files outlive releases, so one that moves must stay here by its old name."""
    return {
        _name_of(value): value
        for name, module in list(sys.modules.items())
        if name.startswith(("cytokey.engine.", "cytokey.spec.")) and name not in _HOLDERS_OF_COUNTS
        for value in vars(module).values()
        if isinstance(value, type) and is_dataclass(value) and value.__module__ == name
    }


def _name_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}".removeprefix("cytokey.")


def _values(labelled: pd.Series | pd.Index) -> Any:
    return labelled.array if isinstance(labelled.dtype, pd.CategoricalDtype | pd.StringDtype) else labelled.to_numpy()


class _Writer:
    """Turns values into JSON. What JSON lacks becomes an object with one key, which says what it was."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.objects: list[dict[str, Any]] = []
        self.written: dict[int, tuple[object, Any]] = {}  # Holding each value keeps its id from being reused.

    def encode(self, value: Any) -> Any:
        match value:
            case np.number() | np.bool_():
                return {"scalar": [value.dtype.name, self.encode(value.item())]}
            case float() if not math.isfinite(value):
                return {"float": repr(value)}
            case None | str() | int() | float():
                return value
            case tuple() | list() if type(value) in _SEQUENCES.values():
                return {type(value).__name__: [self.encode(item) for item in value]}
            case dict():
                return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if id(value) not in self.written:
            self.written[id(value)] = (value, self._encode_once(value))
        return self.written[id(value)][1]

    def _encode_once(self, value: Any) -> dict[str, Any]:
        match value:
            case np.ndarray() if value.dtype == object:
                return {"objects": self.encode((value.ravel().tolist(), value.shape))}
            case np.ndarray():
                name = f"arrays/{len(self.archive.filelist)}.npy"
                with self.archive.open(name, "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, value, allow_pickle=False)
                return {"array": name}
            case sp.csr_array():
                return {"sparse": self.encode(((value.data, value.indices, value.indptr), value.shape))}
            case pd.Categorical():
                return {"categorical": self.encode((value.codes, value.categories, value.ordered))}
            case pd.RangeIndex():
                return {"range": self.encode((value.start, value.stop, value.step, value.name))}
            case pd.Index():
                return {"index": self.encode((_values(value), value.name))}
            case pd.api.extensions.ExtensionArray() if isinstance(value.dtype, pd.StringDtype):
                return {"text": self.encode(value.to_numpy(object, na_value=None))}
            case pd.DataFrame():
                return {"table": self.encode(({name: _values(each) for name, each in value.items()}, value.index))}
            case Fitted():
                value = value.portable
        if _classes().get(name := _name_of(type(value))) is not type(value) or not is_dataclass(value):
            raise TypeError(f"A saved model cannot hold a {name}.")
        encoded = {field.name: self.encode(getattr(value, field.name)) for field in fields(value) if field.init}
        self.objects.append({"class": name, "fields": encoded})
        return {"object": len(self.objects) - 1}


class _Reader:
    """Undoes `_Writer`."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.objects: list[Any] = []
        self.arrays: dict[str, np.ndarray] = {}

    def add(self, entry: dict[str, Any]) -> None:
        if entry["class"] not in _classes():
            raise ValueError(f"this release knows no {entry['class']!r}")
        values = {name: self.decode(value) for name, value in entry["fields"].items()}
        self.objects.append(_classes()[entry["class"]](**values))

    def decode(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        match kind:
            case "object":
                return self.objects[content]
            case "array":
                return self._array(content)
            case "float":
                return float(content)
            case "scalar":
                return np.dtype(content[0]).type(self.decode(content[1]))
            case "tuple" | "list":
                return _SEQUENCES[kind](map(self.decode, content))
            case "dict":
                return {self.decode(key): self.decode(item) for key, item in content}
        match kind, self.decode(content):
            case "objects", (items, shape):
                return np.fromiter(items, object).reshape(shape)
            case "sparse", (arrays, shape):
                matrix = sp.csr_array(arrays, shape)
                matrix.check_format()
                return matrix
            case "categorical", (codes, categories, ordered):
                return pd.Categorical.from_codes(codes, categories, ordered)
            case "range", (start, stop, step, name):
                return pd.RangeIndex(start, stop, step, name=name)
            case "index", (values, name):
                return pd.Index(values, values.dtype, name=name)
            case "text", values:
                return _values(pd.Series(values, dtype=str))
            case "table", (columns, index):
                # Left to itself, pandas 3 would make text of every column of objects.
                series = {name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()}
                return pd.DataFrame(series, pd.RangeIndex(len(index))).set_axis(index)
        raise ValueError(f"it holds an unknown kind of value, {kind!r}")

    def _array(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            with self.archive.open(name) as member:
                self.arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # The checksum is tested only at a member's end.
                    raise ValueError(f"{name} is longer than its header says")
        return self.arrays[name]
