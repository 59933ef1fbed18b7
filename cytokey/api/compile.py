"""Compiling documents."""

from typing import Any

from cytokey.api.documents import load
from cytokey.registry.resolve import Source
from cytokey.spec.compile import Plan, as_pipeline, compile_document, with_options


def compile(spec: Source, **options: Any) -> Plan:
    """The DAG that a run of `spec` walks: `.graph` is a `networkx.DiGraph`, and `.pipeline` the resolved pipeline.

    Options such as `method`, `threshold` and `seed` override the fields of that name, as they do in `run`.
    """
    return compile_document(with_options(as_pipeline(load(spec)), options))
