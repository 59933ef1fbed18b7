"""The tree in a flat list: types go under a broader one of it, or a new parent with the genes that they share."""

from collections.abc import Iterator, Sequence
from statistics import median

from cytokey.importers.entry import Entry, gene_key, times_listed
from cytokey.markers.families import Descent, Family, descent_of
from cytokey.markers.specificity import specificity

SHARED_BY_KIN = 0.08
"""The share of its members' markers that must define a family of the ontology, for it to get a parent."""

SHARED_BY_STRANGERS = 0.5
"""The share of the longer list that two types must have in common, to be relatives whatever their names."""

MOST_SIBLINGS = 500


def gather_relatives(siblings: Sequence[Entry], parent: Entry | None) -> list[Entry]:
    """Give these types their parents, and return the parents that are new."""
    if len(siblings) > MOST_SIBLINGS:
        return []
    descents = {entry: descent_of(entry.label or entry.name, entry.ontology) for entry in siblings if entry.positive}
    above = descent_of(parent.label or parent.name, parent.ontology) if parent else None
    return list(_gather(list(descents), parent, descents, set(above.families if above else ())))


def _gather(
    siblings: list[Entry], parent: Entry | None, descents: dict[Entry, Descent | None], passed: set[Family]
) -> Iterator[Entry]:
    """Broad families first. `passed` are those that hold all of these siblings."""
    families = {entry: descent.families if (descent := descents[entry]) else () for entry in siblings}
    lines = {family: line[: depth + 1] for line in families.values() for depth, family in enumerate(line)}
    loose, heads = list(siblings), []
    for family in sorted((family for family in lines if family not in passed), key=lambda family: len(lines[family])):
        members = [entry for entry in loose if family in families[entry]]
        if head := next((entry for entry in members if descents[entry] == Descent(lines[family], True)), None):
            members = [e for e in members if e is not head and (family.is_marked or _overlap(e, head) > 0.5)]
            loose.remove(head)
        elif not family.is_broad and not _core_of(members) and (shared := _shared(members, siblings)):
            yield (head := _parent(family.name, shared, members, parent, family.ontology))
        else:
            continue
        # A name that the ontology lacks belongs where its genes do. One gene of a new parent is too little to go by.
        needed = max(len(head.keys) / 2, 0 if head in descents else 1)
        members += [entry for entry in loose if not descents[entry] and len(entry.keys & head.keys) > needed]
        loose = [entry for entry in loose if entry not in members]
        heads.append(head)
        for entry in members:
            entry.parent = head
        yield from _gather(members, head, descents, passed.union(lines[family]))
    yield from _gather_strangers(loose, heads + loose, parent)


def _gather_strangers(loose: list[Entry], level: list[Entry], parent: Entry | None) -> Iterator[Entry]:
    """By their genes alone."""
    genes = {entry: entry.keys - (parent.keys if parent else set()) for entry in loose}

    def is_alike(one: set[str], other: set[str]) -> bool:
        return len(one & other) >= max(2, SHARED_BY_STRANGERS * max(len(one), len(other)))

    groups: list[set[Entry]] = []
    for entry in loose:
        joined = [group for group in groups if any(is_alike(genes[entry], genes[other]) for other in group)]
        groups = [*(group for group in groups if group not in joined), {entry}.union(*joined)]
    for group in (group for group in groups if 1 < len(group) < len(level)):
        members = [entry for entry in level if entry in group]
        if head := _core_of(members):
            members.remove(head)
        elif shared := _shared(members, level):
            best = sorted(shared, key=specificity, reverse=True)[:2]
            yield (head := _parent(f"{'+ '.join(best)}+ cell", shared, members, parent))
        else:
            continue
        for entry in members:
            entry.parent = head
        yield from _gather_strangers(members, members, head)


def _overlap(one: Entry, other: Entry) -> float:
    """The share of the shorter list that the longer has."""
    return len(one.keys & other.keys) / min(len(one.keys), len(other.keys))


def _core_of(members: list[Entry]) -> Entry | None:
    """The one whose whole list each of the others has, and more. A new parent would leave it no marker of its own."""
    least = min(members, key=lambda entry: len(entry.keys), default=None)
    return least if least and all(entry is least or least.keys < entry.keys for entry in members) else None


def _shared(members: list[Entry], level: list[Entry]) -> list[str]:
    """The genes that most members list and few others do. None, if those may be there by chance."""
    inside, n_others = times_listed(members), len(level) - len(members)
    outside = times_listed(level) - inside
    spelling = {gene_key(gene): gene for entry in members for gene in entry.genes}
    shared = [key for key in spelling if inside[key] / len(members) - outside[key] / (n_others + 1) > 0.5]
    is_enough = shared and len(shared) >= SHARED_BY_KIN * median(len(entry.keys) for entry in members)
    return (
        [spelling[key] for key in shared] if is_enough or any(inside[key] == len(members) > 2 for key in shared) else []
    )


def _parent(
    name: str, shared: list[str], members: list[Entry], parent: Entry | None, ontology: str | None = None
) -> Entry:
    """A gene speaks against it if it does against all of its members."""
    against = [gene for gene in members[0].negative if all(gene in entry.negative for entry in members)]
    head, listed = Entry(name, parent, ontology=ontology, negative=against), times_listed(members)
    head.add_weighted({gene: specificity(gene) * listed[gene_key(gene)] for gene in shared})
    return head
