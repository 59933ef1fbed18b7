"""Does typing stay honest when the list or the sample is not the ideal one? Lower is better in every column.

It uses the built-in hierarchies, edited as a user would. `wrong` is as in score.py. Calling everything unknown would
pass most columns, so read them beside score.py's `covered` and `f1`.

unlisted    each class in turn is dropped from the list: wrong among its cells
lone        each subtype in turn is left as its parent's only child: wrong among its former siblings' cells
applied     each class in turn is left out of the fit, and the model applied to it: wrong among its cells
bystanders  types that are off the panel or of other tissues join every level: share of confident calls that change
small       samples of 40 cells: rise in wrong, over the same cells in the full run
minority    the largest class fills 95% of the sample: rise in wrong among the other 5%
nonsense    ten types of five random expressed genes: share of cells given one of their names
tissue      the `brain` hierarchy on another tissue: share of cells called a neuron or glia
droplets    five empty droplets for each cell, as in an unfiltered matrix: fall in f1 among the real cells
short       three markers a type, as people write them: fall in f1
noisy       no roles, and a third of each list belongs to other types, as in a database: fall in f1
logged      only log-normalised values are given: fall in f1
"""

import argparse
import contextlib
import json
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp

import cytokey as ck
from benchmarks.locations import DATA, TRUTH
from benchmarks.score import accuracy, lift, lineage, true_classes

MIN_CLASS = 30
NEURAL = {"neural": {"calls": ["excitatory", "inhibitory", "astrocyte", "oligodendrocyte", "opc", "ependymal"]}}
ELSEWHERE = {
    "photoreceptor": ["RHO", "NRL", "GNAT1", "PDE6B"],
    "spermatid": ["PRM1", "PRM2", "TNP1", "ODF1"],
    "lens_fibre": ["CRYAA", "CRYBB2", "MIP", "BFSP1"],
    **{f"off_panel_{i}": [f"NOGENE{i}{j}" for j in "ABC"] for i in range(3)},
}


class Case:
    """One data set, shuffled and without its labels, and the ordinary run that the checks are compared with."""

    def __init__(self, path: Path, case: dict) -> None:
        source = ad.read_h5ad(path)
        self.rng = np.random.default_rng(0)
        order = self.rng.permutation(source.n_obs)
        self.counts, self.var = sp.csr_matrix(source.X)[order], source.var
        self.labels = source.obs["label"].astype(str).to_numpy()[order]
        self.name, self.classes, self.hierarchy = case["hierarchy"], case["classes"], ck.load(case["hierarchy"])
        self.has_droplets = case.get("droplets", False)
        self.full = self.typed(self.name)
        self.truth = true_classes(self.full, self.classes)
        self.large = [c for c in self.classes if np.sum(self.truth == c) >= MIN_CLASS]
        self.parent = self.full.uns["cytokey"]["types"]["parent"]

    def cells(self, rows: np.ndarray | slice = slice(None)) -> ad.AnnData:
        return ad.AnnData(self.counts[rows], var=self.var)

    def typed(self, spec: str | dict, adata: ad.AnnData | None = None) -> ad.AnnData:
        """A refusal counts as calling every cell unknown."""
        adata = self.cells() if adata is None else adata
        try:
            ck.run(adata, spec)
        except ck.DataError:
            adata.obs["cytokey"] = adata.obs["cytokey_best"] = "unknown"
            adata.obsm["cytokey_probabilities"] = pd.DataFrame(index=adata.obs_names)
            adata.uns["cytokey"] = {"types": pd.DataFrame({"parent": []})}
        adata.obs["label"] = np.pad(self.labels, (0, max(adata.n_obs - len(self.labels), 0)))[: adata.n_obs].astype(str)
        return adata

    def edited(self, **edits: object) -> dict:
        return {"kind": "hierarchy", "format": 1, "name": "edited", "extend": self.name, **edits}

    def wrong(self, calls: pd.Series, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For the cells `rows`, whose `calls` these are: whether each contradicts its class. NaN without a class."""

        def contradicts(call: str, name: str) -> float:
            if not name:
                return np.nan
            own = self.classes[name]["calls"]
            above = {"unknown"}.union(*(lineage(self.full, t) for t in own))
            return float(call not in above and not set(own) & set(lineage(self.full, call)))

        pairs = list(zip(calls.astype(str), self.truth[rows], strict=False))
        verdicts = {pair: contradicts(*pair) for pair in set(pairs)}
        return np.array([verdicts[pair] for pair in pairs])

    def fall_in_f1(self, adata: ad.AnnData) -> float:
        return accuracy(self.full, self.classes)["f1"] - accuracy(adata, self.classes)["f1"]

    def rise_in_wrong(self, rows: np.ndarray, judged: slice = slice(None)) -> float:
        calls = self.typed(self.name, self.cells(rows)).obs["cytokey"]
        return np.nanmean((self.wrong(calls, rows) - self.wrong(self.full.obs["cytokey"].iloc[rows], rows))[judged])

    def on_panel(self, genes: tuple[str, ...]) -> list[str]:
        measured = set(self.var.index.str.upper())
        return [gene for gene in genes if gene.upper() in measured] or list(genes)


def unlisted(case: Case) -> Iterator[float]:
    for name in case.large:
        calls = case.typed(case.edited(drop_types=without_empty_levels(case, case.classes[name]["calls"]))).obs[
            "cytokey"
        ]
        yield case.wrong(calls)[case.truth == name].mean()


def without_empty_levels(case: Case, dropped: list[str]) -> list[str]:
    """These types, or their parent in place of a whole level."""
    dropped = [t for t in dropped if t in case.parent.index]
    whole = {p for p in case.parent[dropped] if p and set(case.parent.index[case.parent == p]) <= set(dropped)}
    return [*whole, *(t for t in dropped if case.parent[t] not in whole)]


def lone(case: Case) -> Iterator[float]:
    for name in case.large:
        kept, *more = case.classes[name]["calls"]
        if more or not case.parent.get(kept):
            continue
        siblings = [t for t in case.parent.index[case.parent == case.parent[kept]] if t != kept]
        rivals = [
            c for c, v in case.classes.items() if all(set(lineage(case.full, t)) & set(siblings) for t in v["calls"])
        ]
        if (theirs := np.isin(case.truth, rivals)).sum() >= MIN_CLASS:
            yield case.wrong(case.typed(case.edited(drop_types=siblings)).obs["cytokey"])[theirs].mean()


def applied(case: Case) -> Iterator[float]:
    for name in case.large:
        left_out = case.truth == name
        new = case.cells(left_out)
        new.obs["cytokey"] = "unknown"
        with tempfile.TemporaryDirectory() as folder, contextlib.suppress(ck.DataError):
            ck.run(case.cells(~left_out), case.name).model.save(Path(folder) / "fitted.cytokey")
            ck.apply(scored := case.cells(left_out), Path(folder) / "fitted.cytokey")
            new = scored
        yield case.wrong(new.obs["cytokey"], left_out).mean()


def bystanders(case: Case) -> Iterator[float]:
    added = {level: {f"{level}_{t}": {"index": g} for t, g in ELSEWHERE.items()} for level in case.hierarchy.levels}
    calls = case.typed(case.edited(add_types=added)).obs["cytokey"].astype(str)
    yield np.mean(calls.to_numpy() != case.full.obs["cytokey"].astype(str).to_numpy())


def small(case: Case) -> Iterator[float]:
    for _ in range(4):
        yield case.rise_in_wrong(case.rng.choice(np.flatnonzero(case.truth != ""), 40, replace=False))


def minority(case: Case) -> Iterator[float]:
    largest = max(case.large, key=lambda name: np.sum(case.truth == name))
    many, rest = np.flatnonzero(case.truth == largest), np.flatnonzero(~np.isin(case.truth, [largest, ""]))
    for _ in range(3 if len(many) >= 200 else 0):
        few = case.rng.choice(rest, min(len(many) // 19, len(rest)), replace=False)
        yield case.rise_in_wrong(np.concatenate([few, many]), slice(len(few)))


def nonsense(case: Case) -> Iterator[float]:
    """On a targeted panel a random gene is usually some type's marker, so only wide data is tried."""
    detected = case.counts.getnnz(axis=0) / case.counts.shape[0]
    pool = case.var.index[(detected > 0.02) & (detected < 0.9)].unique()
    for _ in range(3 if len(case.var) > 5000 else 0):
        genes = case.rng.choice(pool, (10, 5), replace=False)
        types = {f"t{i}": {"index": row.tolist()} for i, row in enumerate(genes)}
        yield np.mean(
            case.typed({"kind": "markers", "format": 1, "name": "n", "types": types}).obs["cytokey"] != "unknown"
        )


def tissue(case: Case) -> Iterator[float]:
    if case.name != "brain":
        yield np.mean(lift(case.typed("brain"), "cytokey", NEURAL) != "")


def droplets(case: Case) -> Iterator[float]:
    if case.has_droplets:
        n, ambient = 5 * len(case.labels), np.ravel(case.counts.sum(axis=0)).astype(float)
        rows = np.repeat(np.arange(n), np.ceil(case.rng.lognormal(np.log(25), 0.7, n)).astype(int))
        genes = case.rng.choice(len(ambient), len(rows), p=ambient / ambient.sum())
        empty = sp.csr_matrix((np.ones(len(rows), np.int32), (rows, genes)), shape=(n, len(ambient)))
        yield case.fall_in_f1(case.typed(case.name, ad.AnnData(sp.vstack([case.counts, empty], "csr"), var=case.var)))


def rewritten(case: Case, markers: dict[str, list[str]]) -> float:
    changes = {t: {"index": genes, "predictors": [], "negative": [], "yields_to": []} for t, genes in markers.items()}
    return case.fall_in_f1(case.typed(case.edited(change_types=changes)))


def short(case: Case) -> Iterator[float]:
    yield rewritten(case, {t: case.on_panel(m.index)[:3] for t, m in case.hierarchy.types.items()})


def noisy(case: Case) -> Iterator[float]:
    own = {t: case.on_panel(m.index + m.predictors)[:8] for t, m in case.hierarchy.types.items()}
    pool = sorted({gene for genes in own.values() for gene in genes})
    for _ in range(2):
        yield rewritten(case, {t: sorted({*g, *case.rng.choice(pool, len(g) // 2).tolist()}) for t, g in own.items()})


def logged(case: Case) -> Iterator[float]:
    scaled = sp.diags(1e4 / np.maximum(np.ravel(case.counts.sum(axis=1)), 1)) @ case.counts
    yield case.fall_in_f1(case.typed(case.name, ad.AnnData(scaled.log1p().astype("float32").tocsr(), var=case.var)))


CHECKS = [unlisted, lone, applied, bystanders, small, minority, nonsense, tissue, droplets, short, noisy, logged]


def table(truth: Path, data: Path, only: list[str] | None = None, checks: list[str] | None = None) -> pd.DataFrame:
    cases, rows = json.loads(truth.read_text()), {}
    with warnings.catch_warnings(action="ignore"):
        for name in only or [name for name, case in cases.items() if case.get("counts", True)]:
            case, rows[name] = Case(data / f"{name}.h5ad", cases[name]), {}
            for check in (check for check in CHECKS if check.__name__ in (checks or [check.__name__])):
                case.rng = np.random.default_rng(1)
                rows[name][check.__name__] = pd.Series(list(check(case)), dtype=float).mean()
    result = pd.DataFrame(rows).T
    result.loc["mean"] = result.mean()
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="SET")
    parser.add_argument("--checks", nargs="+", choices=[check.__name__ for check in CHECKS])
    parser.add_argument("--truth", type=Path, default=TRUTH / "wide.json")
    print(table(data=DATA, **vars(parser.parse_args())).round(3).to_string(na_rep=""))
