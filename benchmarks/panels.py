"""Whether `check` foresees what a panel tells apart, and whether the genes that it suggests help.

Usage: python -m benchmarks.panels [SET ...]

Each labelled set of many genes is cut down to the genes of five real panels, and typed. A class that stands for several
types takes the best of their verdicts. Then the suggested genes are added, or as many of the hierarchy's missing
markers, drawn at random. Neither the runs nor `check` see a label.
"""

import json
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

import cytokey as ck
from benchmarks import score
from benchmarks.locations import DATA, TRUTH
from cytokey.markers.panel import Panel

CASES = json.loads((TRUTH / "wide.json").read_text())
SETS = [
    "pbmc_zheng_facs", "pbmc3k", "pbmc_kang_stim", "teaseq_pbmc", "breast_cancer_wu", "til_breast_spectra",
    "mouse_lung_zilionis", "mouse_leukocytes_actinn", "mouse_brain_zeisel",
]  # fmt: skip
PANELS = [
    "xenium_breast", "xenium_breast_janesick_strip", "merfish_mouse_hypothalamus", "merfish_mouse_colon", "cosmx_nsclc",
]  # fmt: skip
N_DRAWS = 3
VERDICTS = ["distinct", "weak", "indistinct", "not on the panel"]


def read(name: str) -> ad.AnnData:
    return ad.read_h5ad(DATA / f"{name}.h5ad")


def cut(adata: ad.AnnData, features: list[int], measured: Panel) -> ad.AnnData:
    kept = np.isin(measured.feature_of_column, features)
    return ad.AnnData(adata.X[:, kept], var=adata.var[kept])


def f1_by_class(cells: ad.AnnData, labels: np.ndarray, case: dict[str, Any]) -> pd.Series:
    classes = case["classes"]
    try:
        ck.run(cells, case["hierarchy"])
    except ck.DataError:
        return pd.Series(0.0, list(classes))
    cells.obs["label"] = labels
    truth = score.true_classes(cells, classes)
    best, truth = score.lift(cells, "cytokey_best", classes)[truth != ""], truth[truth != ""]
    return pd.Series({c: 2 * np.sum((truth == c) & (best == c)) / np.sum([truth == c, best == c]) for c in classes})


def measured_on(name: str) -> Iterator[pd.DataFrame]:
    """For each panel, a row for each class."""
    adata, case, rng = read(name), CASES[name], np.random.default_rng(0)
    measured, labels = Panel.from_var(adata.var), adata.obs["label"].astype(str).to_numpy()
    types = ck.load(case["hierarchy"]).types.values()
    markers = measured.features(gene for one in types for gene in one.index + one.predictors)
    index = measured.features(gene for one in types for gene in one.index)
    for panel in PANELS:
        own = measured.features(read(panel).var_names)
        found = ck.check(list(measured.names[own]), case["hierarchy"])
        suggested = measured.features(found.additions.index)
        more = {"F1": [[]], "suggested": [suggested]}
        for title, pool in (("any markers", markers), ("index markers", index)):
            more[title] = [rng.permutation(np.setdiff1d(pool, own))[: len(suggested)].tolist() for _ in range(N_DRAWS)]
        table = pd.DataFrame({
            title: sum(f1_by_class(cut(adata, own + genes, measured), labels, case) for genes in draws) / len(draws)
            for title, draws in more.items()
        })  # fmt: skip
        verdicts = [min(found.types["verdict"][c["calls"]], key=VERDICTS.index) for c in case["classes"].values()]
        yield table.assign(set=name, panel=panel, verdict=verdicts, added=len(suggested))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = pd.concat(table for name in sys.argv[1:] or SETS for table in measured_on(name))
    by_verdict = rows.assign(good=rows["F1"] >= 0.7).groupby("verdict")
    summary = by_verdict.agg(classes=("F1", "size"), F1=("F1", "mean"), **{"F1 of 0.7 or more": ("good", "mean")})
    print(summary.reindex(VERDICTS).dropna().round(2).to_string(), end="\n\n")
    by_run = rows.groupby(["panel", "set"]).mean(numeric_only=True)
    gains = by_run.groupby("panel").mean()
    gains.loc["mean"] = gains.mean()
    print(gains.round(3).to_string())
