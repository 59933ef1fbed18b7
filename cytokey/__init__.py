"""Marker-based cell typing and pathway modes for single-cell and spatial counts."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that `cytokey --help` and `validate` never wait for numpy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
