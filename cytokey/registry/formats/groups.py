"""Types that a file gives no markers, such as the groups of Astir's hierarchy."""

from collections.abc import Iterator

from cytokey.registry.formats.draft import Draft, Entry, Tree, times_listed


def settle_groups(tree: Tree, draft: Draft) -> None:
    """Define each group by the markers that its members alone share. Failing those, its members take its place.

    Pooling unrelated markers would not do: the metagene would follow one member, and lose the cells of the others.
    """
    groups = [entry for siblings in tree.values() for entry in siblings if not entry.genes]
    everywhere = times_listed(draft.entries)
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
            group.index = [gene for gene in genes if gene.casefold() in defining]
            group.positive = [gene for gene in genes if gene.casefold() not in defining]
            continue
        for member in members:
            member.level = group.level
            member.negative += group.negative
        position = tree[group.parent].index(group)
        tree[group.parent][position : position + 1] = tree.pop(group, [])
        (dissolved if members else empty).append(group.name)
    draft.note("Left out, for lack of a positive marker", empty[::-1])
    draft.note(
        "Defined by the markers that their subtypes alone share", [group.name for group in groups if group.index]
    )
    draft.note("Replaced by their subtypes, for lack of a marker that these alone share", dissolved[::-1])


def _below(entry: Entry, tree: Tree) -> Iterator[Entry]:
    for child in tree.get(entry, []):
        yield child
        yield from _below(child, tree)
