"""Score cytokey's typing on real labelled data, through its public API.

f1        macro-F1 of the best call, over the classes in truth.json
covered   share of cells whose confident call is deep enough to name a class
wrong     share of cells whose confident call contradicts their label
ece       expected calibration error of the class probabilities (10 bins)
ghosts    immune cells under the tissue hierarchy: share not confidently called immune
forced    with one type taken out of the lists: share of its cells confidently called something else
lost      in that same run: how much `covered` falls among the other cells

truth.json has nine sets for the fixed lists. wide.json has those and more, for the built-in hierarchies:
`--built-in --truth benchmarks/truth/wide.json`. Its antibody sets carry their own small hierarchies.
"""

import argparse
import functools
import json
import operator
import sys
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import cytokey as ck
from benchmarks.locations import DATA, LISTS, TRUTH


def lists(name: str) -> dict:
    return json.loads((LISTS / f"{name}.json").read_text())


def typed(path: Path, spec: str | dict, options: dict) -> ad.AnnData:
    """Run on shuffled, renamed cells, since order and names give labels away. Labels come back afterwards."""
    with warnings.catch_warnings(action="ignore"):
        source = ad.read_h5ad(path)
        source = source[np.random.default_rng(0).permutation(source.n_obs)].copy()
        # Antibodies are given only where there is no RNA, since elsewhere they check the labels.
        given = [
            key for key in ("spatial", "protein") if key in source.obsm and (key == "spatial" or not source.n_vars)
        ]
        adata = ad.AnnData(source.X, var=source.var)
        for key in given:
            adata.obsm[key] = source.obsm[key].set_axis(adata.obs_names) if key == "protein" else source.obsm[key]
        batch = "batch" if options["batch"] and "batch" in source.obs else None
        if batch:
            adata.obs[batch] = source.obs[batch].to_numpy()
        ck.run(adata, spec, **options | {"batch": batch})
    adata.obs["label"] = source.obs["label"].astype(str).to_numpy()
    return adata


def lineage(adata: ad.AnnData, call: str) -> list[str]:
    """A type and its ancestors."""
    parent = adata.uns["cytokey"]["types"]["parent"]
    return [call, *lineage(adata, parent[call])] if call in parent.index else []


def lift(adata: ad.AnnData, column: str, classes: dict) -> np.ndarray:
    """Replace each call by the class of its nearest ancestor that has one, else by ''."""
    class_of = {call: name for name, c in classes.items() for call in c["calls"]}
    calls = adata.obs[column].astype(str)
    lifted = {c: next((class_of[t] for t in lineage(adata, c) if t in class_of), "") for c in calls.unique()}
    return calls.map(lifted).to_numpy()


def true_classes(adata: ad.AnnData, classes: dict) -> np.ndarray:
    class_of = {label: name for name, c in classes.items() for label in c["labels"]}
    return np.array([class_of.get(label, "") for label in adata.obs["label"]])


def accuracy(adata: ad.AnnData, classes: dict) -> dict[str, float]:
    adata = adata[true_classes(adata, classes) != ""]
    truth = true_classes(adata, classes)
    best, confident = lift(adata, "cytokey_best", classes), lift(adata, "cytokey", classes)
    f1 = [2 * np.sum((truth == c) & (best == c)) / (np.sum(truth == c) + np.sum(best == c)) for c in classes]

    above = {name: {"unknown"}.union(*(lineage(adata, t) for t in c["calls"])) for name, c in classes.items()}
    cautious = np.array([call in above[name] for call, name in zip(adata.obs["cytokey"], truth, strict=False)])

    joint = adata.obsm["cytokey_probabilities"]
    by_class = pd.DataFrame({name: joint.filter(items=c["calls"]).sum(axis=1) for name, c in classes.items()})
    sure, right = by_class.max(axis=1).to_numpy(), by_class.idxmax(axis=1).to_numpy() == truth
    gaps = np.bincount(np.minimum(sure * 10, 9).astype(int), weights=sure - right)
    return {
        "f1": np.mean(f1),
        "covered": np.mean(confident != ""),
        "wrong": np.mean((confident != truth) & ~cautious),
        "ece": np.abs(gaps).sum() / len(sure),
    }


def unlisted(path: Path, case: dict, full: ad.AnnData, options: dict) -> dict[str, float]:
    spec, missing, classes = lists(case["hierarchy"]), case["unlisted"], case["classes"]
    for level in spec["markerslists"].values():
        level.pop(missing, None)
    adata, truth = typed(path, spec, options), true_classes(full, classes)
    cautious = adata.obs["cytokey"].isin(["unknown", *lineage(full, missing)]).to_numpy()
    others = (truth != "") & (truth != missing)
    before, after = (np.mean(lift(run, "cytokey", classes)[others] != "") for run in (full, adata))
    return {"forced": np.mean(~cautious[truth == missing]), "lost": max(before - after, 0)}


def score(path: Path, case: dict, built_in: bool, options: dict) -> dict[str, float]:
    spec = (lambda hierarchy: hierarchy) if built_in else lists
    try:
        full = typed(path, spec(case["hierarchy"]), options)
    except ck.DataError as refusal:
        print(f"{path.stem} is refused: {refusal}", file=sys.stderr)
        return {"f1": 0, "covered": 0}
    row = accuracy(full, case["classes"])
    if case.get("all_immune"):
        called = lift(typed(path, spec("tissue"), options), "cytokey", {"immune": {"calls": ["immune", "plasma"]}})
        doubtful = [case["classes"][c]["labels"] for c in ("progenitor", "platelet") if c in case["classes"]]
        row["ghosts"] = np.mean(called[~full.obs["label"].isin(functools.reduce(operator.iadd, doubtful, []))] == "")
    if "unlisted" in case and not built_in:
        row |= unlisted(path, case, full, options)
    return row


def table(
    truth: Path,
    data: Path,
    method: str = "refined",
    built_in: bool = False,
    only: list[str] | None = None,
    seed: int = 0,
    batch: bool = False,
) -> pd.DataFrame:
    cases, options = json.loads(truth.read_text()), {"method": method, "seed": seed, "batch": batch}
    rows = pd.DataFrame({n: score(data / f"{n}.h5ad", cases[n], built_in, options) for n in only or cases}).T
    rows.loc["mean"] = rows.mean()
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--method", default="refined")
    parser.add_argument("--built-in", action="store_true", help="use cytokey's own hierarchies instead of lists/")
    parser.add_argument("--only", nargs="+", metavar="SET")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--batch", action="store_true", help="tell the run each cell's batch, where a set has them")
    parser.add_argument("--truth", type=Path, default=TRUTH / "truth.json")
    print(table(data=DATA, **vars(parser.parse_args())).round(3).to_string(na_rep=""))
