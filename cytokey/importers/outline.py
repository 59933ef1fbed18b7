"""What an importer finds in a file, and how that becomes a document: the tree, safe ids and index markers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from cytokey.errors import suggestion
from cytokey.importers.marker_file import MarkerFile
from cytokey.markers.symbols import species_name
from cytokey.spec import Document, GeneSets, Hierarchy, Markers, limits
from cytokey.spec.base import UNKNOWN, abridged
from cytokey.spec.limits import ID

KINDS = ("markers", "hierarchy", "gene_sets")
Convertible = Markers | Hierarchy | GeneSets

_ROOM_FOR_A_NUMBER = 6

_MOST_PICKED = 8

_INDEX_RULE = (
    "A marker scores its weight in the file (1 if it has none), divided by the number of sibling types that list it. "
    "Those with more than half of the type's best score qualify; if some of these are the type's alone, only they do. "
    f"The best {_MOST_PICKED} are taken, ties in the order of the file."
)


@dataclass(eq=False)
class Entry:
    """One cell type or gene set, under the name that the file gives it."""

    name: str
    parent: "Entry | None" = field(default=None, repr=False)
    level: str | None = None
    label: str | None = None
    ontology: str | None = None
    index: list[str] = field(default_factory=list)
    positive: list[str] = field(default_factory=list)
    negative: list[str] = field(default_factory=list)
    remainder: bool = False
    yields_to: list[str] = field(default_factory=list)
    """Names of siblings. Those that are not there are ignored."""
    siblings_negative: bool = True
    weights: dict[str, float] = field(default_factory=dict)
    """How good the file holds each positive marker to be: the more the better, and 1 where it does not say."""

    def add_weighted(self, weights: Mapping[str, float]) -> None:
        """Add positive markers. One that comes twice keeps its higher weight."""
        self.positive += [gene for gene in weights if gene not in self.weights]
        self.weights |= {gene: max(weight, self.weights.get(gene, 0)) for gene, weight in weights.items()}

    @property
    def genes(self) -> list[str]:
        """The index markers and the other positive ones, each once."""
        return list(dict.fromkeys([*self.index, *self.positive]))


Children = dict[Entry | None, list[Entry]]
"""The types under each type, parents first. `None` stands for the root."""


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


def _times_listed(entries: Iterable[Entry]) -> Counter[str]:
    """By gene, in folded case: how many of the entries have it as a positive marker."""
    return Counter(gene for entry in entries for gene in set(map(str.casefold, entry.genes)))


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
    _settle_markers(tree, outline)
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


def _settle_markers(tree: Children, outline: Outline) -> None:
    entries = [entry for siblings in tree.values() for entry in siblings]
    contradicted = []
    for entry in entries:
        positive = set(map(str.casefold, entry.genes))
        contradicted += [f"{gene} of {entry.name}" for gene in entry.negative if gene.casefold() in positive]
        entry.negative = [gene for gene in entry.negative if gene.casefold() not in positive]
    outline.note("Both positive and negative, and kept as positive", contradicted)
    if without_index := [entry.name for entry in entries if entry.positive and not entry.index]:
        outline.note("Index markers were picked for", without_index)
        outline.notes[-1] += f" {_INDEX_RULE}"
    for siblings in tree.values():
        _pick_index(siblings)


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
    everywhere = _times_listed(outline.entries)
    theirs_alone = {
        group: {gene for gene, times in _times_listed(_below(group, tree)).items() if times == everywhere[gene]}
        for group in groups
    }
    dissolved: list[str] = []
    empty: list[str] = []
    for group in reversed(groups):
        members = tree.get(group, [])
        shared = {gene for gene, times in _times_listed(members).items() if times == len(members) > 1}
        if defining := shared & theirs_alone[group]:
            genes = dict.fromkeys(gene for member in members for gene in member.genes)
            group.index = [gene for gene in genes if gene.casefold() in defining]
            group.positive = [gene for gene in genes if gene.casefold() not in defining]
            continue
        for member in members:
            member.level = group.level
            member.negative += group.negative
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


def _pick_index(siblings: Sequence[Entry]) -> None:
    """Give index markers, by `_INDEX_RULE`, to each of the types of one level that has none."""
    listed = _times_listed(siblings)
    for entry in siblings:
        if entry.index or not entry.positive:
            continue
        scores = {gene: entry.weights.get(gene, 1) / listed[gene.casefold()] for gene in entry.positive}
        best = max(scores.values())
        good = [gene for gene in sorted(scores, key=scores.__getitem__, reverse=True) if scores[gene] > best / 2]
        own = [gene for gene in good if listed[gene.casefold()] == 1]
        entry.index = (own or good or entry.positive)[:_MOST_PICKED]
        entry.positive = [gene for gene in entry.positive if gene not in entry.index]
