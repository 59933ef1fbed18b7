"""A result in a few lines: what was found, and what needs attention."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from html import escape
from itertools import zip_longest

from cytokey.results import Section, StepResult, SummaryLine, surprises_first, without_droplets
from cytokey.results.colours import as_hex
from cytokey.spec.base import abridged

_MOST_ITEMS = 2
_NO_BREAK = "\N{NO-BREAK SPACE}"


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

    def line(row: SummaryLine) -> str:
        dot = f'<span style="color: {as_hex(row.colour)}">●</span> ' if row.colour else ""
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
    yield from (step.summary() for step in found)
    rows = []
    for concern in surprises_first(concern for step in found for concern in step.concerns(key)):
        lines = [f"{name}: {detail}".removesuffix(": ") for name, detail in concern.items[:_MOST_ITEMS]]
        if not any(detail for _, detail in concern.items):
            lines = [abridged(tuple(name for name, _ in concern.items), _MOST_ITEMS + 1)]
        elif len(concern.items) > _MOST_ITEMS:
            lines.append(f"and {len(concern.items) - _MOST_ITEMS:,} more")
        titled = zip_longest([f"{concern.title}:"], lines, fillvalue="")
        rows += [SummaryLine(title, remark=line) for title, line in titled]
    if rows:
        yield Section("Needs attention", rows)
