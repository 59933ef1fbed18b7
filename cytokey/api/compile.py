"""Compiling documents."""

from typing import Any

from cytokey.api.documents import load
from cytokey.registry.resolve import Source
from cytokey.spec.compile import Plan, as_pipeline, compile_document
from cytokey.spec.options import with_options


def compile(spec: Source, **options: Any) -> Plan:
    """The DAG that a run of `spec` walks: `.graph` is a `networkx.DiGraph`, and `.pipeline` the resolved pipeline.

    Options such as `method`, `threshold` and `seed` override the fields of that name, as they do in `run`. One
    that no step would use is refused.
    """
    pipeline = with_options(as_pipeline(load(spec)), options)
    if any(value is not None for value in options.values()):
        # An option may name a document or a type, as `priors` and `within` do.
        return compile_document(load(pipeline))
    return compile_document(pipeline)
