"""Garnett's marker files: `> name` opens a type, and lines of `keyword: item, item` describe it."""

import re
from collections.abc import Iterator

from cytokey.errors import suggestion
from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.symbols import split_genes


def recognises(source: Source) -> bool:
    return bool(re.match(r"(?:\s|#[^\n]*\n)*+>", source.text))


def read(source: Source) -> Draft:
    draft = Draft()
    opened: dict[str, tuple[Entry, int]] = {}
    parents: dict[Entry, tuple[str, int]] = {}
    bounded, left_out = [], []
    for line, statement in _statements(source.text):
        if statement.startswith(">"):
            name = statement[1:].strip()
            if not name or name in opened:
                raise source.error(f"{statement!r} does not name a new type. Give each type a name of its own.", line)
            opened[name] = Entry(name), line
            draft.entries.append(opened[name][0])
            continue
        keyword, colon, rest = statement.partition(":")
        if not draft.entries:
            raise source.error("This stands before the first type. Open one with '> name'.", line)
        if not colon:
            raise source.error(
                "Expected 'keyword: item, item'. To continue a list, end the line before with a comma.", line
            )
        entry = draft.entries[-1]
        items = [item.strip() for item in rest.split(",") if item.strip()]
        match " ".join(keyword.lower().split()):
            case "expressed":
                entry.positive += split_genes(rest)
            case "not expressed":
                entry.negative += split_genes(rest)
            case "expressed above" | "expressed below" as rule:
                genes = [item.split()[0] for item in items]
                (entry.positive if rule.endswith("above") else entry.negative).extend(genes)
                bounded += [f"{gene} of {entry.name}" for gene in genes]
            case "subtype of":
                if len(items) != 1 or entry in parents:
                    raise source.error(f"{entry.name!r} must be a subtype of exactly one type. Name one.", line)
                parents[entry] = items[0], line
            case "references":
                draft.references += items
            case _:
                left_out.append(f"'{keyword}' of {entry.name}")
    for entry, line in opened.values():
        if not entry.positive:
            raise source.error(f"{entry.name!r} has no markers. Add a line 'expressed: GENE, GENE'.", line)
    for entry, (name, line) in parents.items():
        if name not in opened:
            raise source.error(f"There is no type {name!r}. {suggestion(name, opened)}", line)
        entry.parent = opened[name][0]
    draft.note("Thresholds are lost, and a gene above one is positive, below one negative", bounded)
    draft.note("Ranges of expression and filters on metadata are left out", left_out)
    return draft


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement and its first line, without comments. A line that ends in a comma goes on in the next."""
    first, parts = 0, list[str]()
    for number, line in enumerate(text.split("\n"), 1):
        if not (content := line.partition("#")[0].strip()):
            continue
        # A comma left at the end of a list must not swallow the next keyword or type.
        continues = parts and parts[-1].endswith(",") and not re.match(r">|[\w .]+:(\s|$)|(not )?expressed:", content)
        if not continues:
            if parts:
                yield first, " ".join(parts)
            first, parts = number, []
        parts.append(content)
    if parts:
        yield first, " ".join(parts)
