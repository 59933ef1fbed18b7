"""A plain mapping from each type to its markers, as scanpy's plots take it: in JSON, in YAML or as a dict."""

from collections.abc import Collection, Mapping, Set
from typing import Any

from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.symbols import split_signs


def recognises(source: Source) -> bool:
    lists = source.data
    # With a "kind", it is a faulty document of ours and not a type of that name.
    if not isinstance(lists, dict) or "kind" in lists:
        return False
    return any(map(_is_list, lists.values())) and not any(isinstance(genes, dict) for genes in lists.values())


def read(source: Source) -> Draft:
    if not isinstance(source.data, dict):
        raise source.error('It is not a mapping. Write it as {"type": ["GENE", "GENE"]}.')
    draft = Draft()
    for key, value in source.data.items():
        name = str(key) if type(key) is int else key  # A cluster's number.
        items = source.markers(_listed(value) if _is_list(value) else value, name)
        positive, negative = split_signs([gene.strip() for item in items for gene in item.split(",")])
        draft.entries.append(Entry(name, positive=positive, negative=negative))
    return draft


def _is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def _listed(genes: Collection[Any]) -> list[Any]:
    """Without the None and NaN that pad the columns of a data frame. A set is sorted, so that runs repeat."""
    filled = [gene for gene in genes if gene is not None and str(gene) not in ("nan", "<NA>")]
    return sorted(filled, key=str) if isinstance(genes, Set) else filled
