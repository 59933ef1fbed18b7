"""The ids that Xenium gave to cells, and their slides, after an analysis has renamed or joined them."""

import re

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError

_XENIUM_ID = r"^(?P<before>.*[^a-z])?(?P<letters>[a-p]{8})[-.](?P<number>\d+)(?P<after>\D.*)?$"
_SLIDE_COLUMNS = ("slide", "slide_id", "library_id")
_SAMPLE_COLUMNS = ("sample", "sample_id", "section", "batch", "orig.ident")


def ids_by_slide(adata: AnnData) -> dict[str, pd.Series]:
    """For each slide, the instrument's ids by the cells' positions. A single slide has the name ""."""
    obs = adata.obs.reset_index(drop=True)
    ids = _as_text(obs["cell_id"] if "cell_id" in obs else pd.Series(adata.obs_names))
    region = adata.uns.get("spatialdata_attrs", {}).get("region_key")
    slides = [obs[name] for name in (*_SLIDE_COLUMNS, region) if name in obs and obs[name].nunique() > 1]
    # One slide may carry several samples, so these part the cells only if their ids repeat.
    samples = [obs[name] for name in _SAMPLE_COLUMNS if name in obs]
    if (parts := ids.str.extract(_XENIUM_ID))["letters"].notna().all():
        ids, added = parts["letters"] + "-" + parts["number"], parts["before"].fillna("") + parts["after"].fillna("")
        if added.nunique() > 1:
            slides += [*(column for column in samples if _is_alike(column, added)), added.str.strip("_-.: ")]
    elif (parts := ids.str.extract(r"^(.+)_(\d+)$")).notna().all(axis=None):  # The first outputs number their cells.
        named = [column for column in (*slides, *samples) if _is_alike(column, parts[0])]
        ids, slides = (parts[1], named) if named else (ids, slides)
    for slide in (*slides, pd.Series("", obs.index), *samples):
        if not pd.MultiIndex.from_arrays([slide, ids]).has_duplicates:
            groups = ids.groupby(_as_text(slide), sort=False)
            return {"": ids} if groups.ngroups == 1 else {str(name): own for name, own in groups}
    raise DataError(
        f"The cell id {ids[ids.duplicated()].iloc[0]!r} stands twice, so these are several slides. "
        'Name each cell\'s in obs["slide"], and each slide gets a file of its own.'
    )


def file_names(slides: list[str]) -> list[str]:
    """The slides' names as distinct parts of file names."""
    names = [re.sub(r"[^\w.-]+", "-", slide)[:80] for slide in slides]
    is_distinct = len({name.casefold() for name in names}) == len(names)
    return names if is_distinct else [f"{number}_{name}" for number, name in enumerate(names, 1)]


def _as_text(column: pd.Series) -> pd.Series:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    texts = [value.decode() if isinstance(value, bytes) else str(value) for value in values]
    if pd.api.types.is_float_dtype(values):
        texts = [text.removesuffix(".0") for text in texts]
    return pd.Series(np.array(texts, object)[codes], dtype=object)


def _is_alike(one: pd.Series, other: pd.Series) -> bool:
    """Whether the two part the cells in the same way."""
    return np.array_equal(pd.factorize(one)[0], pd.factorize(other)[0])
