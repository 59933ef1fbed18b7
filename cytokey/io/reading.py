"""From a path to one AnnData: finding the files of counts that it means, and handing them to their reader."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, NamedTuple

from cytokey.errors import DataError, suggestion
from cytokey.files import StrPath, is_zarr
from cytokey.io.formats import FORMATS, CountFormat, sample_words, words_of
from cytokey.io.origin import with_origin

if TYPE_CHECKING:
    from anndata import AnnData

_SEARCHED_LEVELS = 2
_MOST_LEVELS = 8  # A link may lead back to a folder above it.
_CONTAINER = re.compile(r"(\.h5|\.csv|/matrix\.mtx)(\.gz)?$", re.IGNORECASE)
_READABLE = "cytokey reads h5ad, zarr, 10x h5 and mtx, CosMx, Xenium and MERSCOPE exports, FCS, and CSV or TSV tables."

# Folders that a pipeline makes, as against those that are named after a sample.
_PIPELINE_FOLDER = re.compile(
    r"outs|per_sample_outs|multi|count|(segmented|binned)_outputs|square_\d+um|Gene(Full\w*)?|filtered|raw"
    r"|(sample_)?((filtered|raw)_)?((feature|gene)_(bc|cell)|cell_feature)_matri\w+",
    re.IGNORECASE,
)
_SOLO = "Solo.out"
_BY_PRODUCT = re.compile(r"(^|/)(SJ|Velocyto)/|(spliced|ambiguous|(UniqueAndMult|umiDedup)-[^/]*)\.mtx(\.gz)?$")
_MATRIX_FOLDER = re.compile(r"(.*_(bc|cell)_matri(x|ces))", re.IGNORECASE)
_FILTERED, _UNSTATED, _RAW = range(3)
_STAGES = {"filtered": _FILTERED, "raw": _RAW, "unfiltered": _RAW}


def read(path: StrPath, *, cells_in: Literal["rows", "columns"] | None = None, antibodies: bool = False) -> AnnData:
    """Read counts from a file or a vendor's folder.

    Parameters
    ----------
    path
        The file of counts, or a folder that holds it or several slides. Or an FCS file, or a table of antibodies.
    cells_in
        For a CSV or TSV matrix whose names do not show which way round it is.
    antibodies
        Whether a CSV or TSV table has a row for each cell and a column for each antibody, whatever their names.

    Returns
    -------
    An h5ad file or zarr store as it was saved. Other formats give an `AnnData` with these fields, where present:

    `X`
        The RNA counts, as CSR.
    `obsm["protein"]`, `obsm["spatial"]`
        The proteins, as a data frame, and the cells' coordinates. `uns["spatial_unit"]` is their unit, if known.
    `obs["negative_probe_counts"]`, `obs["other_control_counts"]`
        The controls, summed per cell. `uns["n_negative_probes"]` is the number of negative probes.
    `obs["slide"]`
        The slide, for CosMx, MERSCOPE and Xenium. The file's own metadata is in `obs` too.
    """
    source = Path(path).expanduser()
    if not source.exists():
        beside = [file.name for file in source.parent.glob("*")]
        raise DataError(f"{source} does not exist. {suggestion(source.name, beside) if beside else 'Check the path.'}")
    if cells_in not in (None, "rows", "columns"):
        raise DataError(f'cells_in is {cells_in!r}. It must be "rows" or "columns".')
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")  # Matching sums such genes.
        form, files = find_count_files(source)
        reader = resolve_name(f"cytokey.io.formats.{form.reader}")
        is_table = form.reader.startswith("csv_matrix:")
        if cells_in and not is_table:
            raise DataError(f"{source}: cells_in (--cells-in) is only for a CSV or TSV matrix. Leave it out.")
        if is_table:
            return with_origin(reader(files[0], cells_in, antibodies=antibodies), [source])
        return with_origin(_read_slides(reader, form, files, source) if form.slides else reader(files[0]), [source])


def find_count_files(source: Path) -> tuple[CountFormat, list[Path]]:
    """The format of the counts at this path, and their file, or one for each slide."""
    if is_zarr(source):
        return CountFormat("stores:read", ""), [source]
    if source.is_file() and source.suffix != ".xenium":
        for form in FORMATS:
            if _stem_of(form, source):
                return form, [source]
        remedy = " From R, save it as h5ad or as 10x files." if source.suffix.lower() in (".rds", ".rdata") else ""
        raise DataError(f"{source}: this kind of file is not known. {_READABLE}{remedy}")
    folder = source if source.is_dir() else source.parent
    found = _counts_among(_visible(folder), folder)
    if not found or (not found[0].slides and all(_is_second_choice(file, folder) for file in found[1])):
        found = _counts_among(sorted(_files_below(folder), key=lambda file: (len(file.parts), file)), folder)
    if not found:
        single = [file for file in _visible(folder) if any(_stem_of(form, file) for form in FORMATS)]
        remedy = f"Name the file to read: {_first_paths(single)}." if single else _READABLE
        raise DataError(f"{folder}: no 10x, CosMx, Xenium or MERSCOPE counts were found in this folder. {remedy}")
    form, files = found
    if len(files) > 1 and not form.slides:
        raise DataError(
            f"{folder} holds several data sets. Name one of them: {_first_paths(files)}. "
            "To join samples into one study, give all their files to `run`."
        )
    return form, files


class _Candidate(NamedTuple):
    """A file of counts, by what its path below the searched folder says."""

    file: Path
    sample: tuple[str, ...]
    is_binned: bool
    stage: int
    is_pooled: bool

    @classmethod
    def of(cls, file: Path, folder: Path) -> _Candidate:
        parts = file.relative_to(folder).parts
        stages = [_STAGES[word] for part in parts for word in words_of(part) if word in _STAGES]
        if "sample_feature_bc_matrix" in "/".join(parts):  # Cell Ranger 6 leaves out the word.
            stages.append(_FILTERED)
        named = (sample_words(part.removesuffix(_SOLO)) for part in parts if not _PIPELINE_FOLDER.fullmatch(part))
        sample = ("_".join(word for word in words if word not in _STAGES) for words in named)
        return cls(
            file,
            tuple(filter(None, sample)),
            is_binned="binned_outputs" in parts,
            stage=stages[-1] if stages else _UNSTATED,
            is_pooled="per_sample_outs" not in parts,
        )

    def replaces(self, other: _Candidate) -> bool:
        """Whether this holds the other's cells in a better form."""
        if (self.is_binned, self.stage, self.is_pooled) >= (other.is_binned, other.stage, other.is_pooled):
            return False
        # The raw matrix of a pool lies above its samples, and that of a genome below its sample.
        is_nested = all(own == others for own, others in zip(self.sample, other.sample, strict=False))
        return self.sample == other.sample or (is_nested and self.stage == _FILTERED)


def _read_slides(reader: Callable[[Path], AnnData], form: CountFormat, files: list[Path], source: Path) -> AnnData:
    from cytokey.io import segmentations
    from cytokey.io.assemble import join_slides

    stems = {file: str(_stem_of(form, file)) for file in files}
    segmentations.refuse_by_name(stems)
    named = _slide_names(form, files)
    slides = {name: reader(file) for name, file in named.items()}
    places = {named[name]: slide.obsm["spatial"] for name, slide in slides.items() if "spatial" in slide.obsm}
    segmentations.refuse_by_place(stems, places)
    return join_slides(slides, source)


def _slide_names(form: CountFormat, files: list[Path]) -> dict[str, Path]:
    """Name each slide by its file's prefix or its folder, with as many folders in front as tell the slides apart."""
    stems = [Path(str(_stem_of(form, file)).rstrip("_-.")).resolve() for file in files]
    for n_parts in range(1, len(stems[0].parts) + 1):
        names = ["_".join(stem.parts[-n_parts:]) for stem in stems]
        if len(set(names)) == len(files):
            return dict(zip(names, files, strict=True))
    raise DataError(f"These files seem to hold the same slide. Name one of them: {_first_paths(files)}.")


def _stem_of(form: CountFormat, file: Path) -> str | None:
    """What stands before the format's part of a path, if the path is of that format."""
    match = re.search(f"(?:{form.ending})$", file.absolute().as_posix(), re.IGNORECASE)
    return match.string[: match.start()] if match else None


def _first_paths(files: Iterable[Path]) -> str:
    """The first few paths, for a message."""
    names = sorted(map(str, files))
    return ", ".join(names[:6]) + (", ..." if len(names) > 6 else "")


def _counts_among(candidates: list[Path], folder: Path) -> tuple[CountFormat, list[Path]] | None:
    for form in FORMATS:
        if not form.in_folders or not (files := [file for file in candidates if _stem_of(form, file)]):
            continue
        if not form.slides:
            return form, _best_matrices(files, folder)
        # The same counts may be there twice: packed and unpacked, or as h5 and as mtx.
        once = {_CONTAINER.sub("", str(file)): file for file in reversed(files)}
        return form, sorted(once.values())
    return None


def _visible(folder: Path) -> list[Path]:
    # Archives made on a Mac hold a hidden twin of every file.
    return [entry for entry in sorted(folder.glob("*")) if entry.name[0] != "."]


def _files_below(folder: Path, levels: int = _SEARCHED_LEVELS, depth: int = 0) -> Iterator[Path]:
    """The files down to `levels` folders, not counting those that a pipeline makes, or names after its samples."""
    for entry in _visible(folder):
        if not entry.is_dir():
            yield entry
            continue
        is_free = _is_pipeline_folder(entry) or bool(re.search("per_sample_outs|_bc_matrices", folder.name))
        if (levels or is_free) and depth < _MOST_LEVELS:
            yield from _files_below(entry, levels if is_free else levels - 1, depth + 1)


def _is_pipeline_folder(folder: Path) -> bool:
    """Whether a pipeline made this folder on the way to its counts, so that a search must not stop short of it."""
    return bool(_PIPELINE_FOLDER.fullmatch(folder.name)) or folder.name.endswith(_SOLO)


def _is_second_choice(file: Path, folder: Path) -> bool:
    """Whether the folders beside this matrix may hold a better one."""
    return _Candidate.of(file, folder).stage == _RAW or (folder / "per_sample_outs").is_dir()


def _best_matrices(files: list[Path], folder: Path) -> list[Path]:
    """Of each sample in `folder`, the matrix of cells rather than bins, and filtered rather than raw."""
    files = [file for file in files if not _BY_PRODUCT.search(file.relative_to(folder).as_posix())] or files
    matrices = [_Candidate.of(file, folder) for file in files]
    best = [matrix.file for matrix in matrices if not any(other.replaces(matrix) for other in matrices)]
    # The same counts may be there twice: packed and unpacked, or as h5 and as mtx.
    in_h5 = {_matrix_stem(file, folder) for file in best if file.suffix.lower() == ".h5"}
    once = (file for file in best if file.suffix.lower() == ".h5" or _matrix_stem(file, folder) not in in_h5)
    return sorted({str(file).removesuffix(".gz"): file for file in sorted(once, reverse=True)}.values())


def _matrix_stem(file: Path, folder: Path) -> str:
    path = file.relative_to(folder).as_posix()
    return match[1] if (match := _MATRIX_FOLDER.match(path)) else path
