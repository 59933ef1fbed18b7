"""Small documents for the tests to vary."""

import json


def document(kind, **fields):
    return {"kind": kind, "format": 1, "name": "toy", **fields}


def types(*ids):
    return {type_id: {"index": [type_id.upper()]} for type_id in ids}


def level(*ids, parent=None):
    return {"markers": {"types": types(*ids)}, "parent": parent}


def markers(**cell_type):
    return document("markers", types={"a": {"index": ["A"], **cell_type}, **types("b")})


def hierarchy(**levels):
    return document("hierarchy", levels=levels)


def pipeline(**steps):
    return document("pipeline", steps=steps)


TREE = hierarchy(
    top=level("immune", "stromal"), kind=level("t", "b", parent="immune"), t=level("cd4", "cd8", parent="t")
)
SETS = document("gene_sets", sets={"IFN α/β": ["ISG15", "MX1"]})  # noqa: RUF001


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))
    return path
