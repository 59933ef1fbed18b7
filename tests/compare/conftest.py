import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData

import cytokey as ck

LEAVES = {"cd4": 0.4, "cd8": 0.2, "b": 0.15, "mono": 0.15, "nk": 0.1}
GROUPS = [*LEAVES, "t", "rises", "falls", "dividing", *(f"same{number}" for number in range(6))]
GENES = {group: [f"{group.upper()}G{number}" for number in range(12)] for group in GROUPS}


def markers(*names):
    return {"types": {name: {"index": GENES[name][:3], "predictors": GENES[name][3:]} for name in names}}


HIERARCHY = {
    "kind": "hierarchy",
    "format": 1,
    "name": "blood",
    "levels": {
        "top": {"markers": markers("t", "b", "mono", "nk")},
        "ts": {"markers": markers("cd4", "cd8"), "parent": "t"},
    },
    "states": {"dividing": {"index": GENES["dividing"][:4], "predictors": GENES["dividing"][4:]}},
}
SETS = {
    "kind": "gene_sets",
    "format": 1,
    "name": "sets",
    "sets": {name: GENES[name] for name in GROUPS[6:] if name != "dividing"},
}


class Study:
    """Six donors, each before and after a drug. It halves CD4 cells, and in monocytes moves two sets fourfold."""

    genes = GENES
    hierarchy = HIERARCHY
    sets = SETS

    def __init__(self):
        rng, rows = np.random.default_rng(0), []
        for donor in range(6):
            shares = np.array(list(LEAVES.values())) * rng.lognormal(0, 0.3, len(LEAVES))
            for side in ("control", "drug"):
                sizes = rng.poisson(
                    450 * shares * np.where(np.array(list(LEAVES)) == "cd4", 1 - (side == "drug") / 2, 1)
                )
                rows += [(label, side, f"d{donor}", f"d{donor}{side}") for label in np.repeat(list(LEAVES), sizes)]
        obs = pd.DataFrame(rows, columns=["label", "side", "donor", "sample"]).rename(index=str)
        responds = ((obs["label"] == "mono") & (obs["side"] == "drug")).to_numpy()
        rates = pd.DataFrame(1.0, obs.index, GROUPS)
        for name in LEAVES:
            rates[name] = 0.01 + 3 * (obs["label"] == name)
        rates["t"] = 0.01 + 3 * obs["label"].isin(["cd4", "cd8"])
        rates["rises"], rates["falls"] = np.where(responds, 4, 1), np.where(responds, 0.25, 1)
        rates["dividing"] = 0.01 + 4 * (
            (obs["label"] == "b") & (rng.random(len(obs)) < np.where(obs["side"] == "drug", 0.4, 0.1))
        )
        counts = sp.csr_matrix(rng.poisson(np.repeat(rates.to_numpy(), 12, axis=1)), dtype=np.float32)
        self.raw = AnnData(counts, obs, pd.DataFrame(index=[gene for genes in GENES.values() for gene in genes]))
        self.typed = ck.run(self.raw.copy(), self.hierarchy).adata
        self.found = ck.compare(self.typed.copy(), "side", samples="sample", pairs="donor", gene_sets=self.sets)


@pytest.fixture(scope="session")
def study():
    return Study()


@pytest.fixture
def typed(study):
    return study.typed.copy()
