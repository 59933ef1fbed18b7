"""A plain mapping from each type to its markers, as scanpy's plots take it: in JSON, in YAML or as a dict."""

from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source


def recognises(source: Source) -> bool:
    lists = source.data
    # With a "kind", it is a faulty document of ours and not a type of that name.
    if not isinstance(lists, dict) or "kind" in lists:
        return False
    return any(isinstance(genes, list | tuple) for genes in lists.values()) and not any(
        isinstance(genes, dict) for genes in lists.values()
    )


def read(source: Source) -> Draft:
    if not isinstance(source.data, dict):
        raise source.error('It is not a mapping. Write it as {"type": ["GENE", "GENE"]}.')
    return Draft([Entry(name, positive=source.markers(genes, name)) for name, genes in source.data.items()])
