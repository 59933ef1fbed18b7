"""Files that an earlier cytokey wrote."""

from pathlib import Path

import numpy as np
import pytest

import cytokey as ck
from cytokey.results import steps

FOLDER = Path(__file__).parents[1] / "stored/fitted"


@pytest.mark.parametrize("name", ["format1"])
def test_a_stored_model_still_gives_its_stored_result(name):
    stored = ck.read(FOLDER / f"{name}.h5ad")
    fresh = ck.apply(stored.copy(), FOLDER / f"{name}.cytokey").adata
    assert {step.record["do"] for step in steps(stored).values()} == {"typing", "modes", "annotate"}
    for column in ("cytokey_types", "cytokey_types_published", "cytokey_opinion_annotation"):
        assert np.mean(fresh.obs[column].astype(str) == stored.obs[column].astype(str)) >= 0.99
    # Another processor may break a tie between neighbours the other way.
    for matrix in ("cytokey_types_probabilities", "cytokey_programs_modes", "cytokey_programs_published_modes"):
        assert np.mean(np.abs(fresh.obsm[matrix].to_numpy() - stored.obsm[matrix].to_numpy()) < 1e-3) >= 0.99
