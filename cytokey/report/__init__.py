"""One self-contained HTML page that shows a result."""

from base64 import b64encode
from collections.abc import Sequence
from datetime import date
from importlib.resources import files
from pathlib import Path

import jinja2
from anndata import AnnData

from cytokey import __version__
from cytokey.errors import CytokeyError
from cytokey.files import StrPath, atomic_path, require_writable
from cytokey.io.origin import origin_of
from cytokey.report.content import Content
from cytokey.report.packing import packed
from cytokey.results import DEFAULT_KEY, StepResult

_ASSETS = files("cytokey.report") / "assets"


def require_report_path(path: StrPath, *, force: bool) -> Path:
    """Refuse a path that a report cannot take. The suffix keeps a slip of the hand from replacing the data."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise CytokeyError(f"{path}: a report is a web page. Give it a name that ends in .html.")
    return require_writable(path, force=force)


def write_report(
    adata: AnnData,
    path: StrPath,
    *,
    key: str = DEFAULT_KEY,
    title: str | None = None,
    source: StrPath | None = None,
    by: str | Sequence[str] = (),
    markers: bool = True,
    force: bool = False,
) -> Path:
    """Write the results under `key` as one page that works offline. It holds no cell ids.

    Parameters
    ----------
    path
        It ends in `.html`. A file that is there is replaced only with `force`.
    title
        By default, the file's name.
    source
        The data file that the page names, if cytokey did not read it.
    by
        Columns of `obs` to choose cells by, beyond the usual ones for slides, samples and conditions.
    markers
        Whether the page holds the markers of single cells, which it then says. Without them, no counts are read.

    Returns
    -------
    The path of the page.

    Examples
    --------
    >>> import tempfile
    >>> import cytokey as ck
    >>> adata = ck.run(ck.simulate(500), "tissue").adata
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ck.write_report(adata, f"{folder}/tissue.html").name
    'tissue.html'
    """
    target = require_report_path(path, force=force)
    StepResult.require(adata, key)
    sources = [Path(source).name] if source else origin_of(adata)
    content = Content(adata, key, sources, [by] if isinstance(by, str) else list(by), markers)
    data, arrays = packed(content.for_scripts())
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = environment.from_string((_ASSETS / "page.html.jinja").read_text("utf-8")).render(
        title=title or target.stem,
        version=__version__,
        date=date.today(),
        content=content,
        data=data,
        arrays=arrays,
        style=(_ASSETS / "report.css").read_text("utf-8"),
        modules=_modules(),
    )
    with atomic_path(target, force=force) as draft:
        draft.write_text(page, "utf-8", errors="xmlcharrefreplace")
    return target


def _modules() -> dict[str, str]:
    """An import map that holds the scripts themselves, so that they can import each other within one file."""
    scripts = sorted((_ASSETS / "scripts").iterdir(), key=lambda script: script.name)
    return {
        script.name: f"data:text/javascript;base64,{b64encode(script.read_bytes()).decode()}"
        for script in scripts
        if script.name.endswith(".js")
    }
