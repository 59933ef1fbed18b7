"""From a path to the files that it means, and from those to one AnnData."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cytokey.errors import DataError, suggestion
from cytokey.files import StrPath, is_zarr
from cytokey.io.formats import FORMATS, Format

if TYPE_CHECKING:
    from anndata import AnnData

_SEARCHED = (["*"], ["*/*", "*/*/*"])
_READABLE = "cytokey reads h5ad, zarr, 10x h5 and mtx, CosMx, Xenium and MERSCOPE exports, and CSV or TSV matrices."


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
        form, files = _locate(source)
        reader = import_module(f"cytokey.io.formats.{form.module}").read
        if cells_in:
            if form.module != "table":
                raise DataError(f"{source}: cells_in (--cells-in) is only for a CSV or TSV matrix. Leave it out.")
            return reader(source, cells_in)
        if not form.slides:
            return reader(files[0])
        from cytokey.io.assemble import join_slides

        return join_slides({name: reader(file) for name, file in _slide_names(form, files).items()}, source)


def _locate(source: Path) -> tuple[Format, list[Path]]:
    if is_zarr(source):
        return Format("stores", ""), [source]
    if source.is_file() and source.suffix != ".xenium":
        for form in FORMATS:
            if _stem(form, source):
                return form, [source]
        remedy = " From R, save it as h5ad or as 10x files." if source.suffix.lower() in (".rds", ".rdata") else ""
        raise DataError(f"{source}: this kind of file is not known. {_READABLE}{remedy}")
    folder = source if source.is_dir() else source.parent
    for patterns in _SEARCHED:
        # Archives made on a Mac hold a hidden twin of every file.
        candidates = [file for pattern in patterns for file in sorted(folder.glob(pattern)) if file.name[0] != "."]
        for form in FORMATS:
            # The same counts may be there twice: packed and unpacked, or as h5 and as mtx.
            files = {stem: file for file in reversed(candidates) if (stem := _stem(form, file))}
            if files and form.in_folders:
                if len(files) > 1 and not form.slides:
                    raise DataError(f"{folder} holds several data sets. Name one of them: {_listed(files.values())}.")
                return form, sorted(files.values())
    single = [file for file in sorted(folder.glob("*")) if any(_stem(form, file) for form in FORMATS)]
    remedy = f"Name the file to read: {_listed(single)}." if single else _READABLE
    raise DataError(f"{folder}: no 10x, CosMx, Xenium or MERSCOPE counts were found in this folder. {remedy}")


def _stem(form: Format, file: Path) -> str | None:
    """What stands before the format's part of a path, if the path is of that format."""
    match = re.search(f"(?:{form.ending})$", file.absolute().as_posix(), re.IGNORECASE)
    return match.string[: match.start()] if match else None


def _slide_names(form: Format, files: list[Path]) -> dict[str, Path]:
    """Name each slide by its file's prefix or its folder, with as many folders in front as tell the slides apart."""
    stems = [Path(str(_stem(form, file)).rstrip("_-.")).resolve() for file in files]
    for n_parts in range(1, len(stems[0].parts) + 1):
        names = ["_".join(stem.parts[-n_parts:]) for stem in stems]
        if len(set(names)) == len(files):
            return dict(zip(names, files, strict=True))
    raise DataError(f"These files seem to hold the same slide. Name one of them: {_listed(files)}.")


def _listed(files: Iterable[Path]) -> str:
    names = sorted(map(str, files))
    return ", ".join(names[:6]) + (", ..." if len(names) > 6 else "")
