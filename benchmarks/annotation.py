"""Annotation from PanglaoDB by both methods, beside typing with the same sets.

Usage: python -m benchmarks.annotation [SET ...]

Over the classes of a data set, `right` is the mean share of cells that get a right name, and `wrong` the mean share
that get any other. No name, and a name that is broader or a near relative's, count as neither.
"""

import re
import sys
import warnings

import anndata as ad
import pandas as pd

import cytokey as ck
from benchmarks.locations import DATA

PANGLAODB = DATA / "gene_sets/PanglaoDB_markers_27_Mar_2020.tsv"

# Patterns: of the authors' labels, of the names that are right for those cells, and of the names that are neither.
T = (r"\bT\b", r"^T ", "killer|lymphocyte|leukocyte")
T_OR_NK = (r"^T.cells", r"^T |NK|killer", "lymphocyte|leukocyte")
B = (r"^B\b|\+ B$", r"^B cell", "lymphocyte|leukocyte")
NK = (r"NK( cells)?$", r"^NK", "killer|lymphocyte|leukocyte")
MONOCYTE = ("Mono", "Monocyte", "macrophage|myeloid|phagocyte|leukocyte")
MYELOID = ("Myeloid|macrophage|monocyte|mDC", "macrophage|monocyte|^dendritic", "myeloid|phagocyte|leukocyte")
NEUTROPHIL = ("neutrophil", "neutrophil", "myeloid|granulocyte|leukocyte")
PLASMA = ("plasmablast", "^plasma cell", "^B cell|lymphocyte|leukocyte")
MAST = ("^mast", "^mast", "granulocyte|myeloid|leukocyte")
PDC = ("pDC", "plasmacytoid", "dendritic|leukocyte")
ENDOTHELIAL = ("endothelial", "endothelial", "")
EPITHELIAL = ("epithelial|tumor", "^epithelial|basal", "")
FIBROBLAST = ("CAF|fibroblast", "fibroblast", "stromal")
MURAL = ("PVL|Vsmc", "pericyte|smooth muscle", "myofibroblast|stromal")
DUCTAL = ("ductal", "ductal", "^epithelial")
ISLETS = [(f"^{name}", f"^{name}", "endocrine") for name in ("alpha", "beta", "delta", "gamma")]
BRAIN = [
    ("Astrocyte", "astrocyte", "glia(l cell)?$"),
    ("Oligo", "^oligodendrocytes", "oligodendrocyte|glia(l cell)?$"),
    ("Interneuron", "interneuron|GABA", "^neurons?$"),
    ("Excitatory", "pyramidal|glutaminergic", "^neurons?$"),
    ("Pvm", "macrophage|microglia", "myeloid|phagocyte|leukocyte"),
]
CASES = {
    "pbmc3k": ([], [T, B, NK, MONOCYTE, ("^DC", "^dendritic", MONOCYTE[2]), ("Platelet", "platelet|megakaryo", "")]),
    "pbmc_zheng_facs": ([], [T, B, NK, MONOCYTE]),
    "pbmc_kang_stim": ([], [T, B, NK, MONOCYTE, PDC]),
    "mouse_lung_zilionis": ([], [T, B, NK, NEUTROPHIL]),
    "breast_cancer_wu": ([], [T_OR_NK, B, PLASMA, MYELOID, ENDOTHELIAL, EPITHELIAL, FIBROBLAST, MURAL]),
    "cosmx_nsclc": ([], [T, B, NK, PLASMA, MYELOID, NEUTROPHIL, MAST, PDC, ENDOTHELIAL, EPITHELIAL, FIBROBLAST]),
    "pancreas_baron_human": (["Pancreas"], [*ISLETS, DUCTAL, ENDOTHELIAL]),
    "pdac_moncada": (["Pancreas"], [DUCTAL, ("Acinar", "acinar", ""), T_OR_NK, MYELOID, MAST, PDC, ENDOTHELIAL]),
    "mouse_brain_zeisel": (["Brain"], [*BRAIN, ENDOTHELIAL, MURAL]),
}


def has(names: pd.Series, pattern: str) -> pd.Series:
    return names.map({name: bool(pattern and re.search(pattern, name, re.IGNORECASE)) for name in names.unique()})


def scored(labels: pd.Series, names: pd.Series, classes: list[tuple[str, str, str]]) -> dict[str, float]:
    shares = []
    for label, right, neither in classes:
        given = names[has(labels, label)]
        is_right = has(given, right)
        shares.append((is_right.mean(), (~is_right & ~has(given, neither) & (given != "unassigned")).mean()))
    return pd.DataFrame(shares, columns=["right", "wrong"]).mean().to_dict()


def named(name: str) -> pd.DataFrame:
    """Each cell's `label`, and its name by each way. The runs see no labels."""
    source = ad.read_h5ad(DATA / f"{name}.h5ad")
    adata, names = ad.AnnData(source.X, source.obs[[]], source.var), source.obs[["label"]].copy()
    sets = ck.convert(PANGLAODB, kind="gene_sets", species="human", organs=CASES[name][0] or None)
    for method in ("published", "refined"):
        names[method] = ck.annotate(adata, sets, method=method).adata.obs["cytokey_annotation"]
    ck.run(adata, ck.convert(sets, kind="hierarchy"))
    labels = adata.uns["cytokey"]["types"]["label"].to_dict() | {"unknown": "unassigned"}
    return names.assign(typing=adata.obs["cytokey"].map(labels)).astype(str)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = {}
    for name in sys.argv[1:] or CASES:
        names = named(name)
        labels = names.pop("label")
        rows[name] = pd.DataFrame({way: scored(labels, names[way], CASES[name][1]) for way in names}).unstack()
        if name == "pdac_moncada":
            print(names["refined"][has(labels, DUCTAL[0])].value_counts().rename_axis("Its ductal cells"), end="\n\n")
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())
