"""A pipeline of types and modes, and comparisons of its results."""

from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_info

import cytokey as ck

INTERFERON = ["ISG15", "MX1", "IFIT2", "IFIT3", "IFI44", "IFI44L", "OAS1", "OASL", "RSAD2", "IFI27", "IFITM1", "LY6E"]
TYPES = {
    "epithelial": {"index": ["EPCAM", "KRT8"], "predictors": ["KRT18", "KRT19", "CDH1"]},
    "stromal": {"index": ["COL1A1", "PECAM1", "RGS5"], "predictors": ["DCN", "VWF", "ACTA2"]},
    "immune": {"index": ["PTPRC"], "predictors": ["CD52", "CORO1A", "LAPTM5"]},
}
IMMUNE = {
    "tcell": {"index": ["CD3D", "CD3E"], "predictors": ["CD2", "TRAC"]},
    "bcell": {"index": ["MS4A1"], "predictors": ["CD79A", "CD19"]},
    "macrophage": {"index": ["CD68"], "predictors": ["C1QA", "CD163"]},
}
LEVELS = {"lineage": {"markers": {"types": TYPES}}, "kind": {"markers": {"types": IMMUNE}, "parent": "immune"}}
STATES = {"alert": {"index": INTERFERON[:4], "predictors": INTERFERON[4:]}, "unmeasured": {"index": ["MKI67"]}}
PIPELINE = {
    "kind": "pipeline",
    "format": 1,
    "name": "both",
    "steps": {
        "types": {"do": "typing", "hierarchy": {"levels": LEVELS, "states": STATES}},
        "programs": {"do": "modes", "gene_sets": {"sets": {"interferon": INTERFERON}}},
    },
}
SETS = {"sets": {"interferon": INTERFERON} | {name: t["index"] + t["predictors"] for name, t in TYPES.items()}}
MORE_STEPS = {
    "inside": {"do": "modes", "gene_sets": SETS, "within": ["immune"], "cluster": True},
    "opinion": {"do": "annotate", "gene_sets": SETS},
}
ALL_STEPS = PIPELINE | {"steps": PIPELINE["steps"] | MORE_STEPS}


def thread_counts(_=None):
    """The thread limits of the BLAS libraries that have one for the whole process."""
    return {library["num_threads"] for library in threadpool_info() if library.get("threading_layer") == "pthreads"}


def assert_identical(adata, expected):
    """The same calls, probabilities and modes, to the last bit."""
    columns = [name for name in expected.obs if name.startswith("cytokey")]
    matrices = [name for name in expected.obsm if name.startswith("cytokey")]
    assert columns
    assert matrices
    pd.testing.assert_frame_equal(adata.obs[columns], expected.obs[columns], check_exact=True)
    for name in matrices:
        np.testing.assert_array_equal(adata.obsm[name], expected.obsm[name], err_msg=name)


def assert_agree(adata, expected):
    """Calls that agree on 99% of cells, and modes that correlate at 0.999."""
    calls = [np.asarray(each.obs["cytokey_types"]) for each in (adata, expected)]
    assert np.mean(calls[0] == calls[1]) >= 0.99
    modes, expected_modes = (each.obsm["cytokey_programs_modes"] for each in (adata, expected))
    assert list(modes) == list(expected_modes) != []
    for name in modes:
        assert np.corrcoef(modes[name], expected_modes[name])[0, 1] >= 0.999


def assert_same_table(path, result):
    """The table that this result would give, but for rounding, and categories without cells."""
    ck.write(result.adata, whole := Path(path).with_name("whole.parquet"))
    table, expected = (pd.read_parquet(each).astype({"cell_id": object}) for each in (path, whole))
    labels = {name: column.cat.remove_unused_categories() for name, column in table.select_dtypes("category").items()}
    pd.testing.assert_frame_equal(table.assign(**labels), expected, atol=1e-5)
