"""Fills the page's template, and writes it."""

from importlib.resources import files
from pathlib import Path

import jinja2
from anndata import AnnData

from cytokey import __version__
from cytokey.errors import CytokeyError
from cytokey.files import StrPath, atomic_path, require_writable
from cytokey.report.content import content
from cytokey.report.methods import methods
from cytokey.results import DEFAULT_KEY
from cytokey.results.attention import concerns
from cytokey.results.records import require_steps, without_droplets


def require_report_path(path: StrPath, *, force: bool) -> Path:
    """Refuse a path that a report cannot take. The suffix keeps a slip of the hand from replacing the data."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise CytokeyError(f"{path}: a report is a web page. Give it a name that ends in .html.")
    return require_writable(path, force=force)


def write_report(
    adata: AnnData, path: StrPath, *, key: str = DEFAULT_KEY, title: str | None = None, force: bool = False
) -> Path:
    """Write the results under `key` as one page that works offline. It needs no counts, and holds no cell ids.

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
    adata = without_droplets(adata, key)
    # A file forgets the order of the steps. Types are what readers look for first.
    found = dict(sorted(require_steps(adata, key=key).items(), key=lambda item: item[1].record["do"] != "typing"))
    assets = files("cytokey.report") / "assets"
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.from_string((assets / "page.html.jinja").read_text("utf-8")).render(
        title=title or target.stem,
        version=__version__,
        n_cells=adata.n_obs,
        steps=list(found.values()),
        concerns=[(name, concern) for name, step in found.items() for concern in concerns(step, key)],
        methods=methods(list(found.values())),
        pipelines={step.record["hash"]: step for step in found.values()},
        data=content(adata, key),
        style=(assets / "report.css").read_text("utf-8"),
        scripts=[
            (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
            *((assets / f"{name}.js").read_text("utf-8") for name in ("shared", "map", "types", "modes", "main")),
        ],
    )
    with atomic_path(target, force=force) as draft:
        draft.write_text(page, "utf-8", errors="xmlcharrefreplace")
    return target
