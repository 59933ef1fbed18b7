"""The unit of the coordinates: as a reader records it, or as a user states it."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from cytokey.errors import CytokeyError

UNIT_KEY = "spatial_unit"
"""In `uns`: the length of one step along `obsm["spatial"]`, as text."""

MICRON, PIXEL = "µm", "px"

_MICRONS = {"nm": 1e-3, "um": 1, "\N{GREEK SMALL LETTER MU}m": 1, "micron": 1, "mm": 1e3}
_LENGTH = re.compile(r"(.*?)\s*([^\W\d]+?)s?")


class Unit(NamedTuple):
    """So many microns or, where their size is not known, pixels."""

    size: float
    name: str

    @classmethod
    def of(cls, text: object, place: str) -> "Unit":
        with suppress(ValueError, KeyError):
            if match := _LENGTH.fullmatch(str(text).strip().casefold()):
                size, name = float(match[1] or 1), match[2]
                if 0 < size < math.inf:
                    return cls(size, PIXEL) if name in (PIXEL, "pixel") else cls(size * _MICRONS[name], MICRON)
        raise CytokeyError(
            f'{place} is {text!r}, which is no unit of length. Write "um", "mm", "nm" or "px", or the size of a '
            'pixel, such as "0.18 um".'
        )

    @classmethod
    def stored(cls, uns: Mapping[str, object]) -> "Unit | None":
        return cls.of(uns[UNIT_KEY], f"uns[{UNIT_KEY!r}]") if UNIT_KEY in uns else None

    def __str__(self) -> str:
        return f"{self.size:.5g} {self.name}".removeprefix("1 ")

    def round_length(self, at_most: float) -> tuple[float, str]:
        """The longest of 1, 2, 5, 10, ... that fits so many steps: in steps, and in words."""
        power = 10.0 ** math.floor(math.log10(at_most * self.size))
        length = power * next((digit for digit in (5, 2) if digit * power <= at_most * self.size), 1)
        is_long = self.name == MICRON and length >= 1000
        return length / self.size, f"{length / 1000:,g} mm" if is_long else f"{length:,g} {self.name}"
