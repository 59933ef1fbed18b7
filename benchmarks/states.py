"""The built-in states on labelled data: how well they find the cells that have them, and spare those that do not.

Usage: python -m benchmarks.states

No run sees a label. A cell has a state if its probability is above 0.5.
"""

from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import cytokey as ck
from benchmarks.locations import DATA

KANG, XENIUM = "pbmc_kang_stim", "xenium_breast_janesick_strip"
STIMULATED, PROLIFERATING = "batch == 'STIM'", "label == 'Prolif_Invasive_Tumor'"

# The state, the set, its hierarchy, the cells that should have the state, and the cells that they are told from.
CONTRASTS = [
    ("interferon", KANG, "blood", STIMULATED, "batch == 'CTRL'"),
    ("interferon", "pbmc_kang_paired", "blood", "condition == 'stim'", "condition == 'ctrl'"),
    ("cycling", XENIUM, "tissue", PROLIFERATING, "label == 'Invasive_Tumor'"),
    ("cycling", "breast_cancer_wu", "tissue", "label_minor == 'Cancer Cycling'", "label_minor == 'Cancer Basal SC'"),
    ("cycling", "mouse_gut_wall", "tissue", "label == 'CyclingMacrophages'", "label.str.startswith('Muscularis')"),
    ("hypoxia", "pdac_moncada", "tissue", "label.str.endswith('hypoxic')", "label.str.match('Ductal_[CMt]')"),
    ("stress", KANG, "blood", "label == 'T activated'", "label.str.startswith('CD4')"),
    ("exhausted", "til_melanoma_sadefeldman", "tcell", "label.str.match('Exh')", "label.str.match('Mem|Cyt')"),
]
ALONE = [
    ("interferon", KANG, "blood", STIMULATED),
    ("interferon", KANG, "blood", "batch == 'CTRL'"),
    ("cycling", XENIUM, "tissue", PROLIFERATING),
    ("cycling", "cell_lines_hashed", "tissue", "label == label"),
]
HEALTHY = {
    "pbmc3k": "blood",
    "pbmc_zheng_facs": "blood",
    "teaseq_pbmc": "blood",
    "mouse_brain_zeisel": "brain",
    "pancreas_baron_human": "pancreas",
}
N_RANDOM = 50


def read(name: str, cells: str | None = None) -> ad.AnnData:
    adata = ad.read_h5ad(DATA / f"{name}.h5ad")
    return adata[adata.obs.eval(cells)].copy() if cells else adata


def states_of(adata: ad.AnnData, hierarchy: str, states: Any = "cell-states", **options: Any) -> pd.DataFrame:
    document = {"kind": "hierarchy", "format": 1, "name": "states", "extend": hierarchy, "states": states}
    return ck.run(adata, document, **options).adata.obsm["cytokey_states"]


def contrasts() -> None:
    for state, name, hierarchy, inside, outside in CONTRASTS:
        found = states_of(adata := read(name), hierarchy)[state]
        first, second = (found[adata.obs.eval(cells)] for cells in (inside, outside))
        auc = roc_auc_score(np.repeat([1, 0], [len(first), len(second)]), pd.concat([first, second]))
        print(f"{state}, {name}: AUC {auc:.3f}; {(first > 0.5).mean():.1%} against {(second > 0.5).mean():.1%}")


def interferon_by_type() -> None:
    for share, options in ((1, {}), (1, {"batch": "batch"}), (1, {"method": "published"}), (0.1, {})):
        adata = read(KANG)
        adata.X.data = np.random.default_rng(0).binomial(adata.X.data, share).astype(np.int32)
        cells = adata.obs.assign(found=states_of(adata, "blood", **options)["interferon"])
        cells["truth"] = cells.eval(STIMULATED)
        worst = min(roc_auc_score(one["truth"], one["found"]) for _, one in cells.groupby("label", observed=True))
        control = (cells["found"][~cells["truth"]] > 0.5).mean()
        bins = cells.groupby(pd.cut(cells["found"], [-1, 0.1, 0.5, 0.9, 1]), observed=True)["truth"].mean()
        print(f"{KANG}, {share:.0%} of counts, {options}: lowest AUC in a type {worst:.3f}; {control:.1%} of controls")
        print("  stimulated, by probability (to 0.1, 0.5, 0.9, 1):", ", ".join(f"{one:.0%}" for one in bins))


def alone() -> None:
    for state, name, hierarchy, cells in ALONE:
        print(f"{state}, {name}, only {cells}: {(states_of(read(name, cells), hierarchy)[state] > 0.5).mean():.1%}")


def healthy() -> None:
    rng = np.random.default_rng(0)
    for name, hierarchy in HEALTHY.items():
        shares = (states_of(adata := read(name), hierarchy).dropna(axis=1) > 0.5).mean()
        genes = adata.var_names[np.ravel((adata.X > 0).mean(axis=0)) > 0.02].unique()
        drawn = (list(rng.choice(genes, 10, replace=False)) for _ in range(N_RANDOM))
        random = {f"r{number}": {"index": one[:3], "predictors": one[3:]} for number, one in enumerate(drawn)}
        most = (states_of(adata, hierarchy, random)[list(random)] > 0.5).mean().max()
        listed = ", ".join(f"{state} {share:.1%}" for state, share in shares.items())
        print(f"{name}: {listed}; the largest of {N_RANDOM} states of ten random genes {most:.1%}")


if __name__ == "__main__":
    for part in (contrasts, interferon_by_type, alone, healthy):
        part()
        print()
