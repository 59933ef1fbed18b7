"""Type real cells with marker files exactly as their authors published them.

Such files have no index markers, repeat genes among related types, and list many types that a sample lacks.
A class's pattern matches the names of the types that are right for it; `fair` names are broader, and count as neither.

right   mean over the classes of the share of cells confidently given a right name
wrong   the same for any other name, `unknown` and ancestors of a right name aside
"""

import argparse
import json
import re
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import cytokey as ck
from benchmarks.locations import DATA, TRUTH
from benchmarks.score import lineage


def score(data: Path, case: dict) -> dict[str, float]:
    source = ad.read_h5ad(data / f"{case['cells']}.h5ad")
    adata = ad.AnnData(source.X, var=source.var)
    try:
        ck.run(adata, ck.convert(data / case["file"], **case.get("options", {})))
    except ck.CytokeyError:
        return {"right": 0, "wrong": np.nan}
    types = adata.uns["cytokey"]["types"]
    names = {t: " / ".join(types["label"][a] or a for a in lineage(adata, t)) for t in types.index}

    def matching(pattern: str) -> set[str]:
        return {t for t, name in names.items() if re.search(pattern, name, re.IGNORECASE)}

    rows = []
    for labels, pattern, *fair in case["classes"]:
        calls, right = adata.obs["cytokey"][source.obs["label"].isin(labels).to_numpy()].astype(str), matching(pattern)
        harmless = {"unknown"}.union(right, *(lineage(adata, t) for t in right), *map(matching, fair))
        rows.append({"right": calls.isin(right).mean(), "wrong": 1 - calls.isin(harmless).mean()})
    return pd.DataFrame(rows).mean().to_dict()


def table(truth: Path, data: Path) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):
        rows = pd.DataFrame({name: score(data, case) for name, case in json.loads(truth.read_text()).items()}).T
    rows.loc["mean"] = rows.mean()
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--truth", type=Path, default=TRUTH / "foreign.json")
    print(table(data=DATA, **vars(parser.parse_args())).round(3).to_string(na_rep=""))
