"""The examples in the manual's pages, and local stand-ins for what the tutorials download.

A page's `python` and `bash` blocks run in order, in one scratch folder and one Python namespace. A block whose fence
has `title="name"` is first written to that file. A block after the line `<!-- not run: reason -->` is skipped.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import anndata as ad

from benchmarks.locations import DATA

FENCED = re.compile(
    r"^(?P<skip> *<!-- not run: [^\n]+ -->\s*\n)?"
    r" *(?P<fence>`{3,})(?P<language>[\w-]*)(?P<options>[^`\n]*)\n(?P<code>.*?)^ *(?P=fence) *$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Block:
    line: int
    language: str
    title: str | None
    code: str


def blocks(text: str) -> Iterator[Block]:
    for found in FENCED.finditer(text):
        title = re.search(r'title="([^"]+)"', found["options"])
        if not found["skip"] and (title or found["language"] in ("python", "bash")):
            line = text.count("\n", 0, found.start("code")) + 1
            yield Block(line, found["language"], title and title[1], dedent(found["code"]))


def run_examples(page: Path, run_bash: Callable[[str, str], None]) -> None:
    """In the current folder. `run_bash` gets each shell script, and its place in the page."""
    namespace = {"__name__": "__main__"}
    for block in blocks(page.read_text(encoding="utf-8")):
        if block.title:
            Path(block.title).parent.mkdir(parents=True, exist_ok=True)
            Path(block.title).write_text(block.code, encoding="utf-8")
        if block.language == "python":
            # The padding makes a traceback point at the page's own line.
            exec(compile("\n" * (block.line - 1) + block.code, page, "exec"), namespace)
        elif block.language == "bash":
            run_bash(block.code, f"{page.name}:{block.line}")


def _blood() -> None:
    import scanpy as sc

    sc.datasets.pbmc3k = lambda: ad.read_h5ad(DATA / "pbmc3k.h5ad")  # It would download the file.


def _slide() -> None:
    Path("SpaceTrooper/inst/extdata").mkdir(parents=True)
    Path("SpaceTrooper/inst/extdata/CosMx_DBKero_Tiny").symlink_to(DATA / "vendor" / "CosMx_DBKero_Tiny")


def _conditions() -> None:
    cells = ad.read_h5ad(DATA / "pbmc_kang_paired.h5ad")
    cells.to_df().T.to_csv("kang-counts.csv")
    cells.obs[["sample"]].to_csv("kang-samples.csv")


STAND_INS = {"tutorial.md": _blood, "tutorial-slide.md": _slide, "tutorial-conditions.md": _conditions}
