"""From a draft to a document: the tree, safe and unique ids, and an account of what changed on the way."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from cytokey.errors import suggestion
from cytokey.markers.symbols import species_name
from cytokey.registry.formats import index
from cytokey.registry.formats.draft import Draft, Entry, Tree
from cytokey.registry.formats.groups import settle_groups
from cytokey.registry.formats.source import Source
from cytokey.spec import Document, GeneSets, Hierarchy, Markers, limits
from cytokey.spec.base import UNKNOWN, abridged
from cytokey.spec.patterns import ID

KINDS = ("markers", "hierarchy", "gene_sets")
Convertible = Markers | Hierarchy | GeneSets

_ROOM_FOR_A_NUMBER = 6


def to_document(draft: Draft, source: Source, name: str) -> Convertible:
    """The kind of document that `source` asks for, or else the simplest that holds the draft."""
    if source.kind not in (None, *KINDS):
        raise source.error(f"It cannot be read as {source.kind!r}. {suggestion(str(source.kind), KINDS)}")
    species = draft.species or (source.species and species_name(source.species))
    common = {"name": name, "species": species, "references": list(dict.fromkeys(draft.references))}
    if source.kind == "gene_sets" or (source.kind is None and draft.are_sets):
        return source.parse(GeneSets, common | _gene_sets_fields(draft, source))
    fields = _hierarchy_fields(draft, source)
    root, *below = fields["levels"].values()
    if below and source.kind == "markers":
        raise source.error("It has subtypes, which a marker list cannot hold. Use it as a hierarchy.")
    if source.kind == "markers" or not (below or draft.has_levels or source.kind):
        return source.parse(Markers, root["markers"] | common)
    return source.parse(Hierarchy, common | fields)


def as_kind(document: Convertible, kind: str) -> tuple[Convertible, list[str]]:
    """A resolved document as another kind, and what was lost or had to be chosen."""
    if document.kind == kind:
        return document, []
    draft = Draft(has_levels=True)
    if isinstance(document, GeneSets):
        draft.entries = [Entry(name, positive=list(genes)) for name, genes in document.sets.items()]
    else:
        by_id: dict[str | None, Entry] = {}
        for level, parent, types in Hierarchy.of(document).walk():
            for type_id, cell_type in types.items():
                fields = cell_type.model_dump(mode="json")
                fields["positive"] = fields.pop("predictors")
                by_id[type_id] = Entry(type_id, by_id.get(parent), level, **fields)
        draft.entries = list(by_id.values())
    converted = to_document(draft, Source(Path(document.name), kind), document.name)
    common = {field: getattr(document, field) for field in Document.model_fields.keys() - {"kind", "schema_url"}}
    return converted.model_copy(update=common), draft.notes


def _gene_sets_fields(draft: Draft, source: Source) -> dict[str, Any]:
    """One set for each entry: its positive markers."""
    filled = [entry for entry in draft.entries if entry.genes]
    draft.note("Left out, for lack of genes", [entry.name for entry in draft.entries if not entry.genes])
    draft.note("Gene sets have no negative genes; left out for", [entry.name for entry in filled if entry.negative])
    draft.note("Gene sets form no tree; the parents are lost of", [entry.name for entry in filled if entry.parent])
    if not filled:
        raise source.error("No genes were found. List at least one set with its genes.")
    uses = Counter(entry.name for entry in filled)
    sets: dict[str, list[str]] = {}
    for entry in filled:
        name = f"{entry.parent.name}: {entry.name}" if entry.parent and uses[entry.name] > 1 else entry.name
        sets.setdefault(name, []).extend(entry.genes)
    return {"kind": "gene_sets", "sets": sets}


def _hierarchy_fields(draft: Draft, source: Source) -> dict[str, Any]:
    """A hierarchy with every level inline."""
    if len(draft.entries) > limits.MAX_TYPES:
        raise source.error(f"There are {len(draft.entries):,} types. Keep to the limit of {limits.MAX_TYPES:,}.")
    tree = _tree(draft.entries, source)
    settle_groups(tree, draft)
    tree = {parent: siblings for parent, siblings in tree.items() if siblings}
    if not tree:
        raise source.error("No markers were found. List at least one type with a positive marker.")
    _settle_markers(tree, draft)
    ids, level_names = _names(tree)
    draft.note("Renamed, to be safe and unique as ids", [f"{e.name} -> {i}" for e, i in ids.items() if e.name != i])
    levels = {
        level_names[parent]: {
            "parent": ids[parent] if parent else None,
            "markers": {"kind": "markers", "format": 1, "name": level_names[parent], "types": _types(siblings, ids)},
        }
        for parent, siblings in tree.items()
    }
    return {"kind": "hierarchy", "levels": levels}


def _tree(entries: list[Entry], source: Source) -> Tree:
    below: Tree = defaultdict(list)
    for entry in entries:
        below[entry.parent].append(entry)
    tree: Tree = {}
    queue: list[tuple[Entry | None, int]] = [(None, 1)]
    for parent, depth in queue:
        if parent in below:
            tree[parent] = siblings = below.pop(parent)
            if depth > limits.MAX_TREE_DEPTH:
                raise source.error(f"{siblings[0].name!r} lies too deep. Keep to {limits.MAX_TREE_DEPTH} levels.")
            queue += [(entry, depth + 1) for entry in siblings]
    if stranded := tuple(entry.name for entry in below if entry):
        raise source.error(
            f"The parents form a cycle, among {abridged(stranded)}. Leave the top type without a parent."
        )
    return tree


def _settle_markers(tree: Tree, draft: Draft) -> None:
    entries = [entry for siblings in tree.values() for entry in siblings]
    contradicted = []
    for entry in entries:
        positive = set(map(str.casefold, entry.genes))
        contradicted += [f"{gene} of {entry.name}" for gene in entry.negative if gene.casefold() in positive]
        entry.negative = [gene for gene in entry.negative if gene.casefold() not in positive]
    draft.note("Both positive and negative, and kept as positive", contradicted)
    if without_index := [entry.name for entry in entries if not entry.index]:
        draft.note("Index markers were picked for", without_index)
        draft.notes[-1] += f" {index.RULE}"
    for siblings in tree.values():
        index.pick_index(siblings)


def _names(tree: Tree) -> tuple[dict[Entry, str], dict[Entry | None, str]]:
    """The id of each type, and the name of the level under each parent."""
    depth: dict[Entry | None, int] = {None: 0}
    depths_by_name = defaultdict(list)
    for parent, siblings in tree.items():
        for entry in siblings:
            depth[entry] = depth[parent] + 1
            depths_by_name[entry.name.casefold()].append(depth[entry])
    ids: dict[Entry, str] = {}
    levels: dict[Entry | None, str] = {}
    taken_ids, taken_levels = {UNKNOWN, "zarr.json"}, set[str]()
    for parent, siblings in tree.items():
        level = levels[parent] = _claim(siblings[0].level or (ids[parent] if parent else "root"), taken_levels)
        # A name that is valid as it stands goes first, so that a mended one cannot take it.
        for entry in sorted(siblings, key=lambda entry: not re.match(ID, entry.name)):
            # Of types that share a name, only one that stands above all the others keeps it.
            rivals = sum(other <= depth[entry] for other in depths_by_name[entry.name.casefold()])
            is_free = rivals == 1 and entry.name.casefold() != UNKNOWN
            ids[entry] = _claim(entry.name if is_free else f"{level}_{entry.name}", taken_ids)
    return ids, levels


def _claim(name: str, taken: set[str]) -> str:
    """A valid id that resembles `name` and is not yet taken, whatever the letter case."""
    stem = re.sub(r"^[\s._]+", "", re.sub(r"[/\\]", "-", name))
    if len(stem) > limits.MAX_ID_LENGTH or stem.casefold() in taken:
        stem = stem[: limits.MAX_ID_LENGTH - _ROOM_FOR_A_NUMBER]
    claimed = next(option for option in _numbered(stem.strip() or "type") if option.casefold() not in taken)
    taken.add(claimed.casefold())
    return claimed


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}_{number}" for number in count(2))


def _types(siblings: list[Entry], ids: dict[Entry, str]) -> dict[str, dict[str, Any]]:
    id_by_name = {entry.name: ids[entry] for entry in siblings}
    return {
        ids[entry]: {
            "label": entry.label or entry.name,
            "ontology": entry.ontology,
            "index": entry.index,
            "predictors": entry.positive,
            "negative": entry.negative,
            "yields_to": [id_by_name[name] for name in entry.yields_to if name in id_by_name],
            "siblings_negative": entry.siblings_negative,
        }
        for entry in siblings
    }
