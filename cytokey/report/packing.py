"""How data gets into the page: JSON, with all its arrays in one compressed buffer. `data.js` undoes this."""

import json
from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
from isal import isal_zlib
from jinja2.utils import htmlsafe_json_dumps

Json = dict[str, Any]

_WHOLE_NUMBERS = [np.iinfo(kind) for kind in ("u1", "i1", "i2", "i4")]
_ALIGNMENT = 8


def packed(data: Json) -> tuple[str, str]:
    """The JSON, safe within a script element, and the buffer in base 64."""
    buffer = bytearray()

    def refer_to(values: np.ndarray | np.generic) -> Any:
        if isinstance(values, np.generic):
            return values.item()
        kind = _narrowest(values)
        reference = {"array": kind.name, "at": len(buffer), "length": values.size}
        buffer.extend(values.astype(kind.newbyteorder("<")).tobytes())
        buffer.extend(bytes(-len(buffer) % _ALIGNMENT))
        return reference

    text = htmlsafe_json_dumps(data, default=refer_to, separators=(",", ":"), allow_nan=False)
    return text, b64encode(isal_zlib.compress(buffer)).decode()


def records(table: pd.DataFrame) -> list[Json]:
    """Rows as JSON data, with null for what is not finite."""
    return json.loads(table.to_json(orient="records", double_precision=15))


def _narrowest(values: np.ndarray) -> np.dtype:
    if values.dtype.kind == "f":
        return np.dtype(np.float32)
    low, high = values.min(initial=0), values.max(initial=0)
    return np.dtype(next((kind.dtype for kind in _WHOLE_NUMBERS if kind.min <= low and high <= kind.max), np.float64))
