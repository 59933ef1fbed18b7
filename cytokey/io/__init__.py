"""Reading counts as instruments and colleagues deliver them, and writing results."""

from cytokey.io.reading import read
from cytokey.io.writing import require_output, write

__all__ = ["read", "require_output", "write"]
