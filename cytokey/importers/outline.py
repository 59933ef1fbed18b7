"""What an importer finds in a file, and how that becomes a document: the tree, safe ids and index markers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from cytokey.errors import suggestion
from cytokey.importers.entry import Children, Entry, gene_key, times_listed
from cytokey.importers.index_choice import pick_index
from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.relatives import gather_relatives
from cytokey.markers.symbols import species_name
from cytokey.spec import Document, GeneSets, Hierarchy, Markers, limits
from cytokey.spec.base import UNKNOWN, abridged
from cytokey.spec.limits import ID

KINDS = ("markers", "hierarchy", "gene_sets")
Convertible = Markers | Hierarchy | GeneSets

_ROOM_FOR_A_NUMBER = 6


@dataclass
class Outline:
    """The content of one file."""

    entries: list[Entry] = field(default_factory=list)
    are_sets: bool = False
    """Whether the entries become gene sets, unless another kind is asked for."""
    has_levels: bool = False
    """Whether the file names its levels, so that even a single one stays a hierarchy."""
    has_organs: bool = False
    """Whether the reader acts on a choice of organs."""
    species: str | None = None
    references: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _by_name: dict[str, Entry] = field(default_factory=dict, repr=False)

    def entry(self, name: str) -> Entry:
        """The entry that the rows of this name add to, in any letter case. The first such row makes it."""
        if name.casefold() not in self._by_name:
            self.entries.append(self._by_name.setdefault(name.casefold(), Entry(name)))
        return self._by_name[name.casefold()]

    def note(self, what: str, names: list[str]) -> None:
        """Tell the user what happened to `names`, if there are any."""
        if names:
            self.notes.append(f"{what}: {abridged(tuple(dict.fromkeys(names)))}.")


def to_document(outline: Outline, file: MarkerFile, name: str) -> Convertible:
    """The kind of document that `file` asks for, or else the simplest that holds the outline."""
    if file.kind not in (None, *KINDS):
        raise file.error(f"It cannot be read as {file.kind!r}. {suggestion(str(file.kind), KINDS)}")
    species = outline.species or (file.species and species_name(file.species))
    common = {"name": name, "species": species, "references": list(dict.fromkeys(outline.references))}
    if file.kind == "gene_sets" or (file.kind is None and outline.are_sets):
        return file.parse(GeneSets, common | _gene_sets_fields(outline, file))
    fields = _hierarchy_fields(outline, file)
    root, *below = fields["levels"].values()
    if below and file.kind == "markers":
        raise file.error("It has subtypes, which a marker list cannot hold. Use it as a hierarchy.")
    if file.kind == "markers" or not (below or outline.has_levels or file.kind):
        return file.parse(Markers, root["markers"] | common)
    return file.parse(Hierarchy, common | fields)


def as_kind(document: Convertible, kind: str) -> tuple[Convertible, list[str]]:
    """A resolved document as another kind, and what was lost or had to be chosen."""
    if document.kind == kind:
        return document, []
    outline = Outline(has_levels=True)
    if isinstance(document, GeneSets):
        outline.entries = [Entry(name, positive=list(genes)) for name, genes in document.sets.items()]
    else:
        by_id: dict[str | None, Entry] = {}
        for level, parent, types in Hierarchy.of(document).walk():
            for type_id, cell_type in types.items():
                fields = cell_type.model_dump(mode="json")
                fields["positive"] = fields.pop("predictors")
                by_id[type_id] = Entry(type_id, by_id.get(parent), level, **fields)
        outline.entries = list(by_id.values())
    converted = to_document(outline, MarkerFile(Path(document.name), kind), document.name)
    common = {field: getattr(document, field) for field in Document.model_fields.keys() - {"kind", "schema_url"}}
    return converted.model_copy(update=common), outline.notes


def _gene_sets_fields(outline: Outline, file: MarkerFile) -> dict[str, Any]:
    """One set for each entry: its positive markers."""
    filled = [entry for entry in outline.entries if entry.genes]
    outline.note("Left out, for lack of genes", [entry.name for entry in outline.entries if not entry.genes])
    outline.note("Gene sets have no negative genes; left out for", [entry.name for entry in filled if entry.negative])
    outline.note("Gene sets form no tree; the parents are lost of", [entry.name for entry in filled if entry.parent])
    if not filled:
        raise file.error("No genes were found. List at least one set with its genes.")
    uses = Counter(entry.name for entry in filled)
    sets: dict[str, list[str]] = {}
    for entry in filled:
        name = f"{entry.parent.name}: {entry.name}" if entry.parent and uses[entry.name] > 1 else entry.name
        sets.setdefault(name, []).extend(entry.genes)
    return {"kind": "gene_sets", "sets": sets}


def _hierarchy_fields(outline: Outline, file: MarkerFile) -> dict[str, Any]:
    """A hierarchy with every level inline."""
    if len(outline.entries) > limits.MAX_TYPES:
        raise file.error(f"There are {len(outline.entries):,} types. Keep to the limit of {limits.MAX_TYPES:,}.")
    tree = _tree(outline.entries, file)
    _settle_groups(tree, outline)
    tree = {parent: siblings for parent, siblings in tree.items() if siblings}
    if not tree:
        raise file.error("No markers were found. List at least one type with a positive marker.")
    if file.kind != "markers" and not outline.has_levels:
        tree = _with_relatives_gathered(tree, outline, file)
    _settle_index(tree, outline)
    ids, level_names = _ids_and_levels(tree)
    outline.note("Renamed, to be safe and unique as ids", [f"{e.name} -> {i}" for e, i in ids.items() if e.name != i])
    levels = {
        level_names[parent]: {
            "parent": ids[parent] if parent else None,
            "markers": {
                "kind": "markers",
                "format": 1,
                "name": level_names[parent],
                "types": _type_fields(siblings, ids),
            },
        }
        for parent, siblings in tree.items()
    }
    return {"kind": "hierarchy", "levels": levels}


def _tree(entries: list[Entry], file: MarkerFile) -> Children:
    below: Children = defaultdict(list)
    for entry in entries:
        below[entry.parent].append(entry)
    tree: Children = {}
    queue: list[tuple[Entry | None, int]] = [(None, 1)]
    for parent, depth in queue:
        if parent in below:
            tree[parent] = siblings = below.pop(parent)
            if depth > limits.MAX_TREE_DEPTH:
                raise file.error(f"{siblings[0].name!r} lies too deep. Keep to {limits.MAX_TREE_DEPTH} levels.")
            queue += [(entry, depth + 1) for entry in siblings]
    if stranded := tuple(entry.name for entry in below if entry):
        raise file.error(f"The parents form a cycle, among {abridged(stranded)}. Leave the top type without a parent.")
    return tree


def _settle_index(tree: Children, outline: Outline) -> None:
    picked = [entry.name for siblings in tree.values() for entry in siblings if entry.positive and not entry.index]
    outline.note("Index markers were picked for", picked)
    bare = [entry.name for parent, siblings in tree.items() for entry in pick_index(siblings, parent)]
    outline.note("Hard to tell, with no marker beyond their parent's", bare)


def _with_relatives_gathered(tree: Children, outline: Outline, file: MarkerFile) -> Children:
    """A level whose author chose no index markers may hold a lineage beside its own subtypes."""
    listed, added = [entry for siblings in tree.values() for entry in siblings], list[Entry]()
    for parent, siblings in tree.items():
        for entry in siblings:
            entry.parent = parent
        if not any(entry.index or entry.remainder or entry.level or entry.yields_to for entry in siblings):
            added += gather_relatives(siblings, parent)
    outline.note("Parents added to types that share markers", [entry.name for entry in added])
    moved = [
        f"{entry.name} under {entry.parent.name}"
        for parent, siblings in tree.items()
        for entry in siblings
        if entry.parent and entry.parent is not parent and entry.parent not in added
    ]
    outline.note("Placed under a broader type", moved)
    return _tree(listed + added, file)


def _ids_and_levels(tree: Children) -> tuple[dict[Entry, str], dict[Entry | None, str]]:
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
    stem = stem.strip() or "type"
    options = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    claimed = next(option for option in options if option.casefold() not in taken)
    taken.add(claimed.casefold())
    return claimed


def _type_fields(siblings: list[Entry], ids: dict[Entry, str]) -> dict[str, dict[str, Any]]:
    id_by_name = {entry.name: ids[entry] for entry in siblings}
    return {
        ids[entry]: {
            "label": entry.label or entry.name,
            "ontology": entry.ontology,
            "index": entry.index,
            "predictors": entry.positive,
            "spare_predictors": entry.spare_predictors,
            "negative": entry.negative,
            "remainder": entry.remainder,
            "yields_to": [id_by_name[name] for name in entry.yields_to if name in id_by_name],
            "siblings_negative": entry.siblings_negative,
        }
        for entry in siblings
    }


def _settle_groups(tree: Children, outline: Outline) -> None:
    """Define each group by the markers that its members alone share. Failing those, its members take its place.

    Pooling unrelated markers would not do: the metagene would follow one member, and lose the cells of the others.
    """
    bare = [entry for siblings in tree.values() for entry in siblings if not entry.genes and not entry.remainder]
    groups = [entry for entry in bare if entry in tree or not entry.negative]
    everywhere = times_listed(outline.entries)
    theirs_alone = {
        group: {gene for gene, times in times_listed(_below(group, tree)).items() if times == everywhere[gene]}
        for group in groups
    }
    dissolved: list[str] = []
    empty: list[str] = []
    for group in reversed(groups):
        members = tree.get(group, [])
        shared = {gene for gene, times in times_listed(members).items() if times == len(members) > 1}
        if defining := shared & theirs_alone[group]:
            genes = dict.fromkeys(gene for member in members for gene in member.genes)
            group.index = [gene for gene in genes if gene_key(gene) in defining]
            group.positive = [gene for gene in genes if gene_key(gene) not in defining]
            continue
        for member in members:
            member.level = group.level
            own = set(map(gene_key, member.genes))
            member.negative += [gene for gene in group.negative if gene_key(gene) not in own]
        position = tree[group.parent].index(group)
        tree[group.parent][position : position + 1] = tree.pop(group, [])
        (dissolved if members else empty).append(group.name)
    outline.note("Left out, for lack of a positive marker", empty[::-1])
    outline.note(
        "Defined by the markers that their subtypes alone share", [group.name for group in groups if group.index]
    )
    outline.note("Replaced by their subtypes, for lack of a marker that these alone share", dissolved[::-1])


def _below(entry: Entry, tree: Children) -> Iterator[Entry]:
    for child in tree.get(entry, []):
        yield child
        yield from _below(child, tree)
