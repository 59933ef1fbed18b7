"""Whether `suggest` ranks a hierarchy of the right tissue first.

Usage: python -m benchmarks.suggest [wide | other | drawn | nonsense | advice ...]

The right hierarchies were written down before anything was measured: the one that wide.json names, its deeper form, and
those of the organ that the sample is from. `suggest` sees no label.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress

import anndata as ad
import numpy as np
import pandas as pd

import cytokey as ck
from benchmarks.locations import DATA
from scripts.fit_typing.studies import Study

ANY_TISSUE = "tissue tissue-deep"
NONE = "none"

WIDE = {
    "pbmc_zheng_facs": "blood",
    "pbmc3k": "blood",
    "pbmc_kang_stim": "blood",
    "teaseq_pbmc": "blood",
    "pbmc_symphony": "blood",
    "cosmx_nsclc": f"{ANY_TISSUE} lung",
    "mouse_lung_zilionis": f"{ANY_TISSUE} lung",
    "breast_cancer_wu": f"{ANY_TISSUE} breast",
    "xenium_breast_janesick_strip": f"{ANY_TISSUE} breast",
    "cosmx_breast_dbkero": f"{ANY_TISSUE} breast",
    "til_breast_spectra": "tissue-deep breast",
    "mouse_leukocytes_actinn": ANY_TISSUE,
    "mouse_gut_wall": "tissue-deep small-intestine colon",
    "merfish_mouse_colon": "colon",
    "pancreas_baron_human": "pancreas",
    "mouse_liver_tms": "liver",
    "merfish_mouse_hypothalamus": "brain",
    "mouse_brain_zeisel": "brain cortex",
    "osmfish_mouse_cortex": "brain cortex",
}
OTHER = {
    "pbmc_kang_donors": "blood",
    "pbmc_kang_paired": "blood",
    "citeseq_malt": f"{ANY_TISSUE} lymph-node immune-protein",
    "til_melanoma_sadefeldman": "tcell tissue-deep",
    "pdac_moncada": f"{ANY_TISSUE} pancreas",
    "xenium_breast": f"{ANY_TISSUE} breast",
    "cosmx_breast_dbkero_fov32": f"{ANY_TISSUE} breast",
    "cosmx_nsclc_lung5_rep3": f"{ANY_TISSUE} lung",
    "cell_lines_hashed": NONE,
    "cytof_pbmc_mem": "immune-protein",
    "codex_crc_schurch": "tissue-protein",
    "mibi_dcis_risom": "tissue-protein",
}
# By the first word of a study's name. The studies of colon and skeletal muscle are mostly of stroma.
DRAWN = {
    "Bladder": ANY_TISSUE,
    "BoneMarrow": "bone-marrow",
    "Brain": "brain cortex",
    "Colon": f"colon {ANY_TISSUE}",
    "Decidua": "placenta",
    "Esophagus": "oesophagus",
    "Heart": "heart",
    "Ileum": "small-intestine",
    "ImmuneCensus": "bone-marrow blood",
    "Kidney": "kidney",
    "Liver": "liver",
    "Lung": "lung",
    "MammaryGland": "breast",
    "Muscle": "skeletal-muscle",
    "Ovary": ANY_TISSUE,
    "Pancreas": "pancreas",
    "PeripheralBlood": "blood",
    "Placenta": "placenta",
    "Prostate": "prostate",
    "Rectum": "colon",
    "Retina": "retina",
    "Skin": "skin",
    "SmallIntestine": "small-intestine",
    "Spleen": "spleen",
    "Stomach": "stomach",
    "Testis": "testis",
    "Thymus": f"{ANY_TISSUE} tcell lymph-node",
    "Uterus": ANY_TISSUE,
}

Case = tuple[str, ad.AnnData, str]


def real(right: dict[str, str]) -> Iterator[Case]:
    for name, hierarchies in right.items():
        adata = ad.read_h5ad(DATA / f"{name}.h5ad")
        proteins = (
            {"protein": adata.obsm["protein"].reset_index(drop=True).rename(str)} if "protein" in adata.obsm else {}
        )
        yield name, ad.AnnData(adata.X, var=adata.var, obsm=proteins), hierarchies


def drawn() -> Iterator[Case]:
    """Cells of every type of each study of the profiles."""
    for species in ("human", "mouse"):
        columns = pd.read_parquet(DATA / "profiles" / f"{species}.parquet").columns.str.split("/", n=1)
        for name, types in pd.Series(columns.str[1]).groupby(columns.str[0]):
            study = Study(name, None, {label: {"labels": [label]} for label in types}, None, species)
            yield name, study.drawn(study.generator()), DRAWN[name.split("_")[0]]


def nonsense() -> Iterator[Case]:
    """The sets of wide.json with their gene names shuffled."""
    for name, adata, _ in real(WIDE):
        names = np.random.default_rng(0).permutation(adata.var_names)
        yield name, ad.AnnData(adata.X, var=pd.DataFrame(index=names)), NONE


def advice() -> pd.DataFrame:
    """Runs with a right hierarchy and with wrong ones: the share of unknown cells, and the better one named."""
    rows = []
    for name, adata, right in real(WIDE):
        for hierarchy in dict.fromkeys([right.split()[0], "blood", "brain", "tissue"]):
            with suppress(ck.DataError):
                better = ck.run(cells := adata[:2000].copy(), hierarchy).steps["typing"].record.get("better", "")
                is_right, unknown = hierarchy in right.split(), (cells.obs["cytokey"] == "unknown").mean()
                rows.append((name, hierarchy, is_right, unknown, better, better in right.split()))
    return pd.DataFrame(rows, columns=["set", "run with", "right", "unknown", "named", "named is right"])


GROUPS = {"wide": lambda: real(WIDE), "other": lambda: real(OTHER), "drawn": drawn, "nonsense": nonsense}


def judged(adata: ad.AnnData, right: str) -> dict[str, object]:
    found = ck.suggest(adata)
    first, explained = found.best or NONE, found.table["explained"].iloc[0]
    return {"first": first, "explained": explained, "second": found.table.index[1], "right": first in right.split()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for group in sys.argv[1:] or [*GROUPS, "advice"]:
        if group == "advice":
            print(advice().round(2).to_string())
            continue
        table = pd.DataFrame.from_dict({name: judged(*case) for name, *case in GROUPS[group]()}, "index")
        print(f"{group}: {table['right'].sum()} of {len(table)}\n{table.round(2).to_string()}\n")
