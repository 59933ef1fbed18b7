"""What is wrong with a document: every problem at once, each with its file, JSON path and remedy."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from cytokey.errors import CytokeyError
from cytokey.spec.limits import MAX_PROBLEMS

JsonPath = tuple[str | int, ...]
Fault = tuple[JsonPath, str]
"""A place within some model, and what is wrong there."""


@dataclass(frozen=True)
class Problem:
    """One fault in one file. `message` gives the cause and the remedy."""

    file: str
    path: JsonPath
    message: str

    def __str__(self) -> str:
        return printable(f"{self.file}: {format_path(self.path)}: {self.message}")


class DocumentError(CytokeyError):
    """A document cannot be used. `problems` holds all that were found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return str(self.problems[0])
        shown = self.problems[:MAX_PROBLEMS]
        heading = f"{len(shown)} problems" if len(shown) < MAX_PROBLEMS else f"the first {MAX_PROBLEMS} problems"
        return "\n  ".join([heading, *map(str, shown)])


def format_path(path: JsonPath) -> str:
    """A place in JSONPath notation, such as `$.types["T cell"].index[0]`."""
    return "$" + "".join(
        f".{key}" if isinstance(key, str) and re.fullmatch(r"[A-Za-z_]\w*", key) else f"[{_quoted(key)}]"
        for key in path
    )


def _quoted(key: str | int) -> str:
    return json.dumps(key[:120] if isinstance(key, str) else key, ensure_ascii=False, default=repr)


def printable(text: str) -> str:
    """Spell out control characters, so that a stranger's text cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
