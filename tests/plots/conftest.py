import anndata as ad
import matplotlib
import pytest
from matplotlib import pyplot as plt

import cytokey as ck
from tests.plots.sample import PIPELINE

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def fresh():
    """A run on a simulated tissue. Tests must not change it."""
    return ck.run(ck.simulate(1200), PIPELINE)


@pytest.fixture(scope="session")
def saved(fresh, tmp_path_factory):
    path = tmp_path_factory.mktemp("result") / "tissue.h5ad"
    fresh.adata.write_h5ad(path)
    return path


@pytest.fixture(scope="session")
def stored(saved):
    return ad.read_h5ad(saved)


@pytest.fixture
def tissue(stored):
    """The result as read back from its file."""
    return stored.copy()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
