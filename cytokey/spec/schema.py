"""JSON Schemas, generated from the models, which give completion and checks in an editor."""

import json
from copy import copy
from functools import reduce
from operator import or_
from types import GenericAlias
from typing import Any

from pydantic import create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from cytokey.errors import CytokeyError, suggestion
from cytokey.spec.base import Id
from cytokey.spec.pipeline import Pipeline, installed_names, kinds
from cytokey.spec.serial import KINDS, REQUIRED_IN_FILES

ANY_KIND = "document"
SCHEMAS = (ANY_KIND, *KINDS)


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        # Pydantic's `patternProperties` would let through every key that fails the pattern.
        generated = {
            "type": "object",
            "propertyNames": self.generate_inner(schema["keys_schema"]),
            "additionalProperties": self.generate_inner(schema["values_schema"]),
        }
        self.update_with_validations(generated, schema, self.ValidationsMapping.object)
        return generated


def json_schema(kind: str = ANY_KIND) -> dict[str, Any]:
    """The schema of one kind of document, or by default of any.

    It checks each field. What takes several, such as an unknown parent or a cycle, is left to `cytokey validate`.
    """
    if kind not in SCHEMAS:
        raise CytokeyError(f"There is no schema {kind!r}. {suggestion(kind, SCHEMAS)}")
    models = {name: model for name, model in KINDS.items() if kind in (ANY_KIND, name)}
    models |= {name: _with_steps() for name, model in models.items() if model is Pipeline}
    roots, shared = models_json_schema(
        [(model, "validation") for model in models.values()], schema_generator=_Generator
    )
    for step_kind in kinds(installed_names()) if "pipeline" in models else ():
        for method in step_kind.methods.values():
            definition = shared["$defs"][method.__name__]
            needed = ["do"] if method is step_kind.default else ["do", "method"]
            definition["required"] = sorted({*needed, *definition.get("required", ())})
    branches = [
        {"if": {"properties": {"kind": {"const": name}}, "required": ["kind"]}, "then": roots[model, "validation"]}
        for name, model in models.items()
    ]
    return {
        "$schema": _Generator.schema_dialect,
        "title": f"cytokey {kind}",
        "type": "object",
        "required": list(REQUIRED_IN_FILES),
        "properties": {"kind": {"enum": list(models)}},
        **({"allOf": branches} if kind == ANY_KIND else branches[0]["then"]),
        **shared,
    }


def schema_text(kind: str = ANY_KIND) -> str:
    """A schema as it is stored in the package, under `spec/schemas`."""
    return json.dumps(json_schema(kind), indent=1) + "\n"


def _with_steps() -> type[Pipeline]:
    """A pipeline whose steps are a union of the installed classes. Validation chooses among them by name instead."""
    methods = [method for kind in kinds(installed_names()) for method in kind.methods.values()]
    steps = copy(Pipeline.model_fields["steps"])
    annotation: Any = GenericAlias(dict, (Id, reduce(or_, methods)))
    return create_model("Pipeline", __base__=Pipeline, __doc__=Pipeline.__doc__, steps=(annotation, steps))
