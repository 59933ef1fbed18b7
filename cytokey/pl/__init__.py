"""Plots of a result, in matplotlib. Each takes `ax=`, and returns the axes that it drew on, or a list of them."""

from typing import Any

import lazy_loader

from cytokey.errors import needing_extra

# Plots load on first use, so that `help(cytokey)` works without matplotlib.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    with needing_extra("plots", "Plots need matplotlib"):
        return _load(name)
