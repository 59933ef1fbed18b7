"""A result in a few lines: what was found, and what needs attention."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from html import escape
from itertools import zip_longest

from cytokey.results.attention import concerns
from cytokey.results.colours import GREY
from cytokey.results.modes import Modes
from cytokey.results.records import StepResult, without_droplets
from cytokey.results.typing import FITTED, Typing
from cytokey.spec.base import UNKNOWN, abridged, count

_MOST_TYPES, _MOST_MODES, _MOST_GENES, _MOST_ITEMS = 30, 5, 4, 2
_NO_BREAK = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Row:
    name: str
    numbers: tuple[str, ...] = ()
    remark: str = ""
    indent: int = 0
    colour: str = ""


@dataclass(frozen=True)
class Section:
    heading: str
    rows: list[Row]


def as_text(found: Iterable[StepResult], key: str) -> str:
    """For a terminal."""
    blocks = []
    for section in _sections(list(found), key):
        names = ["  " * (1 + row.indent) + row.name for row in section.rows]
        name_width = max(map(len, names), default=0)
        widths = [max(map(len, column)) for column in zip_longest(*(row.numbers for row in section.rows), fillvalue="")]
        lines = [
            "  ".join([name.ljust(name_width), *map(str.rjust, row.numbers, widths), row.remark]).rstrip()
            for name, row in zip(names, section.rows, strict=True)
        ]
        blocks.append("\n".join(map(_printable, [section.heading, *lines])))
    return "\n\n".join(blocks)


def as_html(found: Iterable[StepResult], key: str) -> str:
    """For a notebook."""

    def cell(text: str, side: str, before: str = "") -> str:
        return f'<td style="text-align: {side}; padding: 1px 8px">{before}{escape(text)}</td>'

    def line(row: Row) -> str:
        dot = f'<span style="color: {escape(row.colour)}">●</span> ' if row.colour else ""
        numbers = "".join(cell(number, "right") for number in row.numbers)
        return f"<tr>{cell(row.name, 'left', _NO_BREAK * 4 * row.indent + dot)}{numbers}{cell(row.remark, 'left')}</tr>"

    parts = (
        f"<p><b>{escape(section.heading)}</b></p><table>{''.join(map(line, section.rows))}</table>"
        for section in _sections(list(found), key)
    )
    # The classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _printable(line: str) -> str:
    """Names from a data file must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in line)


def _sections(found: list[StepResult], key: str) -> Iterator[Section]:
    yield from (Section(note, []) for note in dict.fromkeys(note for step in found for note in step.notes))
    cells = without_droplets(found[0].adata, key) if found else None
    found = [replace(step, adata=cells) for step in found]
    yield from (_DESCRIBE[step.record["do"]](step) for step in found)
    rows = []
    for concern in (concern for step in found for concern in concerns(step, key)):
        lines = [f"{name}: {detail}" for name, detail in concern.items[:_MOST_ITEMS] if detail]
        if not lines:
            lines = [abridged(tuple(name for name, _ in concern.items), _MOST_ITEMS + 1)]
        elif len(concern.items) > _MOST_ITEMS:
            lines.append(f"and {len(concern.items) - _MOST_ITEMS:,} more")
        rows += [Row(title, remark=line) for title, line in zip_longest([f"{concern.title}:"], lines, fillvalue="")]
    if rows:
        yield Section("Needs attention", rows)


def _size(n_cells: int, step: StepResult) -> tuple[str, str]:
    return f"{n_cells:,}", f"{n_cells / max(step.adata.n_obs, 1):.1%}"


def _typing(step: StepResult) -> Section:
    typing = Typing(step)
    types = typing.types[(typing.types["status"] == FITTED)]
    # A parent is never smaller than its child and comes before it, so the largest types still form a tree.
    shown = types[types.index.isin(types["n_cells"].nlargest(_MOST_TYPES).index)]
    rows = [Row(t.name, _size(t.n_cells, step), "", t.depth - 1, t.colour) for t in shown.itertuples()]
    rows.append(Row(UNKNOWN, _size(typing.n_unknown, step), colour=GREY))
    if len(shown) < len(types):
        rows.append(Row(f"and {count(len(types) - len(shown), 'smaller type')}"))
    cells = count(step.adata.n_obs, "cell")
    return Section(
        f"{step.name}: {cells}, called at a probability of {typing.threshold:g}, in obs[{step.prefix!r}]", rows
    )


def _modes(step: StepResult) -> Section:
    modes = Modes(step)
    genes, sets = modes.signed_genes(_MOST_GENES), step.tables["gene_sets"]
    rows = [
        Row(mode, (f"{share:.0%} active",), ", ".join(genes[mode]))
        for mode, share in modes.table["active_share"].head(_MOST_MODES).items()
    ]
    if len(modes.table) > _MOST_MODES:
        rows.append(Row(f"and {count(len(modes.table) - _MOST_MODES, 'weaker mode')}"))
    tested = f"{sets['tested'].sum():,} of {count(len(sets), 'gene set')} had enough genes"
    return Section(f"{step.name}: {count(len(modes.table), 'mode')} in obsm['{step.prefix}_modes']; {tested}", rows)


def _annotation(step: StepResult) -> Section:
    sizes = step.obs("annotation").value_counts()
    rows = [Row(str(name), _size(n_cells, step)) for name, n_cells in sizes.head(_MOST_TYPES).items()]
    if len(sizes) > _MOST_TYPES:
        rows.append(Row(f"and {count(len(sizes) - _MOST_TYPES, 'smaller type')}"))
    clusters = count(len(step.tables["clusters"]), "cluster")
    return Section(f"{step.name}: {clusters}, named in obs['{step.prefix}_annotation']", rows)


_DESCRIBE = {"typing": _typing, "modes": _modes, "annotate": _annotation}
