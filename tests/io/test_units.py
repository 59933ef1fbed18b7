"""Readers record the unit of the coordinates where the files show it, and only there."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import zarr

import cytokey as ck
from cytokey.data.opening import open_data


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("folder", "unit"),
    [("Xenium_small", "µm"), ("MERSCOPE_small", "µm"), ("S01_prot", "0.12 µm"), ("CosMx_small", "px")],
)
def test_instruments(shared, folder, unit):
    assert ck.read(shared / "data/vendor" / folder).uns["spatial_unit"] == unit


@pytest.mark.parametrize(
    ("row_height", "scales", "unit"),
    [(np.sqrt(3), "{}", "0.5 µm"), (1, "{}", "px"), (1, '{"microns_per_pixel": 0.27}', "0.27 µm"), (1, "{", "px")],
)
def test_visium_by_its_honeycomb_or_its_scale_factors(tmp_path, row_height, scales, unit):
    rows, columns = np.array([(row, column) for row in range(4) for column in range(row % 2, 8, 2)]).T
    barcodes = pd.Series([f"AC{'GT'[row % 2]}{row}{column}-1" for row, column in zip(rows, columns, strict=True)])
    for folder in (matrix := tmp_path / "filtered_feature_bc_matrix", tmp_path / "spatial"):
        folder.mkdir()
    scipy.io.mmwrite(matrix / "matrix.mtx", sp.coo_array(np.ones((2, len(rows)), int)))
    (matrix / "barcodes.tsv").write_text("\n".join(barcodes))
    (matrix / "genes.tsv").write_text("ENSG1\tCD3E\nENSG2\tEPCAM")
    spots = pd.DataFrame(
        {"in_tissue": 1, "row": rows, "col": columns, "y": 100 * row_height * rows, "x": 100 * columns}
    )
    spots.set_index(barcodes).to_csv(tmp_path / "spatial/tissue_positions_list.csv", header=False)
    (tmp_path / "spatial/scalefactors_json.json").write_text(scales)
    assert ck.read(tmp_path).uns["spatial_unit"] == unit


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("reader", "unit"), [("xenium", "µm"), ("dbit", None)])
def test_spatialdata_by_its_instrument(tmp_path, reader, unit):
    zarr.open_group(store := tmp_path / "slide.zarr", mode="w", attributes={"spatialdata_io_reader": reader})
    ad.AnnData(np.ones((2, 2)), obsm={"spatial": np.eye(2)}).write_zarr(store / "tables/cells")
    assert [open_data(store, stream=stream).uns.get("spatial_unit") for stream in (False, True)] == [unit, unit]


@pytest.mark.parametrize(("second", "joined"), [("µm", "µm"), ("px", None), (None, None)])
def test_joined_slides_keep_only_a_unit_that_all_have(tmp_path, second, joined):
    for name, unit in (("a", "µm"), ("b", second)):
        ad.AnnData(np.ones((2, 2)), uns={"spatial_unit": unit} if unit else {}).write_h5ad(tmp_path / f"{name}.h5ad")
    assert open_data(sorted(tmp_path.iterdir())).uns.get("spatial_unit") == joined
