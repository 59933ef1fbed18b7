"""SpatialData stores, written and read back by spatialdata itself."""

import numpy as np
import pandas as pd
import pytest

import cytokey as ck

spatialdata = pytest.importorskip("spatialdata")
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def store(tmp_path):
    from spatialdata.models import PointsModel, ShapesModel, TableModel

    table = ck.simulate(300)
    table.obs["region"] = pd.Categorical(np.repeat(["left", "right"], 150))
    table.obs["instance"] = np.arange(300) % 150
    places = dict(zip(("left", "right"), np.split(table.obsm["spatial"], 2), strict=True))
    spatialdata.SpatialData(
        points={"transcripts": PointsModel.parse(table.obsm["spatial"])},
        shapes={name: ShapesModel.parse(xy, geometry=0, radius=5) for name, xy in places.items()},
        tables={"cells": TableModel.parse(table, list(places), "region", "instance")},
        attrs={"run": 7},
    ).write(tmp_path / "slide.zarr")
    return tmp_path / "slide.zarr"


def beside_table(store):
    files = [path for path in store.glob("*/**/*") if path.is_file() and "cells" not in path.parts]
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_results_go_back_into_the_store_and_the_rest_stays(cli, store, stream):
    before, expected = beside_table(store), ck.run(ck.simulate(300), "tissue").adata
    done = cli("run", store, "--spec", "tissue", "-o", store, "--force", stream)
    assert (done.status, done.err) == (0, "")
    again = spatialdata.read_zarr(store)
    assert again["cells"].obs["cytokey"].tolist() == expected.obs["cytokey"].tolist()
    assert (again["cells"].X != expected.X).nnz == 0
    assert (again.attrs, len(again["transcripts"]), beside_table(store)) == ({"run": 7}, 300, before)
    assert "cytokey" in spatialdata.join_spatialelement_table(again, "left", table_name="cells")[1].obs
    assert "tables/cells/obs/cytokey" in (store / "zarr.json").read_text()
    assert cli("report", store, "-o", store.with_suffix(".html")).status == 0


def test_a_subset_without_one_region_still_opens(store):
    table = ck.run(store, "tissue").adata
    ck.write(table[table.obs["region"] == "right"], store, force=True)
    assert spatialdata.read_zarr(store)["cells"].uns["spatialdata_attrs"]["region"] == ["right"]


def test_one_of_several_tables_is_named_by_its_path(store):
    whole = spatialdata.read_zarr(store)
    whole["nuclei"] = whole["cells"].copy()
    whole.write_element("nuclei")
    with pytest.raises(ck.DataError, match=r"several tables. Name one of them: .*cells, .*nuclei"):
        ck.run(store, "tissue")
    ck.write(ck.run(store / "tables/nuclei", "tissue").adata, store / "tables/nuclei", force=True)
    tables = spatialdata.read_zarr(store).tables
    assert ("cytokey" in tables["nuclei"].obs, "cytokey" in tables["cells"].obs) == (True, False)


def test_what_would_break_the_store_is_refused(store):
    with pytest.raises(ck.DataError, match="do not belong to its shapes"):
        ck.write(ck.simulate(50), store, force=True)
    with pytest.raises(ck.DataError, match=r"does not allow obs\['my types'\]"):
        ck.write(ck.run(store, "tissue", key_added="my types").adata, store, force=True)
    assert spatialdata.read_zarr(store)["cells"].n_obs == 300
