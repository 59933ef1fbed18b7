"""Pegasus's marker files: nested JSON, with weighted groups of genes that end in + or -."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source


def _signed(gene: str) -> str:
    if not gene.strip().endswith(("+", "-")):
        raise ValueError(f"{gene!r} has no sign. End it with + or -.")
    return gene.strip()


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class _Group(_Part):
    genes: tuple[Annotated[str, AfterValidator(_signed)], ...]
    weight: Annotated[float, Field(ge=0)] = 1


class _Type(_Part):
    name: str
    markers: tuple[_Group, ...]
    subtypes: "_Level | None" = None


class _Level(_Part):
    cell_types: tuple[_Type, ...]


def recognises(source: Source) -> bool:
    return isinstance(source.data, dict) and isinstance(source.data.get("cell_types"), list)


def read(source: Source) -> Draft:
    draft = Draft()
    _add(source.parse(_Level, source.data), None, draft)
    weighted = [entry.name for entry in draft.entries if len(set(entry.weights.values())) > 1]
    draft.note("Weights serve only to pick index markers, in", weighted)
    return draft


def _add(level: _Level, parent: Entry | None, draft: Draft) -> None:
    for cell_type in level.cell_types:
        entry = Entry(cell_type.name, parent)
        draft.entries.append(entry)
        for group in cell_type.markers:
            entry.negative += [gene[:-1] for gene in group.genes if gene.endswith("-")]
            entry.add_weighted({gene[:-1]: group.weight for gene in group.genes if gene.endswith("+")})
        if cell_type.subtypes:
            _add(cell_type.subtypes, entry, draft)
