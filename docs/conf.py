"""The manual's site. Its source is the root of the repository, so that the pages' links also work in a clone."""

import re
from pathlib import Path

from pygments.lexers.special import TextLexer
from sphinx.application import Sphinx

import cytokey

project = "cytokey"
release = cytokey.__version__
copyright = "the cytokey contributors"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
include_patterns = ["*.md", "docs/*.md", "benchmarks/*.md", "cytokey/markers/tables/README.md"]
root_doc = "README"
html_theme = "furo"
myst_heading_anchors = 3

default_role = "code"
autodoc_default_options = {"members": True, "imported-members": True, "exclude-members": "model_config"}
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_custom_sections = ["Returns"]  # Ours are prose, not a list of types.


def adapt(app: Sphinx, page: str, source: list[str]) -> None:
    """Show the file names of examples, and give the front page the site's contents."""
    source[0] = re.sub(r'^```(\w+) title="(.+)"$', r"```{code-block} \1\n:caption: \2\n", source[0], flags=re.MULTILINE)
    if page == root_doc:
        source[0] += "\n" + Path(__file__).with_name("contents.txt").read_text()


def keep_colons(app: Sphinx, kind: str, name: str, item: object, options: object, lines: list[str]) -> None:
    """Napoleon takes all before the first colon of an attribute's text for its type, so give it an empty one."""
    if kind in ("attribute", "property") and lines:
        lines[0] = f": {lines[0]}"


def setup(app: Sphinx) -> None:
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", adapt)
    app.connect("autodoc-process-docstring", keep_colons, priority=0)
