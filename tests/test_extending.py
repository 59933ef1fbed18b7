"""Another package adds a kind of step. It is built and installed into a folder that only these commands see."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import jsonschema
import numpy as np
import pytest

import cytokey as ck
from cytokey.engine import ops
from cytokey.engine.model import Output, Score
from cytokey.spec.pipeline import kind_named
from tests.spec.examples import pipeline, write

ROOT = Path(__file__).parents[1]
GENES = ["EPCAM", "KRT8"]
SPEC = pipeline(qc={"do": "share", "genes": GENES, "quantile": 0.9}, types={"do": "typing", "hierarchy": "tissue"})


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", site]
    subprocess.run(build, cwd=ROOT / "examples/cytokey-share", check=True, capture_output=True)
    with zipfile.ZipFile(next(site.glob("*.whl"))) as wheel:
        wheel.extractall(site)

    def command(*arguments, status=0):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (site, ROOT)))}
        done = subprocess.run(
            [sys.executable, "-m", "cytokey", *map(str, arguments)], env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return command


def test_its_documents_validate_and_show_in_the_schema(extended, tmp_path):
    extended("validate", write(tmp_path / "good.json", SPEC))
    wrong = pipeline(qc={"do": "share", "genes": GENES, "quantil": 0.9})
    assert "Did you mean 'quantile'" in extended("validate", write(tmp_path / "bad.json", wrong), status=1)
    validator = jsonschema.Draft202012Validator(json.loads(extended("schema", "pipeline")))
    assert (validator.is_valid(SPEC), validator.is_valid(wrong)) == (True, False)


def test_its_step_runs_is_saved_and_applies(extended, tmp_path):
    ck.write(adata := ck.simulate(500), cells := tmp_path / "cells.h5ad")
    spec, model, page = write(tmp_path / "spec.json", SPEC), tmp_path / "model", tmp_path / "page.html"
    printed = extended(
        "run", cells, "--spec", spec, "-o", tmp_path / "run.h5ad", "--save-model", model, "--report", page
    )
    assert "obs['cytokey_qc_high']" in printed
    assert "cytokey_qc_high" in page.read_text().split("<script")[0]
    extended("run", cells, "--spec", spec, "--method", "published", "-o", tmp_path / "other.csv")
    extended("apply", cells, "--model", model, "-o", tmp_path / "applied.h5ad")
    shares = adata.to_df()[GENES].sum(axis=1) / adata.to_df().sum(axis=1)
    for name in ("run", "applied"):
        result = ck.read(tmp_path / f"{name}.h5ad")
        np.testing.assert_allclose(result.obs["cytokey_qc_share"], shares, atol=1e-6)
        assert result.obs["cytokey_qc_high"].sum() == 50

    # Without the package, results still open, and the model says what it lacks.
    ck.write(result, tmp_path / "table.csv")
    assert "cytokey_qc_high" in (tmp_path / "table.csv").read_text()
    with pytest.raises(ck.CytokeyError, match=r"'share' is not known.*If another package adds it, install that"):
        ck.Model.load(model)


@pytest.mark.parametrize("do", ["share", "this", "cytokey.steps.typing", "typing.refined", "os:system"])
def test_a_document_names_only_what_is_installed(do):
    with pytest.raises(ck.DocumentError, match="is not known"):
        ck.load(pipeline(one={"do": do}))
    assert "this" not in sys.modules


@ops.operation
def across(cells):
    return cells.obs["spatial/x"].to_numpy()


class PlaceStep(ck.spec.Step):
    do: Literal["place"]

    def compile(self, name, builder):
        return builder.add(name, lambda context: Output({"x": Score(across())}), {}, ("spatial/x",))


def test_an_applied_step_gets_the_columns_that_it_declared(monkeypatch):
    entry = SimpleNamespace(load=lambda: PlaceStep)
    monkeypatch.setattr("cytokey.spec.pipeline._entry_points", lambda: {"place": entry})
    model, other = ck.run(ck.simulate(50), pipeline(one={"do": "place"})).model, ck.simulate(40, seed=1)
    np.testing.assert_array_equal(ck.apply(other, model).adata.obs["cytokey_x"], other.obsm["spatial"][:, 0])
    kind_named.cache_clear()
