"""One self-contained HTML page that shows a result."""

from importlib.resources import files
from pathlib import Path

import jinja2
from anndata import AnnData

from cytokey import __version__
from cytokey.errors import CytokeyError
from cytokey.files import StrPath, atomic_path, require_writable
from cytokey.report.content import page_data
from cytokey.results import DEFAULT_KEY, StepResult, without_droplets


def require_report_path(path: StrPath, *, force: bool) -> Path:
    """Refuse a path that a report cannot take. The suffix keeps a slip of the hand from replacing the data."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise CytokeyError(f"{path}: a report is a web page. Give it a name that ends in .html.")
    return require_writable(path, force=force)


def write_report(
    adata: AnnData, path: StrPath, *, key: str = DEFAULT_KEY, title: str | None = None, force: bool = False
) -> Path:
    """Write the results under `key` as one page that works offline. It needs no counts, and holds no cell ids.

    Parameters
    ----------
    path
        It ends in `.html`. A file that is there is replaced only with `force`.
    title
        By default, the file's name.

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
    adata = without_droplets(adata, key)
    found = StepResult.require(adata, key)
    assets = files("cytokey.report") / "assets"
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.from_string((assets / "page.html.jinja").read_text("utf-8")).render(
        title=title or target.stem,
        version=__version__,
        n_cells=adata.n_obs,
        steps=list(found.values()),
        concerns=[(name, concern) for name, step in found.items() for concern in step.concerns(key) if concern.items],
        methods=_methods(list(found.values())),
        pipelines={step.record["hash"]: step for step in found.values()},
        data=page_data(adata, key),
        style=(assets / "report.css").read_text("utf-8"),
        scripts=[
            (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
            *((assets / f"{name}.js").read_text("utf-8") for name in ("shared", "map", "types", "modes", "main")),
        ],
    )
    with atomic_path(target, force=force) as draft:
        draft.write_text(page, "utf-8", errors="xmlcharrefreplace")
    return target


def _methods(found: list[StepResult]) -> str:
    """A paragraph for a paper, made from what each step recorded."""
    sentences = []
    for run in {step.record["hash"]: step for step in found}.values():
        record, batch = run.record, run.pipeline.get("batch")
        batches = f", and batches given by {batch!r}" if batch else ""
        sentences.append(
            f"The counts were analysed with cytokey {record['version']} "
            f"(pipeline {record['hash'][:12]}, seed {record['seed']}{batches})."
        )
        sentences += run.notes
        if record.get("applied"):
            sentences.append("The model had been fitted to other data, and was applied to these cells unchanged.")
        own = {step.name: step for step in found if step.record["hash"] == record["hash"]}
        sentences += [own[name].methods() for name in run.pipeline["steps"] if name in own]
    return " ".join(sentences)
