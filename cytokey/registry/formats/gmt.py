"""GMT: on each line a set's name, a description and its genes, with tabs between them."""

from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source


def recognises(source: Source) -> bool:
    return ".gmt" in (suffix.lower() for suffix in source.path.suffixes)


def read(source: Source) -> Draft:
    draft = Draft(are_sets=True)
    for line in source.text.splitlines():
        if line.strip():
            name, *rest = map(str.strip, line.split("\t"))
            draft.entries.append(Entry(name, positive=list(filter(None, rest[1:]))))
    return draft
