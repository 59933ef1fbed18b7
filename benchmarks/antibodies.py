"""Typing by antibodies alone, on real labelled cells: as published, on other scales, and with parts left out.

Usage: python -m benchmarks.antibodies [--quick]
"""

import json
import sys
import warnings
from collections.abc import Iterator

import anndata as ad
import numpy as np
import pandas as pd

import cytokey as ck
from benchmarks import score
from benchmarks.locations import DATA, TRUTH

CASES = json.loads((TRUTH / "wide.json").read_text())
COFACTORS = {"codex_crc_schurch": 50, "cytof_pbmc_mem": 5, "mibi_dcis_risom": None}
STAINS = {"epithelial": "PanCK", "immune": "CD45", "macrophage": "CD68"}
N_CELLS, FEWEST_ALONE = 5000, 100


def typed(table: pd.DataFrame, obs: pd.DataFrame, hierarchy: str | dict) -> ad.AnnData:
    """The run sees no label."""
    adata = ad.AnnData(np.empty((len(obs), 0)), obs.filter(["slide"]), obsm={"protein": table})
    ck.run(adata, hierarchy)
    adata.obs["label"] = obs["label"].astype(str)
    return adata


def scales(table: pd.DataFrame, cofactor: float | None) -> Iterator[tuple[str, pd.DataFrame]]:
    """A set without a cofactor was published after an arcsinh."""
    logs = table if cofactor is None else np.arcsinh(table / cofactor)
    yield ("linear", np.sinh(4 * table)) if cofactor is None else ("arcsinh", logs)
    if cofactor is not None:
        yield "log1p", np.log1p(table.clip(lower=0))
    yield "arcsinh, z-scored", (logs - logs.mean()) / logs.std()
    yield "0 to 1", ((table - table.min()) / (table.quantile(0.999) - table.min())).clip(upper=1)


def variants(name: str) -> Iterator[dict]:
    source, case, rng = ad.read_h5ad(DATA / f"{name}.h5ad"), CASES[name], np.random.default_rng(0)
    source = source[rng.permutation(source.n_obs)[:N_CELLS]]
    table, obs, classes = source.obsm["protein"].copy(), source.obs.copy(), case["classes"]
    first = typed(table, obs, case["hierarchy"])
    truth = pd.Series(score.true_classes(first, classes), obs.index)

    def row(variant: str, values: pd.DataFrame, cells: pd.DataFrame = obs, dropped: str = "") -> dict:
        adata = typed(values, cells, case["hierarchy"]) if values is not table else first
        found = score.accuracy(adata, {one: classes[one] for one in classes if (truth[cells.index] == one).any()})
        found["same"] = np.mean(adata.obs["cytokey"].astype(str) == first.obs["cytokey"].astype(str)[cells.index])
        found["ghosts"] = np.mean(score.lift(adata, "cytokey", classes) == dropped) if dropped else np.nan
        return {"set": name, "variant": variant, **found}

    yield row("as published", table)
    for variant, values in scales(table, COFACTORS[name]):
        yield row(variant, values)
    slide = rng.integers(2, size=len(obs))
    gains = rng.uniform(2, 5, table.shape[1]) ** slide[:, None]
    yield row("half with other gains", table * gains, obs.assign(slide=slide))
    yield row("500 cells", table[:500], obs[:500])
    common = truth[truth != ""].value_counts().index[0]
    others = truth.index[truth != common][: (truth == common).sum() // 9]
    kept = (truth == common) | truth.index.isin(others)
    yield row("90% of one type", table[kept], obs[kept])
    for dropped in [] if "--quick" in sys.argv else classes:
        yield row("without one type", table[truth != dropped], obs[truth != dropped], dropped)
    for alone in truth[truth != ""].value_counts().loc[lambda sizes: sizes >= FEWEST_ALONE].index:
        yield row("one type alone", table[truth == alone], obs[truth == alone])


def with_stains(name: str) -> Iterator[dict]:
    """`tissue` on a CosMx slide, without and with its stains."""
    source = ad.read_h5ad(DATA / f"{name}.h5ad")
    added = {type_id: {"add": {"index": [f"protein:{stain}"]}} for type_id, stain in STAINS.items()}
    stained = {"kind": "hierarchy", "format": 1, "name": "stained", "extend": "tissue", "change_types": added}
    for variant, hierarchy in (("RNA", "tissue"), ("RNA and stains", stained)):
        adata = ad.AnnData(source.X, source.obs.filter(like="Mean."), source.var)
        ck.run(adata, hierarchy)
        found = {"unknown": np.mean(adata.obs["cytokey"] == "unknown")}
        if name in CASES:
            adata.obs["label"] = source.obs["label"].astype(str)
            found |= score.accuracy(adata, CASES[name]["classes"])
        yield {"set": name, "variant": variant, **found}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = pd.DataFrame([row for name in COFACTORS for row in variants(name)])
    print(rows.groupby(["set", "variant"], sort=False).mean().round(3).to_string(na_rep=""))
    rows = pd.DataFrame([row for end in ("", "_fov32") for row in with_stains(f"cosmx_breast_dbkero{end}")])
    print(rows.round(3).to_string(index=False, na_rep=""))
