import anndata as ad
import pytest

import cytokey as ck


@pytest.fixture(scope="session")
def pbmc(shared):
    return ad.read_h5ad(shared / "data/pbmc3k.h5ad")


@pytest.fixture(scope="session")
def typed_pbmc(pbmc):
    return ck.run(pbmc.copy(), "blood").adata
