"""HieraType's pipelines, as R's jsonlite writes them."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from cytokey.errors import suggestion
from cytokey.registry.formats.assemble import Convertible, as_kind
from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.spec import Hierarchy
from cytokey.spec.markers import PROTEIN_PREFIX

SUFFIX = ".json"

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


class _Type(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    index_marker: Annotated[tuple[str, ...], _AS_LIST]
    predictors: Annotated[tuple[str, ...], _AS_LIST] = ()
    use_offclass_markers_as_negative_predictors: Annotated[bool, _AS_ONE] = True


class _Pipeline(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    markerslists: dict[str, Annotated[dict[str, _Type], _OR_EMPTY]]
    priors: _Parents = {}
    priors_category: _Parents = {}


def recognises(source: Source) -> bool:
    return isinstance(source.data, dict) and "markerslists" in source.data


def read(source: Source) -> Draft:
    pipeline = source.parse(_Pipeline, source.data)
    levels = {
        level: {name: _entry(name, level, fields) for name, fields in types.items()}
        for level, types in pipeline.markerslists.items()
    }
    for level in [*pipeline.priors, *pipeline.priors_category]:
        if level not in levels:
            raise source.error(f"The priors name {level!r}, which is not a level. {suggestion(level, levels)}")
    divided_by: dict[Entry | None, str] = {}
    for level, entries in levels.items():
        parent = _parent(level, pipeline, levels, source)
        if (first := divided_by.setdefault(parent, level)) != level:
            raise source.error(
                f"The levels {first!r} and {level!r} both divide {repr(parent.name) if parent else 'all cells'}. "
                "Merge them, or give one another parent in 'priors' and 'priors_category'."
            )
        for entry in entries.values():
            entry.parent = parent
    draft = Draft([entry for entries in levels.values() for entry in entries.values()], has_levels=True)
    models = [pipeline, *(fields for types in pipeline.markerslists.values() for fields in types.values())]
    draft.note("Keys left out", [key for model in models for key in model.model_extra or ()])
    return draft


def _entry(name: str, level: str, fields: _Type) -> Entry:
    return Entry(
        name,
        level=level,
        index=list(map(_marker, fields.index_marker)),
        positive=list(map(_marker, fields.predictors)),
        yields_to=list(_YIELDS.get(name, ())),
        siblings_negative=fields.use_offclass_markers_as_negative_predictors,
    )


def _marker(feature: str) -> str:
    return PROTEIN_PREFIX + feature.removesuffix(_PROTEIN_SUFFIX) if feature.endswith(_PROTEIN_SUFFIX) else feature


def _parent(level: str, pipeline: _Pipeline, levels: dict[str, dict[str, Entry]], source: Source) -> Entry | None:
    above, name = pipeline.priors.get(level), pipeline.priors_category.get(level)
    if above is None and name is None:
        return None
    if above is None or name is None:
        raise source.error(f"Level {level!r} has half a parent. Name it in both 'priors' and 'priors_category'.")
    if above not in levels:
        raise source.error(f"priors.{level}: {above!r} is not a level. {suggestion(above, levels)}")
    if name not in levels[above]:
        raise source.error(
            f"priors_category.{level}: level {above!r} has no type {name!r}. {suggestion(name, levels[above])}"
        )
    return levels[above][name]


def write(document: Convertible) -> tuple[str, list[str]]:
    hierarchy, notes = as_kind(document, "hierarchy")
    assert isinstance(hierarchy, Hierarchy)
    levels = list(hierarchy.walk())
    home = {type_id: level for level, _, types in levels for type_id in types}
    pipeline = {
        "markerslists": {
            level: {
                type_id: {
                    "index_marker": list(map(_feature, cell_type.index)),
                    "predictors": list(map(_feature, dict.fromkeys(cell_type.index + cell_type.predictors))),
                    "use_offclass_markers_as_negative_predictors": cell_type.siblings_negative,
                }
                for type_id, cell_type in types.items()
            }
            for level, _, types in levels
        },
        "priors": {level: home[parent] for level, parent, _ in levels if parent},
        "priors_category": {level: parent for level, parent, _ in levels if parent},
    }
    account = Draft(notes=notes)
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


def _feature(marker: str) -> str:
    return marker.removeprefix(PROTEIN_PREFIX) + _PROTEIN_SUFFIX if marker.startswith(PROTEIN_PREFIX) else marker
