"""Names and versions, as in `blood@1.2`."""

import re
from dataclasses import dataclass

from cytokey.spec.patterns import NAME, VERSION


def version_key(version: str) -> tuple[int, ...]:
    """Three numbers, so that 1.2 is 1.2.0 and comes before 1.10."""
    return (*map(int, version.split(".")), 0, 0)[:3]


@dataclass(frozen=True)
class Wanted:
    """A name, and the leading numbers of a version: `1` stands for any 1.x."""

    name: str
    version: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Wanted | None":
        """None if `text` does not have the shape of a name."""
        name, at, version = text.strip().lower().partition("@")
        if not re.fullmatch(NAME, name) or (at and not re.fullmatch(VERSION, version)):
            return None
        return cls(name, version or None)

    def accepts(self, version: str | None) -> bool:
        if self.version is None or version is None:
            return self.version is None
        length = self.version.count(".") + 1
        return version_key(version)[:length] == version_key(self.version)[:length]

    def __str__(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name
