import anndata as ad
import pytest

import cytokey as ck
from cytokey.engine import study
from tests.scale.checks import PIPELINE

BLOCK_CELLS = 250


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(study, "BLOCK_CELLS", BLOCK_CELLS)


@pytest.fixture(scope="session")
def fitted():
    """A run in memory, which every other way of running must agree with."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study, "BLOCK_CELLS", BLOCK_CELLS)
        return ck.run(ck.simulate(1200), PIPELINE)


@pytest.fixture
def tissue(fitted):
    """The same cells, without results."""
    adata = fitted.adata
    obs, spatial = adata.obs[["label", "sample"]].copy(), adata.obsm["spatial"]
    return ad.AnnData(adata.X.copy(), obs, adata.var.copy(), obsm={"spatial": spatial})


@pytest.fixture
def h5ad(tissue, tmp_path):
    ck.write(tissue, tmp_path / "tissue.h5ad")
    return tmp_path / "tissue.h5ad"
