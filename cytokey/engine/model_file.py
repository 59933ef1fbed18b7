"""The file of a saved model: a zip archive of one JSON document and plain arrays. Reading it runs no code of its own.

The document lists the operations, each after its inputs, and then what each step writes.
"""

import json
import math
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey import __version__
from cytokey.engine import format1
from cytokey.engine.cells import Depth
from cytokey.engine.model import Model, Output, Score
from cytokey.engine.neighbours import NeighbourSearch
from cytokey.engine.op import OPERATIONS, Op, in_order
from cytokey.errors import CytokeyError, DataError
from cytokey.files import StrPath, atomic_path
from cytokey.spec.compile import compile_document

FORMAT = 2
MAX_JSON_BYTES = 256 * 2**20

_DOCUMENT = "model.json"
_SEQUENCES = {"tuple": tuple, "list": list}

# These are stored by the fields named here, whatever else their classes come to have.
_RECORDS: dict[str, tuple[type, tuple[str, ...]]] = {
    "model": (Model, ("pipeline", "features", "is_protein", "mean_counts", "batches", "depth", "outputs")),
    "output": (Output, ("obs", "obsm", "uns", "tables")),
    "score": (Score, ("op", "names", "unless_all")),
    "depth": (Depth, ("cap", "scale")),
    "search": (NeighbourSearch, ("points", "centres", "n_regions_searched")),
}


def write_model(model: Model, path: StrPath, *, force: bool) -> None:
    with atomic_path(path, force=force) as draft, zipfile.ZipFile(draft, "w") as archive:
        ordered = in_order(model.ops, settle=True)
        writer = _Writer(archive, {op: number for number, op in enumerate(ordered)})
        listed = [[op.operation, {key: writer.encode(value) for key, value in op.arguments.items()}] for op in ordered]
        document = {"kind": "model", "format": FORMAT, "version": __version__, "ops": listed}
        text = json.dumps(document | writer.encode(model), separators=(",", ":"), allow_nan=False)
        if len(text) > MAX_JSON_BYTES:
            raise CytokeyError(f"{path}: the model's tables exceed {MAX_JSON_BYTES >> 20} MiB. Use fewer gene sets.")
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)


def read_model(path: StrPath) -> Model:
    source = Path(path).expanduser()
    if not source.is_file():
        raise DataError(f"{source}: there is no such model file. Save one with --save-model, or result.model.save.")
    try:
        with zipfile.ZipFile(source) as archive:
            document, reader = _document(archive, source), _Reader(archive)
            if document["format"] == 1:
                for entry in document["objects"]:
                    reader.objects.append(SimpleNamespace(kind=entry["class"], **reader.fields(entry["fields"])))
                model = format1.converted(reader.objects[-1])
            else:
                for name, arguments in document["ops"]:
                    reader.objects.append(Op(name, reader.fields(arguments)))
                model = reader.decode({"model": document["model"]})
        if model.document.steps.keys() != model.outputs.keys():
            raise ValueError("its steps are not those of its pipeline")
    except CytokeyError:
        raise
    except Exception as error:  # Damage surfaces as almost any error of zipfile, json, numpy or pandas.
        raise DataError(
            f"{source} is damaged, or is not a cytokey model ({error}). Copy it again, or save it with --save-model."
        ) from error
    if not (needed := {op.operation for op in in_order(model.ops, settle=True)}) <= OPERATIONS.keys():
        compile_document(model.document)  # Another package's steps import their operations as they compile.
    if unknown := needed - OPERATIONS.keys():
        raise DataError(f"{source} needs the operation {min(unknown)!r}. Upgrade cytokey, or the package that adds it.")
    return model


def _document(archive: zipfile.ZipFile, source: Path) -> dict[str, Any]:
    # Nothing is compressed, so a small file cannot ask for much memory.
    if sum(member.file_size for member in archive.infolist()) > source.stat().st_size:
        raise ValueError("it unpacks to more than its own size")
    if archive.getinfo(_DOCUMENT).file_size > MAX_JSON_BYTES:
        raise ValueError(f"its JSON exceeds {MAX_JSON_BYTES >> 20} MiB")
    document = json.loads(archive.read(_DOCUMENT))
    if document["format"] not in range(1, FORMAT + 1):
        raise DataError(
            f"{source} has model format {document['format']!r}, and this cytokey ({__version__}) reads up to format "
            f"{FORMAT}. Upgrade cytokey, or fit the model again."
        )
    return document


def _values(labelled: pd.Series | pd.Index) -> Any:
    return labelled.array if isinstance(labelled.dtype, pd.CategoricalDtype | pd.StringDtype) else labelled.to_numpy()


class _Writer:
    """Turns values into JSON. What JSON lacks becomes an object with one key, which says what it was."""

    def __init__(self, archive: zipfile.ZipFile, numbers: dict[Op, int]) -> None:
        self.archive, self.numbers = archive, numbers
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
            case Op():
                return {"object": self.numbers[value.settled]}
        for kind, (record, names) in _RECORDS.items():
            if type(value) is record:
                return {kind: {name: self.encode(getattr(value, name)) for name in names}}
        raise TypeError(f"A saved model cannot hold a {type(value).__name__}.")


class _Reader:
    """Undoes `_Writer`."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.objects: list[Any] = []
        self.arrays: dict[str, np.ndarray] = {}

    def fields(self, encoded: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(value) for name, value in encoded.items()}

    def decode(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind in _RECORDS:
            return _RECORDS[kind][0](**self.fields(content))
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
