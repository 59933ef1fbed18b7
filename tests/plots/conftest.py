import shutil
from itertools import count

import anndata as ad
import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot as plt

import cytokey as ck
from tests.plots.browsing import Report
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


@pytest.fixture
def unsure(tissue):
    """With probabilities from 0.3 up, so that a threshold matters."""
    tissue.obsm["cytokey_types_probabilities"] *= np.linspace(0.3, 1, tissue.n_obs, dtype=np.float32)[:, None]
    ck.set_threshold(tissue, 0.5)
    return tissue


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def tab():
    """One tab of Chromium, without a network."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True)
        page.set_default_timeout(15_000)
        yield page


@pytest.fixture
def opened(tab, tmp_path):
    """Writes and opens reports. None may cause an error, ask for anything, or run a user's text."""
    faults, requests, numbers = [], [], count()
    listeners = {
        "console": lambda message: message.type == "error" and faults.append(message.text),
        "pageerror": lambda error: faults.append(str(error)),
        "request": lambda request: requests.append(request.url),
    }

    def open_report(adata, **options):
        tab.goto(ck.write_report(adata, tmp_path / f"{next(numbers)}.html", **options).as_uri())
        tab.wait_for_selector("#tree button", state="attached")
        return Report(tab)

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_report
    assert tab.evaluate("window.ran") is None
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []
    assert [url for url in requests if not url.startswith(("data:", "blob:", tmp_path.as_uri()))] == []
