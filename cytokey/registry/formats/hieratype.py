"""HieraType's pipelines, as R's jsonlite writes them."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from cytokey.errors import suggestion
from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.spec.markers import PROTEIN_PREFIX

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
