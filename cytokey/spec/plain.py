"""numpy's and pandas' values as Python's own, which is all that the strict models take."""

from typing import Any

from cytokey.spec import limits


def plain(value: Any, depth: int = 0) -> Any:
    """`value` with each scalar and array in it, keys included, as the Python value that it stands for."""
    if type(value) is str or depth > limits.MAX_NESTING:
        return value
    if isinstance(value, dict):
        return {plain(key, depth + 1): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item, depth + 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    # Known by this method, since importing numpy would slow every command that only reads a document.
    if not hasattr(type(value), "tolist"):
        return value
    converted = value.tolist()
    # By its digits, a float32 of 0.9 stays 0.9 and does not become 0.89999998.
    return float(str(value)) if isinstance(converted, float) else plain(converted, depth + 1)
