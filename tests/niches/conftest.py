import anndata as ad
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def stripes():
    """Three stripes, each with its own mix of four types. Twelve genes respond in some cells."""
    rng, n_cells = np.random.default_rng(0), 1500
    positions = rng.random((n_cells, 2)) * [3, 1]
    stripe = positions[:, 0].astype(int)
    shares = np.array([[0.9, 0.1, 0, 0], [0, 0.5, 0.4, 0.1], [0.05, 0.1, 0.05, 0.8]])
    kind = (shares.cumsum(axis=1)[stripe] < rng.random((n_cells, 1))).sum(axis=1)
    obs = {"kind": pd.Categorical.from_codes(kind, ["tumour", "CD4+ T", "stroma", "b"]), "stripe": stripe}
    counts = rng.poisson(2 + 9 * np.outer(rng.random(n_cells) < 0.3, np.arange(200) < 12))
    return ad.AnnData(
        counts,
        pd.DataFrame(obs, [f"cell{number}" for number in range(n_cells)]),
        pd.DataFrame(index=[f"G{number}" for number in range(200)]),
        obsm={"spatial": positions},
    )
