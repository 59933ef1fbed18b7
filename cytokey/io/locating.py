"""From a path to the files of counts that it means."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from cytokey.errors import DataError
from cytokey.files import is_zarr
from cytokey.io.formats import FORMATS, Format
from cytokey.io.outputs import best_matrices, is_pipeline_folder, is_second_choice

_SEARCHED_LEVELS = 2
_MOST_LEVELS = 8  # A link may lead back to a folder above it.
_CONTAINER = re.compile(r"(\.h5|\.csv|/matrix\.mtx)(\.gz)?$", re.IGNORECASE)
_READABLE = "cytokey reads h5ad, zarr, 10x h5 and mtx, CosMx, Xenium and MERSCOPE exports, and CSV or TSV matrices."


def locate(source: Path) -> tuple[Format, list[Path]]:
    """The format of the counts at this path, and their file, or one for each slide."""
    if is_zarr(source):
        return Format("stores", ""), [source]
    if source.is_file() and source.suffix != ".xenium":
        for form in FORMATS:
            if stem_of(form, source):
                return form, [source]
        remedy = " From R, save it as h5ad or as 10x files." if source.suffix.lower() in (".rds", ".rdata") else ""
        raise DataError(f"{source}: this kind of file is not known. {_READABLE}{remedy}")
    folder = source if source.is_dir() else source.parent
    found = _counts_among(_entries(folder), folder)
    if not found or (not found[0].slides and all(is_second_choice(file, folder) for file in found[1])):
        found = _counts_among(sorted(_files_below(folder), key=lambda file: (len(file.parts), file)), folder)
    if not found:
        single = [file for file in _entries(folder) if any(stem_of(form, file) for form in FORMATS)]
        remedy = f"Name the file to read: {listed(single)}." if single else _READABLE
        raise DataError(f"{folder}: no 10x, CosMx, Xenium or MERSCOPE counts were found in this folder. {remedy}")
    form, files = found
    if len(files) > 1 and not form.slides:
        raise DataError(
            f"{folder} holds several data sets. Name one of them: {listed(files)}. "
            "To join samples into one study, give all their files to `run`."
        )
    return form, files


def stem_of(form: Format, file: Path) -> str | None:
    """What stands before the format's part of a path, if the path is of that format."""
    match = re.search(f"(?:{form.ending})$", file.absolute().as_posix(), re.IGNORECASE)
    return match.string[: match.start()] if match else None


def listed(files: Iterable[Path]) -> str:
    """The first few paths, for a message."""
    names = sorted(map(str, files))
    return ", ".join(names[:6]) + (", ..." if len(names) > 6 else "")


def _counts_among(candidates: list[Path], folder: Path) -> tuple[Format, list[Path]] | None:
    for form in FORMATS:
        if not form.in_folders or not (files := [file for file in candidates if stem_of(form, file)]):
            continue
        if not form.slides:
            return form, best_matrices(files, folder)
        # The same counts may be there twice: packed and unpacked, or as h5 and as mtx.
        once = {_CONTAINER.sub("", str(file)): file for file in reversed(files)}
        return form, sorted(once.values())
    return None


def _entries(folder: Path) -> list[Path]:
    # Archives made on a Mac hold a hidden twin of every file.
    return [entry for entry in sorted(folder.glob("*")) if entry.name[0] != "."]


def _files_below(folder: Path, levels: int = _SEARCHED_LEVELS, depth: int = 0) -> Iterator[Path]:
    """The files down to `levels` folders, not counting those that a pipeline makes, or names after its samples."""
    for entry in _entries(folder):
        if not entry.is_dir():
            yield entry
            continue
        is_free = is_pipeline_folder(entry) or bool(re.search("per_sample_outs|_bc_matrices", folder.name))
        if (levels or is_free) and depth < _MOST_LEVELS:
            yield from _files_below(entry, levels if is_free else levels - 1, depth + 1)
