"""A simulated tissue, for trying cytokey without data."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from cytokey.errors import CytokeyError

_IMMUNE = "PTPRC CD52 CORO1A LAPTM5 CD53 CD37 SRGN"
_T = f"{_IMMUNE} CD3D CD3E CD3G CD2 TRAC IL32 LCK"
_ANTIGEN = "CD74 HLA-DRA HLA-DPA1"

# Each type's share of the cells, the niche that it prefers, and the genes that it expresses.
_TYPES = {
    "epithelial": (0.30, "nest", "EPCAM KRT8 KRT18 KRT19 KRT7 CDH1 CLDN4 ELF3 MUC1 TACSTD2"),
    "fibroblast": (0.17, "stroma", "COL1A1 COL1A2 COL3A1 DCN LUM PDGFRA FBLN1 MMP2 COL6A3"),
    "endothelial": (0.08, "vessel", "PECAM1 VWF CDH5 CLDN5 KDR FLT1 RAMP2 ESAM CLEC14A"),
    "mural": (0.04, "vessel", "RGS5 MYH11 ACTA2 NOTCH3 TAGLN MYL9 PDGFRB MCAM"),
    "plasma": (0.03, "stroma", "MZB1 JCHAIN IGHG1 IGKC XBP1 DERL3 TNFRSF17 FKBP11"),
    "cd4t": (0.10, "follicle", f"{_T} CD4 CD40LG IL7R LTB MAL TNFRSF4"),
    "cd8t": (0.08, "stroma", f"{_T} CD8A CD8B CCL5 GZMK GZMA NKG7"),
    "nk": (0.03, "stroma", f"{_IMMUNE} GNLY KLRD1 KLRF1 NCAM1 NKG7 PRF1 GZMB GZMA TYROBP"),
    "bcell": (0.07, "follicle", f"{_IMMUNE} {_ANTIGEN} MS4A1 CD79A CD79B CD19 BANK1 PAX5"),
    "macrophage": (0.10, "stroma", f"{_IMMUNE} {_ANTIGEN} CD68 CD163 C1QA C1QB C1QC MRC1 APOE AIF1 TYROBP FCER1G"),
}
_INTERFERON = "ISG15 MX1 IFIT2 IFIT3 IFI44 IFI44L OAS1 OASL RSAD2 IFI27 IFITM1 LY6E CXCL10 USP18 IFIH1 BST2"
_SILENT = "TPSAB1 CPA3 KIT CSF3R FCGR3B CXCR2 LILRA4 CLEC4C CD1C FCER1A FCN1 S100A8 FOXP3"
_N_OTHER_GENES = 300


def simulate(n_cells: int = 3000, seed: int = 0) -> AnnData:
    """Simulate raw counts of a tissue with ten cell types, and an interferon response in one region.

    It is far cleaner than real data: use it to learn the tool, not to judge it.

    Returns
    -------
    An AnnData. `obs["label"]` and `obs["interferon"]` hold the truth, `obs["sample"]` names four quadrants, and
    `obsm["spatial"]` has the positions.
    """
    if n_cells < 1:
        raise CytokeyError(f"Cannot simulate {n_cells} cells. Ask for 1 or more.")
    rng = np.random.default_rng(seed)
    positions = rng.random((n_cells, 2))
    types = _draw_types(positions, rng)
    responds = np.linalg.norm(positions - [0.75, 0.3], axis=1) < 0.25

    named = " ".join([*(genes for _, _, genes in _TYPES.values()), _INTERFERON, _SILENT]).split()
    genes = pd.Index([*dict.fromkeys(named), *(f"SIM{number}" for number in range(1, _N_OTHER_GENES + 1))])
    profiles = np.full((len(_TYPES), len(genes)), 0.02)
    profiles[:, -_N_OTHER_GENES:] = rng.lognormal(-0.7, 1, _N_OTHER_GENES)
    profiles[:, -_N_OTHER_GENES:] *= rng.lognormal(0, 0.3, (len(_TYPES), _N_OTHER_GENES))
    strength = rng.lognormal(0.8, 0.5, len(genes))
    for profile, (_, _, expressed) in zip(profiles, _TYPES.values(), strict=True):
        profile += strength * genes.isin(expressed.split())
    response = strength * genes.isin(_INTERFERON.split())

    def counts(rows: slice) -> sp.csr_matrix:
        rates = profiles[types[rows]] + responds[rows, None] * response
        rates *= rng.lognormal(0, 0.4, (len(rates), 1)) * rng.gamma(4, 1 / 4, rates.shape)
        return sp.csr_matrix(rng.poisson(rates), dtype=np.int32)

    matrix = sp.vstack([counts(slice(start, start + 10_000)) for start in range(0, n_cells, 10_000)], format="csr")
    obs = pd.DataFrame(
        {
            "label": pd.Categorical.from_codes(types, list(_TYPES)),
            "interferon": responds,
            "sample": pd.Categorical.from_codes((positions > 0.5) @ [1, 2], ["a", "b", "c", "d"]),
        },
        index=[f"cell{number}" for number in range(n_cells)],
    )
    return AnnData(matrix, obs, pd.DataFrame(index=genes), obsm={"spatial": positions * 15 * np.sqrt(n_cells)})


def _draw_types(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def near(radius: float, *centres: tuple[float, float]) -> np.ndarray:
        distances = np.linalg.norm(positions[:, None] - np.array(centres), axis=2).min(axis=1)
        return np.exp(-((distances / radius) ** 6))

    across, up = positions.T
    niches = {
        "nest": 20 * near(0.17, (0.22, 0.22), (0.72, 0.22), (0.78, 0.8)),
        "follicle": 20 * near(0.13, (0.25, 0.8)),
        "vessel": 20 * np.exp(-(((up - 0.52 - 0.05 * np.sin(8 * across)) / 0.03) ** 2)),
        "stroma": np.ones(len(positions)),
    }
    odds = np.column_stack([share * (niches[niche] + 0.15) for share, niche, _ in _TYPES.values()]).cumsum(axis=1)
    return (odds < rng.random((len(odds), 1)) * odds[:, -1:]).sum(axis=1)
