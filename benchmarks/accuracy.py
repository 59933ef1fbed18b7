"""How accurate default typing is, and how well that holds up.

Usage: python -m benchmarks.accuracy [CHECK ...]
Each check prints one table of docs/accuracy.md. Labels only ever score a run; the scorer keeps them from it.
"""

import json
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from multiprocessing import Pool
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

import cytokey as ck
from benchmarks import foreign, score, trust
from benchmarks.locations import DATA, TRUTH
from cytokey.spec.serial import to_data
from cytokey.steps.typing.refined import network

FIXED = TRUTH / "truth.json"
WIDE = TRUTH / "wide.json"
NOT_IDEAL = ["unlisted", "lone", "applied", "bystanders", "small", "minority", "nonsense", "tissue", "short", "noisy"]
CASES = json.loads(FIXED.read_text())
SPATIAL = ["cosmx_nsclc", "merfish_mouse_hypothalamus"]
Change = Callable[[ad.AnnData, np.random.Generator], sp.csr_matrix]


def read(name: str) -> ad.AnnData:
    return ad.read_h5ad(DATA / f"{name}.h5ad")


def pipeline(hierarchy: Any, **fields: Any) -> dict[str, Any]:
    step = {"do": "typing", "hierarchy": to_data(ck.load(hierarchy)), **fields}
    return {"kind": "pipeline", "format": 1, "name": "benchmark", "steps": {"typing": step}}


def scores(data: Path = DATA, step: dict[str, Any] | None = None, **options: Any) -> pd.DataFrame:
    """The scorer's table, with these fields in the typing step."""
    runner = SimpleNamespace(
        DataError=ck.DataError, run=lambda adata, spec, **given: ck.run(adata, pipeline(spec, **step or {}), **given)
    )
    with patch.object(score, "ck", runner):
        return score.table(FIXED, data, **options)


def changed_scores(change: Change, names: list[str]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            adata = read(name)
            adata.X = change(adata, np.random.default_rng(0))
            adata.write_h5ad(Path(folder) / f"{name}.h5ad")
        return scores(Path(folder), only=names)


def thinned(counts: sp.csr_matrix, share: float, rng: np.random.Generator) -> sp.csr_matrix:
    kept = counts.copy()
    kept.data = rng.binomial(kept.data, share).astype(np.int32)
    kept.eliminate_zeros()
    return kept


def spilled(adata: ad.AnnData, rng: np.random.Generator) -> sp.csr_matrix:
    """Each cell keeps 90% of its counts, and draws the rest from its five nearest cells in the tissue."""
    positions = np.asarray(adata.obsm["spatial"])
    nearest = KDTree(positions).query(positions, 6)[1][:, 1:]
    around = sum(adata.X[column] for column in nearest.T).toarray()
    rates = around / around.sum(axis=1, keepdims=True) * np.asarray(adata.X.sum(axis=1)) * 0.1
    return thinned(adata.X, 0.9, rng) + sp.csr_matrix(rng.poisson(rates), dtype=np.int32)


def seeds() -> pd.DataFrame:
    return pd.DataFrame({f"seed {seed}": scores(seed=seed).loc["mean"] for seed in range(5)}).T


def stress() -> pd.DataFrame:
    """F1 by set: as it is, with batches named, at half the depth, and with spill-over."""
    tables = {
        "as it is": scores(),
        "batches named": scores(batch=True),
        "half the counts": changed_scores(lambda adata, rng: thinned(adata.X, 0.5, rng), list(CASES)),
        "10% spill-over": changed_scores(spilled, SPATIAL).drop("mean"),
    }
    return pd.DataFrame({name: table["f1"] for name, table in tables.items()}).loc[[*CASES, "mean"]]


def stages() -> pd.DataFrame:
    """Mean scores as each stage is switched on."""
    bare = {"genes": "listed", "smoothing": 0, "test_presence": False, "allow_unknown": False}
    rows = {"published": scores(method="published"), "evidence and a discriminant, on listed genes": scores(step=bare)}
    for stage, field in [
        ("+ genes beyond the lists", "genes"),
        ("+ presence", "test_presence"),
        ("+ neighbours' probabilities", "smoothing"),
        ("+ the verdict: the default", "allow_unknown"),
    ]:
        del bare[field]
        rows[stage] = scores(step=bare)
    return pd.DataFrame({stage: table.loc["mean"] for stage, table in rows.items()}).T


def using(networks: dict[str, Any] | None) -> AbstractContextManager:
    """The shipped networks, or these."""
    fitted = network.fitted if networks is None else lambda which: network.Network.from_data(networks[which])
    return patch.object(network, "fitted", fitted)


def unseen_by() -> dict[str, dict[str, Any]]:
    """For each data set, the networks that were fitted without its study."""
    folds = json.loads(Path(__file__).with_name("held_out_networks.json").read_text())
    return {name: fold for fold in folds for name in fold["left_out"]}


def published_lists() -> pd.DataFrame:
    """Other people's marker files: the scorer's own cases, and twelve more whose classes are model-labelled."""
    tables, without = {}, unseen_by()
    for path in (TRUTH / "foreign.json", TRUTH / "more_lists.json"):
        rows = {}
        for name, case in json.loads(path.read_text()).items():
            with using(without[case["cells"]]):
                left_out = pd.Series(foreign.score(DATA, case)).add_suffix(", left out")
            rows[name] = pd.concat([pd.Series(foreign.score(DATA, case)), left_out])
        tables[path.stem] = pd.DataFrame(rows).assign(mean=lambda table: table.mean(axis=1)).T
    return pd.concat(tables)


def judged(name: str, networks: dict[str, Any] | None) -> pd.Series:
    """Both scorers on one data set."""
    with using(networks):
        parts = [score.table(WIDE, DATA, built_in=True, only=[name]).loc[name]]
        if name in CASES:
            parts.append(scores(only=[name]).loc[name].filter(["f1", "ghosts"]).add_suffix(", fixed lists"))
        if json.loads(WIDE.read_text())[name].get("counts", True):
            parts.append(trust.table(WIDE, DATA, [name], NOT_IDEAL).loc[name])
    return pd.concat(parts)


def wide() -> pd.DataFrame:
    """Each set by networks that have not seen its study. The means are over the RNA sets."""
    without, cases = unseen_by(), json.loads(WIDE.read_text())
    rna = [name for name, case in cases.items() if isinstance(case["hierarchy"], str)]
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        table = pd.DataFrame(pool.starmap(judged, [(name, without[name]) for name in cases], 1), list(cases))
        shipped = pd.DataFrame(pool.starmap(judged, [(name, None) for name in rna], 1))
    means = {"mean, left out": table.loc[rna].mean(), "mean, shipped": shipped.mean()}
    return pd.concat([table, pd.DataFrame(means).T])


def class_calls(adata: ad.AnnData, case: dict[str, Any], column: str = "cytokey") -> np.ndarray:
    """Run on the counts alone, and lift the calls to the scorer's classes."""
    bare = ad.AnnData(adata.X, var=adata.var)
    ck.run(bare, score.lists(case["hierarchy"]))
    return score.lift(bare, column, case["classes"])


def extremes() -> pd.DataFrame:
    """For each class of at least 150 cells: the share kept as the only type, and found as 0.5% of the cells."""
    rows, rng = {}, np.random.default_rng(0)
    for name, case in CASES.items():
        adata = read(name)
        truth = score.true_classes(adata, case["classes"])
        for wanted in (c for c in case["classes"] if np.sum(truth == c) >= 150):
            own, others = np.flatnonzero(truth == wanted), np.flatnonzero(truth != wanted)
            few = rng.choice(own, max(len(others) // 200, 1), replace=False)
            rare = class_calls(adata[np.concatenate([few, others])].copy(), case, "cytokey_best")
            rows[name, wanted] = {
                "alone": np.mean(class_calls(adata[own].copy(), case, "cytokey_best") == wanted),
                "rare cells": len(few),
                "rare": np.mean(rare[: len(few)] == wanted) if len(few) >= 10 else np.nan,
            }
    table = pd.DataFrame(rows).T
    return pd.concat([table, table.agg(["mean", "median"])])


def doublets() -> pd.DataFrame:
    """The share flagged as mixed: of the cells as they are, and of sums of two cells of different classes."""
    rows, rng = {}, np.random.default_rng(0)
    for name, case in CASES.items():
        adata = read(name)
        truth = score.true_classes(adata, case["classes"])
        first, second = rng.integers(adata.n_obs, size=(2, adata.n_obs // 20))
        both = ad.AnnData(sp.vstack([adata.X, adata.X[first] + adata.X[second]], format="csr"), var=adata.var)
        ck.run(both, score.lists(case["hierarchy"]))
        single, double = np.split(both.obs["cytokey_mixed"].to_numpy(), [adata.n_obs])
        rows[name] = {"single cells": single.mean(), "doublets": double[truth[first] != truth[second]].mean()}
    table = pd.DataFrame(rows).T
    return pd.concat([table, table.agg(["mean"])])


def proteins() -> pd.DataFrame:
    """F1 against gates on the antibodies of citeseq_malt, each drawn by Otsu's rule on the log counts."""
    adata = read("citeseq_malt")

    def high(name: str) -> np.ndarray:
        logs = np.log1p(adata.obsm["protein"][name].to_numpy(float))
        ordered, n_below = np.sort(logs), np.arange(1, len(logs))
        between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (n_below * (len(logs) - n_below))
        return logs > ordered[between.argmax()]

    cd3, cd4, cd8, cd19 = map(high, ["CD3", "CD4", "CD8a", "CD19"])
    gates = {"bcell": cd19 & ~cd3, "cd4t": cd3 & ~cd19 & cd4 & ~cd8, "cd8t": cd3 & ~cd19 & cd8 & ~cd4}
    gated, classes = np.any(list(gates.values()), axis=0), {name: {"calls": [name]} for name in gates}
    antibodies = {"tcell": "CD3", "bcell": "CD19", "cd4t": "CD4", "cd8t": "CD8a"}
    with_proteins = score.lists("blood")
    for level in with_proteins["markerslists"].values():
        for name in level.keys() & antibodies:
            level[name]["index_marker"].append(f"{antibodies[name]}_protein")
    rows = {}
    for label, spec, method in [
        ("RNA, published", score.lists("blood"), "published"),
        ("RNA", score.lists("blood"), "refined"),
        ("RNA and four proteins", with_proteins, "refined"),
    ]:
        ck.run(adata, spec, method=method)
        calls = score.lift(adata, "cytokey_best", classes)
        rows[label] = {
            f"{name} ({gate.sum()})": 2
            * np.sum(gate & (calls == name))
            / (gate.sum() + np.sum(gated & (calls == name)))
            for name, gate in gates.items()
        }
    return pd.DataFrame(rows).T


def negative_probes() -> pd.DataFrame:
    """F1 on a CosMx field of view, with and without each cell's mean negative-probe count taken off its genes."""
    folder = DATA / "vendor" / "CosMx_DBKero_Tiny"
    adata, labels = ck.read(folder), pd.read_csv(folder / "labels_tiny.tsv", sep="\t", index_col=0)["label"]
    named = {"epithelial": "BC cells", "fibroblast": "CAFs", "endothelial": "Blood ECs", "immune": "TAMs"}
    classes = {call: {"calls": [call], "labels": [label]} for call, label in named.items()}
    adata.obs["label"] = labels.reindex(
        [f"f{fov}_c{cell}" for fov, cell in adata.obs[["fov", "cell_ID"]].to_numpy()]
    ).array
    background = adata.obs[["negative_probe_counts"]].to_numpy() / adata.uns["n_negative_probes"]
    adata.layers["subtracted"], rows = np.maximum(adata.X.toarray() - background, 0), {}
    for layer in (None, "subtracted"):
        ck.run(adata, score.lists("tissue"), layer=layer, assume_counts=True)
        rows[layer or "as it is"] = score.accuracy(adata, classes)
    return pd.DataFrame(rows).T


def spares() -> pd.DataFrame:
    """Mean scores of whole transcriptomes cut down to panels, without spare predictors and with them."""
    cases, rows = json.loads(WIDE.read_text()), {}
    real = {name: read(name).var_names.str.upper() for name in ("xenium_breast", "xenium_breast_janesick_strip")}
    for name, case in cases.items():
        if (adata := read(name)).n_vars < 14000:
            continue
        expressed, rng = np.flatnonzero(adata.X.getnnz(axis=0) > 0.02 * adata.n_obs), np.random.default_rng(0)
        panels = [("a real panel", adata.var_names.str.upper().isin(genes)) for genes in real.values()]
        panels += [(f"{n} random genes", rng.choice(expressed, n, replace=False)) for n in (600, 1200) * 5]
        emptied = {type_id: {"spare_predictors": []} for type_id in ck.load(case["hierarchy"]).types}
        bare = {"kind": "hierarchy", "format": 1, "name": "x", "extend": case["hierarchy"], "change_types": emptied}
        for number, (panel, genes) in enumerate(panels):
            for label, spec in (("without", bare), ("with", case["hierarchy"])):
                cells = adata[:, genes].copy()
                ck.run(cells, spec)
                rows[panel, label, name, number] = score.accuracy(cells, case["classes"])
    return pd.DataFrame(rows).T.groupby(level=[0, 1]).mean()


CONSTANTS = {
    "evidence.PRESENT_FROM": (0.15, 0.4),
    "lists.AGREES_FROM": (0.3, 0.9),
    "classifier.EVIDENCE_WEIGHT": (0.7, 2.8),
    "classifier.PRESENCE_WEIGHT": (1.5, 6),
    "classifier.CLEAR_LEAD": (0.1, 0.4),
    "classifier.CONTRAST_WEIGHT": (12, 50),
    "classifier.SOFTENING": (0.5, 1),
    "classifier.NEUTRAL": (0.3, 0.6),
    "classifier.YIELD": (0.4, 1),
    "classifier.PRIOR_COUNTS": (1.5, 6),
}


def constants() -> pd.DataFrame:
    """Mean scores with each constant that is set by hand moved down and up."""
    rows = {("all", "default"): scores().loc["mean"]}
    for name, values in CONSTANTS.items():
        for value in values:
            with patch(f"cytokey.steps.typing.refined.{name}", value):
                rows[name, str(value)] = scores().loc["mean"]
    return pd.DataFrame(rows).T


CHECKS = [
    wide,
    published_lists,
    scores,
    seeds,
    stress,
    stages,
    extremes,
    doublets,
    proteins,
    negative_probes,
    spares,
    constants,
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    by_name = {check.__name__: check for check in CHECKS}
    for chosen in sys.argv[1:] or by_name:
        print(f"\n{chosen}\n{by_name[chosen]().round(3).to_string(na_rep='')}", flush=True)
