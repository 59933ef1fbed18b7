"""YAML as plain text, lists and mappings."""

from pathlib import Path
from typing import Any

import yaml

from cytokey.errors import CytokeyError
from cytokey.spec.problems import printable

MAX_YAML_LENGTH = 2**20


class _Loader(yaml.BaseLoader):
    """Builds no objects and guesses no types, so that a marker named NO stays text. Refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def parse_yaml(text: str, path: Path) -> Any:
    if len(text) > MAX_YAML_LENGTH:
        raise CytokeyError(f"{path} is too long. Keep YAML to the limit of {MAX_YAML_LENGTH:,} characters.")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = f"{path}, line {line}: not valid YAML: {error.problem}. Check the names, indents and brackets there."
    except (yaml.YAMLError, ValueError, OverflowError):
        message = f"{path}: not valid YAML: it holds a character or an escape that YAML does not allow. Remove it."
    except RecursionError:
        message = f"{path}: its lists and mappings are nested too deeply. Flatten them."
    raise CytokeyError(printable(message))
