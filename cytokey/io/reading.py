"""From a path to one AnnData."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cytokey.errors import DataError, suggestion
from cytokey.files import StrPath
from cytokey.io.formats import Format
from cytokey.io.locating import listed, locate, stem_of

if TYPE_CHECKING:
    from anndata import AnnData


def read(path: StrPath, *, cells_in: Literal["rows", "columns"] | None = None) -> AnnData:
    """Read counts from a file or a vendor's folder. An h5ad file or zarr store comes back as it was saved.

    For other formats, `X` holds the RNA counts as CSR, `obsm["protein"]` any proteins and `obsm["spatial"]` any
    coordinates. Controls are summed per cell in `obs`.

    Args:
        path: the file of counts, or a folder that holds it or several slides.
        cells_in: for a CSV or TSV matrix whose names do not show which way round it is.
    """
    source = Path(path).expanduser()
    if not source.exists():
        beside = [file.name for file in source.parent.glob("*")]
        raise DataError(f"{source} does not exist. {suggestion(source.name, beside) if beside else 'Check the path.'}")
    if cells_in not in (None, "rows", "columns"):
        raise DataError(f'cells_in is {cells_in!r}. It must be "rows" or "columns".')
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")  # Matching sums such genes.
        form, files = locate(source)
        reader = import_module(f"cytokey.io.formats.{form.module}").read
        if cells_in:
            if form.module != "table":
                raise DataError(f"{source}: cells_in (--cells-in) is only for a CSV or TSV matrix. Leave it out.")
            return reader(source, cells_in)
        return _read_slides(reader, form, files, source) if form.slides else reader(files[0])


def _read_slides(reader: Callable[[Path], AnnData], form: Format, files: list[Path], source: Path) -> AnnData:
    from cytokey.io import segmentations
    from cytokey.io.assemble import join_slides

    stems = {file: str(stem_of(form, file)) for file in files}
    segmentations.refuse_by_name(stems)
    named = _slide_names(form, files)
    slides = {name: reader(file) for name, file in named.items()}
    places = {named[name]: slide.obsm["spatial"] for name, slide in slides.items() if "spatial" in slide.obsm}
    segmentations.refuse_by_place(stems, places)
    return join_slides(slides, source)


def _slide_names(form: Format, files: list[Path]) -> dict[str, Path]:
    """Name each slide by its file's prefix or its folder, with as many folders in front as tell the slides apart."""
    stems = [Path(str(stem_of(form, file)).rstrip("_-.")).resolve() for file in files]
    for n_parts in range(1, len(stems[0].parts) + 1):
        names = ["_".join(stem.parts[-n_parts:]) for stem in stems]
        if len(set(names)) == len(files):
            return dict(zip(names, files, strict=True))
    raise DataError(f"These files seem to hold the same slide. Name one of them: {listed(files)}.")
