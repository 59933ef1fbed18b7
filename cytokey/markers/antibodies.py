"""Finds an antibody among the names that vendors and instruments give their channels."""

import re
from collections.abc import Collection, Mapping

from cytokey.markers.channels import compact, target_of, usual_names

_DECORATION = re.compile(
    r"(?<![A-Z0-9])(?:ANTI|HUMAN|MOUSE|RAT|HU|MS|HUMS|HUMSRT|ADT|AB|ABSEQ|ANTIBODY|PROT|PROTEIN|CITE|PABO"
    r"|TOTALSEQ[-_ .]?[A-D]?\d*|[ABC]0\d{3})(?![A-Z0-9])"
)
_TARGET = re.compile(r"CD\d+[A-Z]*(?=[-. ])|[^_:|(]+")
_BRACKETED = re.compile(r"\(([^()]+)\)")


class Antibodies:
    """Protein features by their names, which vendors decorate: from the most literal reading to the loosest."""

    def __init__(self, features: Mapping[str, int], gene_names: Collection[str]) -> None:
        self._readings: tuple[dict[str, set[int]], ...] = ({}, {}, {}, {}, {})
        for name, feature in features.items():
            # An antibody that shares a gene's name gets a suffix when names are made unique.
            original = name[:-2] if name.endswith(("-1", ".1")) and name[:-2] in gene_names else name
            bare = _undecorated(original)
            targets = [*_TARGET.findall(bare)[:1], *_BRACKETED.findall(bare)]
            stain = _usual(bare.removeprefix("CHANNEL-"))  # CosMx has some targets twice, and these are the cruder.
            keys = ([name], [compact(bare)], [_usual(bare)], map(_usual, targets), [stain])
            for index, readings in zip(self._readings, keys, strict=True):
                for reading in readings:
                    index.setdefault(reading, set()).add(feature)

    def find(self, name: str) -> set[int]:
        """The features that fit the name best: none, one, or several that fit equally well."""
        bare = _undecorated(name)
        keys = (name, compact(bare), _usual(bare), _usual(bare), _usual(bare))
        return next((index[key] for index, key in zip(self._readings, keys, strict=True) if key in index), set())


def _undecorated(name: str) -> str:
    return _DECORATION.sub("", target_of(name).upper()).strip("-_.:|/ ") or name.upper()


def _usual(name: str) -> str:
    return usual_names().get(compact(name), compact(name))
