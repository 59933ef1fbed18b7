"""Reviewing documents: warnings about one, and the changes between two."""

from cytokey.api.documents import load
from cytokey.registry.resolve import Source
from cytokey.review.diff import diff_documents
from cytokey.review.lint import Finding, lint_document


def lint(source: Source) -> list[Finding]:
    """Warnings about a valid document, in any form that `load` takes: those that `cytokey validate` prints.

    Each has a `place`, a `rule` and a `message`.

    Examples
    --------
    >>> lint("blood")
    []
    """
    return lint_document(load(source))


def diff(old: Source, new: Source) -> list[str]:
    """One sentence for each change from `old` to `new`, each in any form that `load` takes.

    References and `extend` are resolved first, so what is compared is what would run.

    Examples
    --------
    >>> diff("blood", {"kind": "hierarchy", "format": 1, "name": "blood", "extend": "blood", "drop_types": ["pdc"]})[-1]
    "Removed type 'pdc' from the root."
    """
    return diff_documents(load(old), load(new))
