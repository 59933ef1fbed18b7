"""Markers in JSON or YAML: the files of HieraType, Pegasus and Astir, and plain mappings from types to genes."""

import json
import re
from collections.abc import Collection, Mapping, Set
from itertools import cycle
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from cytokey.errors import CytokeyError, suggestion
from cytokey.importers.entry import Entry
from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.outline import Convertible, Outline, as_kind
from cytokey.importers.typed_lists import split_signs
from cytokey.spec import Hierarchy
from cytokey.spec.lists import PROTEIN_PREFIX

_PROTEIN_SUFFIX = "_protein"

# HieraType has these in its code, where cytokey has the field `yields_to`.
_YIELDS = {
    **dict.fromkeys(("plasma", "endothelial", "epithelial", "fibroblast", "smooth_muscle"), ("immune",)),
    "mast": ("tcell",),
}

# jsonlite writes a lone value either bare or in a list, and nothing as null, [] or {}.
_NOTHING: tuple[Any, ...] = (None, [], {})
_AS_LIST = BeforeValidator(lambda value: [] if value in _NOTHING else [value] if isinstance(value, str) else value)
_AS_ONE = BeforeValidator(lambda value: value[0] if isinstance(value, list) and len(value) == 1 else value)
_OR_EMPTY = BeforeValidator(lambda value: {} if value in _NOTHING else value)
_OR_NONE = BeforeValidator(lambda value: None if value in _NOTHING else value)
_Parents = Annotated[dict[str, Annotated[str | None, _AS_ONE, _OR_NONE]], _OR_EMPTY]

_SIGNS = dict.fromkeys(("+", "pos", "positive"), 1) | dict.fromkeys(("-", "neg", "negative"), -1)
_Sign = Annotated[float, BeforeValidator(lambda value: _SIGNS.get(str(value).lower(), value)), _AS_ONE]

_ASTIR_SECTIONS = {"types": r"cell[\W_]*type", "states": r"cell[\W_]*state", "hierarchy": r".*hierarch"}


def is_hieratype(file: MarkerFile) -> bool:
    return isinstance(file.data, dict) and ("markerslists" in file.data or _is_markers_list(file.data))


def read_hieratype(file: MarkerFile) -> Outline:
    """HieraType's pipelines, or the list of one level by itself, as R's jsonlite writes them."""
    is_bare = isinstance(file.data, dict) and _is_markers_list(file.data)
    pipeline = file.parse(_HieraTypePipeline, {"markerslists": {"root": file.data}} if is_bare else file.data)
    levels = {
        level: {name: _hieratype_entry(name, level, fields) for name, fields in types.items()}
        for level, types in pipeline.markerslists.items()
    }
    for level in [*pipeline.priors, *pipeline.priors_category]:
        if level not in levels:
            raise file.error(f"The priors name {level!r}, which is not a level. {suggestion(level, levels)}")
    divided_by: dict[Entry | None, str] = {}
    for level, entries in levels.items():
        parent = _hieratype_parent(level, pipeline, levels, file)
        if (first := divided_by.setdefault(parent, level)) != level:
            raise file.error(
                f"The levels {first!r} and {level!r} both divide {repr(parent.name) if parent else 'all cells'}. "
                "Merge them, or give one another parent in 'priors' and 'priors_category'."
            )
        for entry in entries.values():
            entry.parent = parent
    outline = Outline([entry for entries in levels.values() for entry in entries.values()], has_levels=not is_bare)
    models = [pipeline, *(fields for types in pipeline.markerslists.values() for fields in types.values())]
    outline.note("Keys left out", [key for model in models for key in model.model_extra or ()])
    return outline


def write_hieratype(document: Convertible) -> tuple[str, list[str]]:
    hierarchy, notes = as_kind(document, "hierarchy")
    assert isinstance(hierarchy, Hierarchy)
    if bare := [type_id for type_id, cell_type in hierarchy.types.items() if not cell_type.index]:
        raise CytokeyError(f"HieraType needs index markers, and {bare[0]!r} has none. Give it some, or drop the type.")
    levels = list(hierarchy.walk())
    home = {type_id: level for level, _, types in levels for type_id in types}
    pipeline = {
        "markerslists": {
            level: {
                type_id: {
                    "index_marker": list(map(_to_hieratype_name, cell_type.index)),
                    "predictors": list(map(_to_hieratype_name, dict.fromkeys(cell_type.positive))),
                    "use_offclass_markers_as_negative_predictors": cell_type.siblings_negative,
                }
                for type_id, cell_type in types.items()
            }
            for level, _, types in levels
        },
        "priors": {level: home[parent] for level, parent, _ in levels if parent},
        "priors_category": {level: parent for level, parent, _ in levels if parent},
    }
    account = Outline(notes=notes)
    typed = hierarchy.types.items()
    account.note("Negative markers are left out of", [name for name, fields in typed if fields.negative])
    account.note(
        "Labels and ontology ids are left out of",
        [name for name, fields in typed if fields.ontology or fields.label not in (None, name)],
    )
    account.note(
        "HieraType has its own rule in place of yields_to, which differs for",
        [
            name
            for _, _, types in levels
            for name, fields in types.items()
            if set(fields.yields_to) != types.keys() & _YIELDS.get(name, ())
        ],
    )
    return json.dumps(pipeline, indent=2, ensure_ascii=False) + "\n", account.notes


def is_pegasus(file: MarkerFile) -> bool:
    return isinstance(file.data, dict) and isinstance(file.data.get("cell_types"), list)


def read_pegasus(file: MarkerFile) -> Outline:
    """Pegasus's marker files: nested JSON, with weighted groups of genes that end in + or -."""
    outline = Outline()
    _add_pegasus_level(file.parse(_PegasusLevel, file.data), None, outline)
    weighted = [entry.name for entry in outline.entries if len(set(entry.weights.values())) > 1]
    outline.note("Weights serve only to pick index markers, in", weighted)
    return outline


def is_astir(file: MarkerFile) -> bool:
    return isinstance(file.data, dict) and isinstance(_astir_section(file, "types"), dict)


def read_astir(file: MarkerFile) -> Outline:
    """Astir's marker files: YAML with cell types, cell states and a hierarchy of groups."""
    if not is_astir(file):
        raise file.error("It has no cell types. List the markers of each type under 'cell_types'.")
    types = {entry.name: entry for entry in _astir_entries(file, "types")}
    states = _astir_entries(file, "states")
    outline = Outline(list(types.values()))
    if file.kind == "gene_sets":
        outline.entries += states
        return outline
    outline.entries += _astir_groups(_astir_section(file, "hierarchy") or {}, None, types, file)
    outline.note("Cell states are not types; read the file as gene sets to get", [state.name for state in states])
    return outline


def is_lists(file: MarkerFile) -> bool:
    lists = file.data
    # With a "kind", it is a faulty document of ours and not a type of that name.
    if not isinstance(lists, dict) or "kind" in lists:
        return False
    return any(map(_is_collection, lists.values())) and not any(isinstance(genes, dict) for genes in lists.values())


def read_lists(file: MarkerFile) -> Outline:
    """A plain mapping from each type to its markers, as scanpy's plots take it: in JSON, in YAML or as a dict."""
    if not isinstance(file.data, dict):
        raise file.error('It is not a mapping. Write it as {"type": ["GENE", "GENE"]}.')
    outline = Outline()
    for key, value in file.data.items():
        name = str(key) if type(key) is int else key  # A cluster's number.
        items = file.markers(_without_padding(value) if _is_collection(value) else value, name)
        positive, negative = split_signs([gene.strip() for item in items for gene in item.split(",")])
        outline.entries.append(Entry(name, positive=positive, negative=negative))
    return outline


def _as_signs(value: Any) -> Any:
    return [] if value in _NOTHING else value if isinstance(value, list | dict) else [value]


class _HieraTypeType(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    index_marker: Annotated[tuple[str, ...], _AS_LIST]
    predictors: Annotated[tuple[str, ...], _AS_LIST] = ()
    use_offclass_markers_as_negative_predictors: Annotated[bool, _AS_ONE] = True
    signs: Annotated[dict[str, _Sign] | tuple[_Sign, ...], BeforeValidator(_as_signs)] = ()
    """Of the predictors: by name, in their order, or one for all."""

    @model_validator(mode="after")
    def _has_a_sign_for_each(self) -> Self:
        if isinstance(self.signs, tuple) and len(self.signs) not in (0, 1, len(self.predictors)):
            raise ValueError(
                f"It has {len(self.signs)} signs for {len(self.predictors)} predictors. Give one for each."
            )
        return self

    @property
    def sign_of(self) -> dict[str, float]:
        return self.signs if isinstance(self.signs, dict) else dict(zip(self.predictors, cycle(self.signs)))


class _HieraTypePipeline(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    markerslists: dict[str, Annotated[dict[str, _HieraTypeType], _OR_EMPTY]]
    priors: _Parents = {}
    priors_category: _Parents = {}


def _signed(gene: str) -> str:
    if not gene.strip().endswith(("+", "-")):
        raise ValueError(f"{gene!r} has no sign. End it with + or -.")
    return gene.strip()


class _PegasusPart(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class _PegasusGroup(_PegasusPart):
    genes: tuple[Annotated[str, AfterValidator(_signed)], ...]
    weight: Annotated[float, Field(ge=0)] = 1


class _PegasusType(_PegasusPart):
    name: str
    markers: tuple[_PegasusGroup, ...]
    subtypes: "_PegasusLevel | None" = None


class _PegasusLevel(_PegasusPart):
    cell_types: tuple[_PegasusType, ...]


def _is_markers_list(data: dict[Any, Any]) -> bool:
    return any(isinstance(fields, dict) and "index_marker" in fields for fields in data.values())


def _hieratype_entry(name: str, level: str, fields: _HieraTypeType) -> Entry:
    signs = fields.sign_of
    return Entry(
        name,
        level=level,
        index=list(map(_from_hieratype_name, fields.index_marker)),
        positive=[_from_hieratype_name(marker) for marker in fields.predictors if signs.get(marker, 1) > 0],
        negative=[_from_hieratype_name(marker) for marker, sign in signs.items() if sign < 0],
        yields_to=list(_YIELDS.get(name, ())),
        siblings_negative=fields.use_offclass_markers_as_negative_predictors,
    )


def _from_hieratype_name(feature: str) -> str:
    return PROTEIN_PREFIX + feature.removesuffix(_PROTEIN_SUFFIX) if feature.endswith(_PROTEIN_SUFFIX) else feature


def _hieratype_parent(
    level: str, pipeline: _HieraTypePipeline, levels: dict[str, dict[str, Entry]], file: MarkerFile
) -> Entry | None:
    above, name = pipeline.priors.get(level), pipeline.priors_category.get(level)
    if above is None and name is None:
        return None
    if above is None or name is None:
        raise file.error(f"Level {level!r} has half a parent. Name it in both 'priors' and 'priors_category'.")
    if above not in levels:
        raise file.error(f"priors.{level}: {above!r} is not a level. {suggestion(above, levels)}")
    if name not in levels[above]:
        raise file.error(
            f"priors_category.{level}: level {above!r} has no type {name!r}. {suggestion(name, levels[above])}"
        )
    return levels[above][name]


def _to_hieratype_name(marker: str) -> str:
    return marker.removeprefix(PROTEIN_PREFIX) + _PROTEIN_SUFFIX if marker.startswith(PROTEIN_PREFIX) else marker


def _add_pegasus_level(level: _PegasusLevel, parent: Entry | None, outline: Outline) -> None:
    for cell_type in level.cell_types:
        entry = Entry(cell_type.name, parent)
        outline.entries.append(entry)
        for group in cell_type.markers:
            entry.negative += [gene[:-1] for gene in group.genes if gene.endswith("-")]
            entry.add_weighted({gene[:-1]: group.weight for gene in group.genes if gene.endswith("+")})
        if cell_type.subtypes:
            _add_pegasus_level(cell_type.subtypes, entry, outline)


def _astir_section(file: MarkerFile, section: str) -> Any:
    return next((value for key, value in file.data.items() if re.match(_ASTIR_SECTIONS[section], str(key), re.I)), None)


def _astir_entries(file: MarkerFile, section: str) -> list[Entry]:
    lists = _astir_section(file, section) or {}
    if not isinstance(lists, dict):
        raise file.error(f"The cell {section} are not a mapping. Write each as 'name: [marker, marker]'.")
    return [Entry(name, positive=file.markers(markers, name)) for name, markers in lists.items()]


def _astir_groups(content: Any, parent: Entry | None, types: dict[str, Entry], file: MarkerFile) -> list[Entry]:
    """The groups below `parent`. The types that they list are moved under them."""
    if isinstance(content, dict):
        groups = [Entry(name, parent) for name in content]
        return groups + [below for group in groups for below in _astir_groups(content[group.name], group, types, file)]
    for name in file.names(content, parent.name if parent else "hierarchy"):
        if name not in types:
            raise file.error(f"The hierarchy lists {name!r}, which is not a cell type. {suggestion(name, types)}")
        if types[name].parent not in (None, parent):
            raise file.error(f"The hierarchy lists {name!r} in two groups. Keep it in one.")
        types[name].parent = parent
    return []


def _is_collection(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def _without_padding(genes: Collection[Any]) -> list[Any]:
    """Without the None and NaN that pad the columns of a data frame. A set is sorted, so that runs repeat."""
    filled = [gene for gene in genes if gene is not None and str(gene) not in ("nan", "<NA>")]
    return sorted(filled, key=str) if isinstance(genes, Set) else filled
