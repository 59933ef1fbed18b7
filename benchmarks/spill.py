"""What spill-over between neighbouring cells does to types and modes, in planted tissues where the truth is known.

Each tissue (plant.py) is run twice: on the counts as an instrument would give them, with coordinates, and on each
cell's own counts alone, without. The second run is the reference. Each figure is a mean over three tissues.

f1, wrong    of the run, as in score.py
false modes  modes within a type that correlate under 0.5 with every mode of the reference
response     AUC for stimulated monocytes of the best interferon mode within monocytes. They lie in patches, so a
             correction that removes all that goes with place loses it
"""

import argparse
import json
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import cytokey as ck
from benchmarks.locations import DATA, TRUTH
from benchmarks.plant import plant
from benchmarks.score import accuracy

N_CELLS = 8000
WITHIN = {
    "pbmc_zheng_facs": ["bcell", "tcell", "nk"],
    "breast_cancer_wu": ["tcell", "epithelial", "endothelial", "fibroblast"],
    "til_breast_spectra": ["tcell", "bcell"],
    "pbmc_kang_stim": ["monocyte", "tcell"],
}


def run(adata: ad.AnnData, hierarchy: str, within: list[str]) -> dict[str, pd.DataFrame]:
    """Types `adata`, and returns each type's modes, in its own cells."""
    steps = {t: {"do": "modes", "gene_sets": "hallmark", "within": [t]} for t in within}
    steps["types"] = {"do": "typing", "hierarchy": hierarchy}
    ck.run(adata, {"kind": "pipeline", "format": 1, "name": "spill", "steps": steps}, key_added="p")
    ck.run(adata, hierarchy)
    return {t: adata.obsm[f"p_{t}_modes"][adata.obsm["p_types_probabilities"][t] > 0.5] for t in within}


def score(source: ad.AnnData, panel: pd.Index, case: dict, within: list[str], seed: int) -> dict[str, float]:
    has_response = "STIM" in set(source.obs.get("batch", ()))
    if has_response:
        source.obs["label"] = source.obs["label"].astype(str) + "|" + source.obs["batch"].astype(str)
    planted = plant(source, panel, N_CELLS, seed)
    labels = planted.obs["label"].astype(str)
    seen = ad.AnnData(planted.X, obs=planted.obs[[]], var=planted.var, obsm={"spatial": planted.obsm["spatial"]})
    own = ad.AnnData(planted.layers["own"], obs=planted.obs[[]], var=planted.var)
    found, true = run(seen, case["hierarchy"], within), run(own, case["hierarchy"], within)
    seen.obs["label"] = labels.str.split("|").str[0]
    classes = {name: c for name, c in case["classes"].items() if seen.obs["label"].isin(c["labels"]).any()}

    row, false = accuracy(seen, classes), 0
    for t in within:
        both = found[t].index.intersection(true[t].index)
        r = pd.concat([found[t].loc[both], true[t].loc[both]], axis=1).corr().abs().fillna(0).to_numpy()
        r = r[: found[t].shape[1], found[t].shape[1] :]
        false += np.sum(r.max(axis=1, initial=0) < 0.5)
    result = {"f1": row["f1"], "wrong": row["wrong"], "false modes": false}
    if has_response:
        modes = found["monocyte"].filter(like="INTERFERON")
        stimulated = labels[modes.index].str.endswith("STIM")
        result["response"] = max((roc_auc_score(stimulated, modes[m]) for m in modes), default=0.5)
    return result


def table(truth: Path, data: Path, within: dict[str, list[str]] = WITHIN, seed: int = 0) -> pd.DataFrame:
    cases = json.loads(truth.read_text())
    with warnings.catch_warnings(action="ignore"):
        panel = ad.read_h5ad(DATA / "cosmx_nsclc.h5ad").var_names
        rows = {
            (n, s): score(ad.read_h5ad(data / f"{n}.h5ad"), panel, cases[n], within[n], s)
            for n in within
            for s in range(seed, seed + 3)
        }
    result = pd.DataFrame(rows).T.groupby(level=0).mean()
    result.loc["mean"] = result.mean()
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    print(table(TRUTH / "wide.json", DATA, seed=parser.parse_args().seed).round(3).to_string(na_rep=""))
