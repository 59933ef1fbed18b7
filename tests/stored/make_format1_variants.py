"""How fitted/format1_variants.* were made, with the release of commit e1e27e8. They are never made again.

Together with fitted/format1.*, they hold every method, kind of step and option that changes how cells are scored.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import cytokey as ck

TYPES = {
    "epithelial": {"index": ["EPCAM", "KRT8"], "predictors": ["KRT18", "KRT19"]},
    "immune": {"index": ["PTPRC", "CD52"], "predictors": ["CORO1A", "LAPTM5"]},
    "mast": {"index": ["TPSAB1", "CPA3"]},
    "neuron": {"index": ["SNAP25"], "predictors": ["COL1A1", "COL1A2", "DCN", "LUM"]},
}
IMMUNE = {
    "tcell": {"index": ["CD3D", "protein:CD3"]},
    "bcell": {"index": ["MS4A1", "CD79A"]},
    "nk": {"index": ["GNLY"]},
}
TREE = {
    "levels": {
        "root": {"markers": {"types": TYPES}},
        "immune": {"markers": {"types": IMMUNE}, "parent": "immune"},
        "mast": {"markers": {"types": {"resting": {"index": ["KIT"]}}}, "parent": "mast"},
    }
}
SETS = {
    "sets": {
        "interferon": ["ISG15", "MX1", "IFIT2", "IFIT3", "IFI44", "IFI44L", "OAS1", "OASL", "RSAD2", "IFI27"],
        "epithelial": ["EPCAM", "KRT8", "KRT18", "KRT19", "KRT7", "CDH1", "CLDN4", "ELF3", "MUC1", "TACSTD2"],
    }
}
TYPING = {"do": "typing", "hierarchy": TREE}
STEPS = {
    "plain": TYPING,
    "listed": TYPING | {"genes": "listed", "start": {"column": "sample", "values": ["a", "b", "c"]}},
    "forced": TYPING | {"allow_unknown": False, "smoothing": 0.2, "priors": {"shares": {"epithelial": 0.5}}},
    "lagged": TYPING | {"method": "published", "start": {"column": "weight"}, "threshold": 0.7},
    "alone": TYPING | {"method": "published", "lag_index": False, "lag_predictors": False},
    "mapped": {"do": "modes", "gene_sets": SETS, "umap": True, "start": {"column": "weight"}},
    "within": {
        "do": "modes",
        "gene_sets": SETS,
        "method": "published",
        "within": ["tcell", "epithelial"],
        "of": "plain",
    },
    "none": {"do": "modes", "gene_sets": {"sets": {"noise": [f"SIM{n}" for n in range(1, 12)]}}, "cluster": True},
    "opinion": {"do": "annotate", "gene_sets": SETS, "method": "published"},
}

if __name__ == "__main__":
    folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
    adata = ck.simulate(300, seed=1)[:, :-280].copy()
    adata.obs["weight"] = rng.beta(4, 1, adata.n_obs)
    levels = rng.poisson(np.where(adata.obs["label"].isin(["cd4t", "cd8t"]), 200, 20))
    adata.obsm["protein"] = pd.DataFrame({"CD3": levels}, adata.obs_names)
    fitted = adata.copy()
    labels = adata.obs["label"].to_numpy()
    fitted.obsp["links"] = sp.csr_matrix((labels[:, None] == labels) & (rng.random((300, 300)) < 0.4))
    model = ck.run(fitted, {"kind": "pipeline", "format": 1, "name": "variants", "steps": STEPS}, graph="links").model
    model.save(folder / "format1_variants.cytokey")
    ck.apply(adata, folder / "format1_variants.cytokey").adata.write_h5ad(
        folder / "format1_variants.h5ad", compression="gzip"
    )
