"""Putting what a reader found into one layout: RNA in X, proteins and coordinates in obsm, controls in obs."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.errors import DataError
from cytokey.markers.columns import Kind, column_kinds, keys_of
from cytokey.markers.symbols import key_of
from cytokey.results.places import SPATIAL, coordinates
from cytokey.results.units import MICRON, PIXEL, UNIT_KEY

_GAP = r"[-:()\[\]]*"
# What may stand around the axis. \u039c is the micro sign, in upper case.
_OF_A_PLACE = (
    r"COORD(?:INATE)?S?|POS(?:ITION)?|LOC(?:ATION)?|CENT(?:ER|RE|ROID)|SPATIAL|SDIM|AXIS|AREASHAPE|CELL|NUCLEUS"
    r"|GLOBAL|SLIDE|STAGE|IMAGE|PXL?|PIX(?:ELS?)?|[UM\u039c]M|MICRONS?"
)
# Corners, places within a field of view and embeddings are no counts either, but they do not place a cell.
_OF_OTHER_NUMBERS = r"LOCAL|FOV|TILE|MIN|MAX|UMAP|TSNE"
_WORD = f"(?:{_OF_OTHER_NUMBERS}|{_OF_A_PLACE})"
_ALONG_AN_AXIS = re.compile(f"((?:{_WORD}{_GAP})*)([XYZ])((?:{_GAP}{_WORD})*){_GAP}")
_PAIRS_WITHOUT_AXES = (
    ("PXL-COL-IN-FULLRES", "PXL-ROW-IN-FULLRES"),
    ("IMAGECOL", "IMAGEROW"),
    ("SPATIAL-1", "SPATIAL-2"),
    ("SPATIAL1", "SPATIAL2"),
    ("CENTROID-1", "CENTROID-0"),  # scikit-image puts the row first.
    ("ARRAY-COL", "ARRAY-ROW"),
)
_WITHOUT_AXES = {key for pair in _PAIRS_WITHOUT_AXES for key in pair}

_UNITS_IN_NAMES = {PIXEL: "PXL?|PIX(?:ELS?)?", MICRON: "[U\u039c]M|MICRONS?", "mm": "MM"}
_DESCRIBES_CELLS = re.compile(
    r"FOV|(SLIDE|BATCH|SAMPLE|DONOR)(-?ID)?|LABEL|(CELL-)?(AREA|TYPE|VOLUME)|LEIDEN|LOUVAIN"
    r"|(SEURAT-)?CLUSTERS?|TOTAL(-COUNTS)?|SUM|N-(COUNTS|GENES).*|N(COUNT|FEATURE)-.+|PERCENT-.+|PCT-.+"
    r"|N(UMI|GENE)S?|(UMAP|TSNE)-?\d|PCA?-\d+|.+-SCORE|.+-SNN-RES-.+|ORIG-IDENT|AGE|SEX|PATIENT|REPLICATE|DAY|TIMEPOINT"
)

TOTALS = ("TOTAL", "SUM")
"""The names of a row that a spreadsheet adds."""

_CHUNK_VALUES = 2**17


def assemble(counts: sp.csr_matrix, cells: Iterable[str], var: pd.DataFrame) -> ad.AnnData:
    """Sort the columns of a matrix of cells by features into genes, proteins and controls. It uses up `counts`."""
    kinds = column_kinds(var, keys_of(var.index.tolist()))
    obs = pd.DataFrame(index=pd.Index(cells, dtype=object))
    obsm, uns = {}, {}
    for kind, column in ((Kind.NEGATIVE_PROBE, "negative_probe_counts"), (Kind.OTHER, "other_control_counts")):
        if (kinds == kind).any():
            obs[column] = counts @ (kinds == kind).astype(counts.dtype)
    if n_negative_probes := int((kinds == Kind.NEGATIVE_PROBE).sum()):
        uns["n_negative_probes"] = n_negative_probes
    if (is_protein := kinds == Kind.PROTEIN).any():
        obsm["protein"] = pd.DataFrame(counts[:, is_protein].toarray(), obs.index, storable(var.index[is_protein]))
    counts, var = _keep_columns(counts, kinds == Kind.GENE), var[kinds == Kind.GENE]
    var = var.set_axis(_made_unique(var.index))
    return ad.AnnData(counts, obs=obs, var=var, obsm=obsm, uns=uns)


def attach_metadata(
    adata: ad.AnnData,
    metadata: pd.DataFrame,
    source: Path,
    *,
    xy: tuple[str, str],
    unit: str | None = None,
    lists_more: bool = False,
) -> None:
    """Join a table, indexed by cell id, to the cells. Its columns `xy` become `obsm["spatial"]`.

    `unit` is that of those columns, and of no others that stand in for them.
    `lists_more` says that the table is meant to hold cells that have no counts.
    """
    metadata = metadata.set_axis(_plain_ids(metadata.index))
    for ids, holder in ((adata.obs_names, "the counts beside it"), (metadata.index, "this file")):
        if ids.has_duplicates:
            raise DataError(
                f"{source}: cell {ids[ids.duplicated()][0]!r} stands twice in {holder}, so the two cannot be joined. "
                "Keep each slide in files of its own, and do not let a spreadsheet round long ids."
            )
    rows = metadata.index.get_indexer(_plain_ids(adata.obs_names))
    if (missing := rows < 0).any():
        raise DataError(
            f"{source} lacks {missing.sum():,} of the {len(rows):,} cells that have counts, such as "
            f"{adata.obs_names[missing][0]!r}. Its ids start {metadata.index[:2].tolist()}. "
            "It is cut short or from another run, or a spreadsheet changed the ids. Export both files again."
        )
    if len(metadata) > len(rows) and not lists_more:
        message = f"{source}: {len(metadata) - len(rows):,} of its cells have no row of counts, and are left out."
        warnings.warn(message, stacklevel=2)
    has_own = all(column_named(metadata.columns, name) for name in xy)
    if not (found := xy if has_own else coordinate_columns(storable(metadata.columns))):
        warnings.warn(f"{source} lacks {' or '.join(xy)}, so the cells get no coordinates.", stacklevel=2)
    describe_cells(adata, metadata.iloc[rows], source, found)
    if has_own and unit:
        adata.uns[UNIT_KEY] = unit


def describe_cells(adata: ad.AnnData, metadata: pd.DataFrame, source: Path, xy: tuple[str, str] | None) -> None:
    """Add a table that is in the cells' order: the columns `xy` to `obsm["spatial"]`, and the rest to `obs`."""
    metadata = metadata.set_axis(storable(metadata.columns), axis=1).set_axis(adata.obs_names)
    x, y = (column_named(metadata.columns, name) for name in storable(xy)) if xy else (None, None)
    if x and y:
        coordinates = metadata[[x, y]].apply(pd.to_numeric, errors="coerce").to_numpy(np.float64)
        if (unplaced := ~np.isfinite(coordinates).all(axis=1)).any():
            raise DataError(
                f"{source}: cell {adata.obs_names[unplaced][0]!r} has no plain numbers in {x} and {y}. "
                "Export the file again."
            )
        adata.obsm["spatial"] = coordinates
        for unit, spelling in _UNITS_IN_NAMES.items():
            if all(re.search(f"(?<![A-Z])(?:{spelling})(?![A-Z])", key_of(name)) for name in (x, y)):
                adata.uns[UNIT_KEY] = unit
        metadata = metadata.drop(columns=[x, y])
    if len(added := metadata.columns.difference(["", *adata.obs.columns], sort=False)):
        savable = pd.DataFrame({name: _savable(metadata[name]).array for name in added}, adata.obs_names)
        adata.obs = pd.concat([adata.obs, savable], axis=1)


def numbers_if_all(column: pd.Series) -> pd.Series:
    """A column of text as numbers, if it holds nothing else."""
    numbers = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    return numbers if numbers.notna().all() else column


def join_slides(slides: dict[str, ad.AnnData], source: Path) -> ad.AnnData:
    """One data set, with `obs["slide"]`. Where cell ids repeat between slides, each gets its slide's name in front."""
    (first_name, first), *others = slides.items()
    for name, slide in others:
        if different := _feature_names(first) ^ _feature_names(slide):
            raise DataError(
                f"{source}: the slides {first_name!r} and {name!r} have different panels (only one has "
                f"{min(different)!r}). Read each by itself."
            )
    joined = first
    if others:
        if first.obs_names.append([slide.obs_names for _, slide in others]).has_duplicates:
            for name, slide in slides.items():
                slide.obs_names = f"{name}_" + slide.obs_names
        _give_like_places(list(slides.values()))
        aligned = [s if s.var_names.equals(first.var_names) else s[:, first.var_names] for s in slides.values()]
        joined = ad.concat(aligned, merge="first", uns_merge="first")
        if len({str(slide.uns.get(UNIT_KEY)) for slide in aligned}) > 1:
            del joined.uns[UNIT_KEY]
        for name in dict.fromkeys(name for slide in aligned for name in slide.obs if name not in joined.obs):
            parts = [slide.obs.get(name, pd.Series(np.nan, slide.obs_names)) for slide in aligned]
            joined.obs[name] = _savable(pd.concat([part.astype(object) for part in parts]).infer_objects()).array
    codes = np.repeat(np.arange(len(slides)), [slide.n_obs for slide in slides.values()])
    joined.obs["slide"] = pd.Categorical.from_codes(codes, list(slides))
    return joined


def column_named(columns: Iterable[str], name: str) -> str | None:
    """The column of this name; failing that, the one that differs from it in letter case only."""
    alike = [column for column in columns if column.casefold() == name.casefold()]
    return name if name in alike else next(iter(alike), None)


def storable(names: Iterable[str]) -> pd.Index:
    """Column names that h5ad and zarr can hold: unique, and without slashes."""
    return _made_unique(pd.Index([re.sub(r"[/\\]", "-", name) for name in names], dtype=object))


def describes_cells(key: str) -> bool:
    """Whether the key of a name is a usual one for numbers about cells, which would pass for counts."""
    return bool(_DESCRIBES_CELLS.fullmatch(key)) or is_coordinate(key)


def is_coordinate(key: str) -> bool:
    """Whether the key of a name is that of a position along some axis."""
    # Every gene of a table is asked about, and few have the letter of an axis.
    return key in _WITHOUT_AXES or (("X" in key or "Y" in key or "Z" in key) and bool(_ALONG_AN_AXIS.fullmatch(key)))


def coordinate_columns(names: Iterable[str]) -> tuple[str, str] | None:
    """The x and y that place the cells on their slide: a global pair, or else the plainest."""
    # Of X and x the later wins, since R calls a first column of row names X.
    by_key = {key_of(name): name for name in names}
    pairs: dict[str, dict[str, str]] = {}
    for key, name in by_key.items():
        if (match := _ALONG_AN_AXIS.fullmatch(key)) and not re.search(_OF_OTHER_NUMBERS, key):
            pairs.setdefault(re.sub(_GAP, "", match[1] + match[3]), {})[match[2]] = name
    whole = [words for words, axes in pairs.items() if {"X", "Y"} <= axes.keys()]
    if whole:
        best = min(whole, key=lambda words: (not re.search("GLOBAL|SLIDE", words), "NUCLEUS" in words, bool(words)))
        return pairs[best]["X"], pairs[best]["Y"]
    return next(((by_key[x], by_key[y]) for x, y in _PAIRS_WITHOUT_AXES if x in by_key and y in by_key), None)


def narrowed(values: np.ndarray) -> np.ndarray:
    """The values as int32 if they are all whole numbers, and otherwise as float32."""
    with np.errstate(invalid="ignore", over="ignore"):
        whole = values.astype(np.int32, copy=False)
        return whole if whole is values or np.array_equal(whole, values) else values.astype(np.float32, copy=False)


def keep_rows(matrix: sp.csr_matrix, kept: np.ndarray) -> sp.csr_matrix:
    """The rows where `kept` is true. This uses up `matrix`, and saves the whole copy that indexing makes."""
    if kept.all():
        return matrix
    for row in np.flatnonzero(~kept):
        matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]] = 0
    matrix.eliminate_zeros()
    indptr = matrix.indptr[np.append(kept, True)]
    return sp.csr_matrix((matrix.data, matrix.indices, indptr), shape=(len(indptr) - 1, matrix.shape[1]))


def _give_like_places(slides: list[ad.AnnData]) -> None:
    """Joining keeps only what all have in one form. So coordinates become arrays, and NaN where a slide has none."""
    given = [slide.obsm.get(SPATIAL) for slide in slides]
    if len({(type(one), np.shape(one)[1:], tuple(getattr(one, "columns", ()))) for one in given}) > 1:
        places = [coordinates(slide, SPATIAL, with_depth=True)[0] for slide in slides]
        for slide, own in zip(slides, places, strict=True):
            slide.obsm[SPATIAL] = np.pad(own, ((0, 0), (0, max(one.shape[1] for one in places) - own.shape[1])))
    for key in set(slides[0].obsm).intersection(*(slide.obsm for slide in slides)):
        if len({isinstance(slide.obsm[key], pd.DataFrame) for slide in slides}) > 1:
            for slide in slides:
                slide.obsm[key] = np.asarray(slide.obsm[key])


def _savable(column: pd.Series) -> pd.Series:
    """A column in a type that AnnData can save: text as categories, and whole numbers as integers."""
    if column.dtype.kind == "f" and (column.abs() < 2**53).all() and (column == column.round()).all():
        return column.astype(np.int64)
    return column if column.dtype.kind in "biuf" else column.astype(str).where(column.notna()).astype("category")


def _plain_ids(ids: pd.Index) -> pd.Index:
    return pd.Index([str(cell).strip('" ').removesuffix(".0") for cell in ids], dtype=object)


def _made_unique(names: pd.Index) -> pd.Index:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Suffix used")
        return ad.utils.make_index_unique(names)


def _feature_names(slide: ad.AnnData) -> set[str]:
    return {*slide.var_names, *(f"protein:{name}" for name in slide.obsm.get("protein", ()))}


def _keep_columns(matrix: sp.csr_matrix, kept: np.ndarray) -> sp.csr_matrix:
    """The columns where `kept` is true. This uses up `matrix`, and takes 5% of the extra memory that indexing does."""
    if kept.all():
        return matrix
    new_column = np.where(kept, np.cumsum(kept) - 1, -1).astype(matrix.indices.dtype)
    for start in range(0, matrix.nnz, _CHUNK_VALUES):
        indices = matrix.indices[start : start + _CHUNK_VALUES]
        indices[:] = new_column.take(indices)
        matrix.data[start : start + _CHUNK_VALUES][indices < 0] = 0
    matrix.eliminate_zeros()
    data = narrowed(matrix.data)  # Whole numbers again, if only the proteins had decimals.
    return sp.csr_matrix((data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], int(kept.sum())))
