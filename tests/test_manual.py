"""The manual keeps up with the product."""

import re
from pathlib import Path

import pytest
import typer.main

import cytokey as ck
from cytokey.cli import app
from cytokey.spec.pipeline import kind_named

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")]


def test_the_reference_names_every_function_and_command():
    page = (ROOT / "docs" / "reference.md").read_text()
    names = [f"`ck.{name}`" for name in ck.__all__] + [
        f"`cytokey {name}`" for name in typer.main.get_command(app).commands
    ]
    assert [name for name in names if name not in page] == []


def test_the_typing_page_names_every_option():
    page = (ROOT / "docs" / "typing.md").read_text()
    assert {name for name in kind_named("typing").options if f"`{name}`" not in page} == {"do", "hierarchy"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
