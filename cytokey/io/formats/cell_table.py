"""A table of segmented cells, with antibodies among ids, places and shapes: from QuPath, CODEX, MIBI or steinbock."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.errors import DataError
from cytokey.io.assemble import TOTALS, coordinate_columns, describe_cells, describes_cells, storable
from cytokey.io.delimited import read_metadata
from cytokey.markers.channels import are_antibodies, target_of
from cytokey.markers.symbols import key_of
from cytokey.text import Layout


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9])(?:{pattern})(?![A-Za-z0-9])", re.IGNORECASE)


# Of several measurements of one antibody, the earliest here is taken. None stands for a name that says nothing.
_COMPARTMENTS = (
    _words(r"(?:(?:entire|whole)[ _.]?)?cell(?:mask)?"),
    None,
    _words(r"nucle(?:us|ar|i)(?:mask)?"),
    _words(r"cyto(?:plasm|ring)(?:mask)?"),
    _words(r"membrane"),
)
_STATISTICS = (
    _words(r"(?:intensity_)?mean(?:[ _.]?intensity)?|intensity|exp"),
    None,
    _words(r"median(?:[ _.]?intensity)?"),
)
_UNIT = re.compile(r"\(Normalized Counts[^)]*\)")
_NO_CHANNEL = _words(
    r"(?:min|max|std|sum|total|integrated)(?:intensity)?|variance|range|haralick|positive|classification|probability"
    r"|area(?:shape)?|size|volume|perimeter|circularity|eccentricity|solidity|extent|orientation|diameter|caliper"
    r"|(?:major|minor)?axis(?:length)?|(?:event_?)?length|width|height|distance|centroid|ratio|neighbou?r(?:s|hood)?\d*"
    r"|(?:cell|object|image|sample|cluster|patient|roi)[ _.]?(?:id|nb|number|num|size|label\w*|type)|id|index|object"
    r"|image|roi|region|tile|point|core|spots?|label|(?:meta)?clusters?|phenotype|groups?|time|unnamed"
    r"|class(?![ _.-]?(?:II?|[12])(?![A-Za-z0-9]))"
)
_IDS = re.compile(r"|(CELL|OBJECT)-?(ID|NUMBER|LABEL\w*)?|ID|LABEL")
_SLIDES = re.compile(
    r"SLIDE(-?(ID|NAME))?|IMAGE-?(ID|NB|NUMBER|NAME|LOCATION|TAG)?|ROI(-?ID)?|POINT(-?NUM\w*)?|CORE|SPOTS?|REGION"
    r"|SAMPLE-?(ID|NAME)|FILE-?NAME"
)
_SHAPES = ("Polygon", "Geometry", "Ellipse", "Rectangle", "Area")
"""QuPath's column ROI holds the kind of a cell's outline."""

_BOX = ("XMIN", "XMAX", "YMIN", "YMAX")


def channels_among(names: Sequence[str], *, are_declared: bool = False) -> dict[str, str]:
    """By column, the antibody whose intensity it holds. None do unless the names are a panel's, or said to be."""
    best: dict[str, tuple[list[int], str]] = {}
    for name in names:
        bare, ranks = _UNIT.sub("", name), []
        for choices in (_COMPARTMENTS, _STATISTICS):
            found = next((choice for choice in choices if choice and choice.search(bare)), None)
            bare = found.sub("", bare, 1) if found else bare
            ranks.append(choices.index(found))
        bare = " ".join(bare.split()).strip(":_.- ")
        if bare and not is_measurement(target_of(bare)):
            best[bare] = min(best.get(bare, (ranks, name)), (ranks, name))
    # Where the antibodies are marked as means, what is not marked is something else.
    marked = {bare: name for bare, (ranks, name) in best.items() if _STATISTICS[ranks[1]]}
    chosen = marked
    if not (are_antibodies(list(marked), are_intensities=True) or (are_declared and 2 * len(marked) > len(best))):
        chosen = {bare: name for bare, (_, name) in best.items()} if are_declared or are_antibodies(list(best)) else {}
    return dict(zip(chosen.values(), targets_of(list(chosen)), strict=True))


def is_measurement(name: str) -> bool:
    """Whether a column says something else of a cell than an antibody's intensity."""
    return bool(_NO_CHANNEL.search(name)) or describes_cells(key_of(plain_name(name)))


def targets_of(channels: list[str]) -> list[str]:
    """Channels that share a target keep their whole names."""
    times = Counter(map(target_of, channels))
    return [target_of(channel) if times[target_of(channel)] == 1 else channel for channel in channels]


def read_cell_table(path: Path, layout: Layout, channels: dict[str, str]) -> ad.AnnData:
    """`channels` are those of `channels_among`. The other columns describe the cells."""
    if repeated := [name for name in channels if layout.header.count(name) > 1]:
        raise DataError(f"{path}, line {layout.header_line}: {repeated[0]!r} names two columns. Rename or delete one.")
    ids = [name for name in layout.header if _IDS.fullmatch(key_of(plain_name(name)))]
    table = read_metadata(path, layout, ids)
    is_total = table.iloc[:, 0].astype(str).str.strip().str.upper().isin(TOTALS)
    table = table[~is_total].reset_index(drop=True)
    values = pd.DataFrame({target: _numbers(table[name], path) for name, target in channels.items() if name in table})
    table = table.drop(columns=list(channels), errors="ignore")
    about = _with_centres(_with_slides(table.rename(columns=plain_name)))
    names, about = _cell_names(about, [name for name in map(plain_name, ids) if name in about])
    return antibody_data(values.set_axis(pd.Index(names).astype(str).str.strip()), about, path)


def antibody_data(values: pd.DataFrame, about: pd.DataFrame, source: Path) -> ad.AnnData:
    """Cells without genes. `values` is indexed by their names, and `about` is in their order."""
    values = values.set_axis(storable(values.columns), axis=1).set_axis(pd.Index(values.index.tolist(), dtype=object))
    no_genes = sp.csr_matrix((len(values), 0), dtype=np.int32)
    adata = ad.AnnData(no_genes, pd.DataFrame(index=values.index), obsm={"protein": values})
    describe_cells(adata, about, source, coordinate_columns(storable(about.columns)))
    return adata


def plain_name(name: str) -> str:
    """CODEX writes X as X:X."""
    first, _, second = name.partition(":")
    return first if first == second else name


def _with_slides(about: pd.DataFrame) -> pd.DataFrame:
    """A slide is named by as few columns as tell all images and regions apart."""
    named = [name for name in about if _SLIDES.fullmatch(key_of(name)) and not about[name].isin(_SHAPES).all()]
    if not named or "slide" in about:
        return about
    needed, *others = ([name] for name in sorted(named, key=lambda name: -about[name].nunique()))
    for other in others:
        if len(about[needed + other].drop_duplicates()) > len(about[needed].drop_duplicates()):
            needed += other
    first, *rest = (about[name].astype(str) for name in named if name in needed)
    return about.assign(slide=first.str.cat(rest, sep="_") if rest else first)


def _with_centres(about: pd.DataFrame) -> pd.DataFrame:
    """HALO gives only the box around each cell."""
    by_key = {key_of(name).replace("-", ""): name for name in about.select_dtypes("number")}
    if coordinate_columns(about.columns) or not by_key.keys() >= set(_BOX):
        return about
    left, right, top, bottom = (about[by_key[key]] for key in _BOX)
    return about.assign(x=(left + right) / 2, y=(top + bottom) / 2)


def _cell_names(about: pd.DataFrame, ids: list[str]) -> tuple[pd.Series | pd.Index, pd.DataFrame]:
    """The cells' names, and the columns that are left. Ids that start again on each slide get its name in front."""
    for name in ids:
        if _tells_cells_apart(about[name]):
            return about[name], about.drop(columns=name)
    for name in ids if "slide" in about else ():
        if _tells_cells_apart(names := about["slide"].astype(str) + "_" + about[name].str.strip()):
            return names, about
    return about.index, about


def _tells_cells_apart(ids: pd.Series) -> bool:
    return bool(ids.is_unique and ids.notna().all())


def _numbers(column: pd.Series, path: Path) -> np.ndarray:
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float32)
    if len(wrong := np.flatnonzero(~np.isfinite(numbers))):
        written = "nothing" if pd.isna(value := column.iloc[wrong[0]]) else repr(str(value))
        raise DataError(
            f"{path}: row {wrong[0] + 1:,} below the header has {written} in {column.name!r}, where an intensity "
            "should be. Put in a plain number, or delete the rows that lack one."
        )
    return numbers
