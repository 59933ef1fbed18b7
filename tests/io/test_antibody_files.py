"""Cell tables and FCS files."""

import sys

import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.data.opening import open_data
from cytokey.markers.channels import are_antibodies, target_of

TARGETS = ["CD3", "CD4", "PanCK", "Tox"]
VALUES = np.array([[1.5, 0, -2, 7], [30, 4.25, 5, 0], [0, 1, 2, 3]])
LAYOUTS = {
    "plain": ("{}", ["cell_id", "x", "y", "area", "sample_id"]),
    "QuPath": ("Cell: {} mean", ["Object ID", "Centroid X µm", "Centroid Y µm", "Cell: Area", "Image"]),
    "QuPath 0.5": ("{}: Cell: Mean", ["Object ID", "Centroid X px", "Centroid Y px", "Nucleus: Length µm", "Image"]),
    "CODEX": ("{} - T cells:Cyc_16_ch_4", ["cell_id:cell_id", "X:X", "Y:Y", "size:size", "region:region"]),
    "steinbock": ("141Pr_{}", ["Object", "centroid-1", "centroid-0", "axis_major_length", "Image"]),
    "mass tags": ("{}(Er170)Di", ["label", "X_centroid", "Y_centroid", "cellSize", "Point"]),
}


def written(path, layout="plain", **more):
    pattern, about = LAYOUTS[layout]
    table = pd.DataFrame(dict(zip(about, ([7, 8, 9], [1, 2, 3], [4, 5, 6], [50.5, 60, 70], list("aab")), strict=True)))
    table[[pattern.format(target) for target in TARGETS]] = VALUES
    table.assign(**more).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_table_gives_channels_places_and_slides(tmp_path, layout):
    adata = ck.read(written(tmp_path / "cells.csv", layout))
    assert (adata.n_vars, list(adata.obs_names), list(adata.obs["slide"])) == (0, ["7", "8", "9"], ["a", "a", "b"])
    assert list(adata.obsm["protein"]) == TARGETS
    np.testing.assert_array_equal(adata.obsm["protein"], VALUES)
    np.testing.assert_array_equal(adata.obsm["spatial"], [[1, 4], [2, 5], [3, 6]])


def test_the_mean_of_the_whole_cell_goes_before_other_measurements(tmp_path):
    more = {"Nucleus: CD3 mean": 9.0, "Cell: CD3 max": 9.0, "Cell: CD4 std dev": 9.0, "Nucleus: FoxP3 mean": 8.0}
    table = ck.read(written(tmp_path / "cells.csv", "QuPath", **more, Quality=1.0)).obsm["protein"]
    assert list(table) == [*TARGETS, "FoxP3"]
    np.testing.assert_array_equal(table[TARGETS], VALUES)


def test_a_row_of_totals_is_no_cell(tmp_path):
    path = written(tmp_path / "cells.csv")
    path.write_text(path.read_text() + "Total,6,15,180.5,,31.5,5.25,5,10\n")
    assert list(ck.read(path).obs_names) == ["7", "8", "9"]


def test_a_missing_intensity_is_refused_with_its_place(tmp_path):
    with pytest.raises(ck.DataError, match="row 2 below the header has nothing in 'CD4'"):
        ck.read(written(tmp_path / "cells.csv", CD4=[1, np.nan, 2]))


@pytest.mark.parametrize(
    ("channel", "target"),
    [("Cd112Di_CD45", "CD45"), ("CD112", "CD112"), ("CD8 PE-Cy7", "CD8"), ("HLA-DR BV421-A", "HLA-DR"), ("APC", "APC")],
)
def test_tags_are_taken_off(channel, target):
    assert target_of(channel) == target


def test_genes_that_are_named_like_antibodies_stay_genes():
    assert not are_antibodies(["CD4", "CD14", "CD19", "CD3E", "CD8A"])
    assert not are_antibodies(["CD45", "CD20", "PTPRC", "MS4A1", "LYZ"])
    assert are_antibodies(["CD45", "CD20", "CD4", "GATA3"])


def test_fcs_is_named_by_stain_and_compensated(tmp_path):
    flowio, path = pytest.importorskip("flowio"), tmp_path / "tube.fcs"
    true = np.array([[100.0, 0], [0, 200], [-5, 30]])
    events = np.column_stack([[1, 2, 3], [9, 9, 9], true @ [[1, 0.2], [0.1, 1]], [4, 4, 4]])
    names, stains = ["Time", "FSC-A", "FITC-A", "PE-A", "PE-H"], ["", "", "CD3 FITC", "CD19", "CD19"]
    with path.open("wb") as file:
        flowio.create_fcs(file, events.ravel(), names, stains, {"spillover": "2,FITC-A,PE-A,1,0.2,0.1,1"})
    adata = ck.read(path)
    assert (list(adata.obsm["protein"]), list(adata.obs)) == (["CD3", "CD19"], ["Time", "FSC-A", "PE-H"])
    np.testing.assert_allclose(adata.obsm["protein"], true, atol=1e-4)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ck.DataError, match="cannot be read as an FCS file"):
        ck.read(path)


def test_fcs_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "flowio", None)
    (tmp_path / "tube.fcs").touch()
    with pytest.raises(ck.DataError, match=r"cytokey\[fcs\]"):
        ck.read(tmp_path / "tube.fcs")


def test_columns_of_mean_intensity_are_antibodies_whatever_their_targets(tmp_path):
    targets = ["CD4", "FOXP3", "CD68", "CD163", "MHC class II"]
    table = pd.DataFrame(np.arange(15).reshape(3, 5) + 0.5, columns=[f"Cell: {name} mean" for name in targets])
    table.assign(Class="Tumor").to_csv(tmp_path / "cells.csv", index=False)
    assert list(ck.read(tmp_path / "cells.csv").obsm["protein"]) == targets


def test_a_few_common_names_among_genes_make_no_antibodies():
    assert not are_antibodies(["CD3", "CD8", "CD20", "CD16", "CD45", "CD14", "NKG7", "GNLY", "LYZ"])


@pytest.mark.parametrize(
    "spelling",
    [
        "BV421 {}",
        "{} (UCHT1)",
        "X170Er_{}",
        "PE-Cy7 {}",
        "Comp-FITC-A :: {}",
        "FJComp-BL1-A :: {}",
        "{} - TRITC",
        "{} Cell Exp",
        "{} Spark Blue 550",
        "anti-{} APC/Fire 750",
    ],
)
def test_dyes_clones_and_metals_may_stand_on_either_side(tmp_path, spelling):
    pd.DataFrame(VALUES[:, :3], columns=map(spelling.format, TARGETS[:3])).to_csv(tmp_path / "cells.csv", index=False)
    assert list(ck.read(tmp_path / "cells.csv").obsm["protein"]) == TARGETS[:3]


@pytest.mark.parametrize("channel", ["PD-1 (CD279)", "Leu-4 (CD3)", "PE-Cy7-A", "Alexa Fluor 700-A", "PECAM1", "B7-H7"])
def test_what_only_looks_like_a_tag_stays(channel):
    assert target_of(channel) == channel


def test_a_table_may_be_said_to_hold_antibodies(tmp_path):
    pd.DataFrame(VALUES, columns=["SOX10", "GFAP", "OLIG2", "area"]).to_csv(tmp_path / "cells.csv", index=False)
    adata = ck.read(tmp_path / "cells.csv", antibodies=True)
    assert (list(adata.obsm["protein"]), list(adata.obs)) == (["SOX10", "GFAP", "OLIG2"], ["area"])
    np.testing.assert_array_equal(adata.obsm["protein"], VALUES[:, :3])


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_a_wide_table_is_read_without_warnings(tmp_path):
    path = written(tmp_path / "cells.csv", "QuPath")
    wide = pd.DataFrame(0.5, range(3), [f"Cell: CD{n} {of}" for n in range(10, 130) for of in ("mean", "max")])
    pd.concat([pd.read_csv(path), wide], axis=1).to_csv(path, index=False)
    adata = ck.read(path)
    assert (adata.obsm["protein"].shape[1], len(adata.obs.filter(like="max").columns)) == (124, 120)


def test_fcs_as_instruments_write_it(tmp_path):
    """The stain is on the height alone, two channels have one stain, and the data is said to end a byte too late."""
    flowio, path = pytest.importorskip("flowio"), tmp_path / "tube.fcs"
    names, stains = ["HDR-T", "FL2-H", "FL2-A", "FL3-H", "FL4-H"], ["", "CD4 PE", "", "empty", "empty"]
    with path.open("wb") as file:
        flowio.create_fcs(file, np.arange(10.0), names, stains)
    content = path.read_bytes()
    end = str(len(content) - 1).encode()
    path.write_bytes(content.replace(end, str(len(content)).encode()) + b"0")
    adata = ck.read(path)
    assert list(adata.obs) == ["HDR-T", "FL2-A"]
    assert adata.obsm["protein"].to_dict("list") == {"CD4": [1, 6], "empty FL3-H": [3, 8], "empty FL4-H": [4, 9]}


def test_ids_that_start_again_in_each_image_get_its_name(tmp_path):
    adata = ck.read(written(tmp_path / "cells.csv", "steinbock", Object=[1, 2, 1]))
    assert list(adata.obs_names) == ["a_1", "a_2", "b_1"]


@pytest.mark.parametrize(
    ("more", "slides"),
    [
        ({"Region": [1, 2, 1]}, ["a_1", "a_2", "b_1"]),
        ({"ROI": ["Polygon", "Geometry", "Ellipse"]}, ["a", "a", "b"]),
        *(({"Image": "a", name: list("xyy")}, list("xyy")) for name in ("Image Location", "Sample Name", "Slide ID")),
    ],
)
def test_images_are_told_apart_by_all_that_names_them(tmp_path, more, slides):
    assert list(ck.read(written(tmp_path / "cells.csv", "QuPath", **more)).obs["slide"]) == slides


def test_two_tables_may_number_their_images_alike(tmp_path):
    paths = [written(tmp_path / f"{name}.csv", "CODEX", **{"region:region": 1}) for name in ("left", "right")]
    assert list(open_data(paths).obs["slide"]) == ["left_1"] * 3 + ["right_1"] * 3


def test_a_cell_lies_in_the_middle_of_its_box(tmp_path):
    table = pd.DataFrame(VALUES, columns=TARGETS).assign(XMin=[0, 2, 4], XMax=[2, 4, 8], YMin=10, YMax=20)
    table.to_csv(tmp_path / "cells.csv", index=False)
    np.testing.assert_array_equal(ck.read(tmp_path / "cells.csv").obsm["spatial"], [[1, 15], [3, 15], [6, 15]])


def test_a_channel_of_a_spreadsheets_errors_is_refused_and_not_dropped(tmp_path):
    with pytest.raises(ck.DataError, match="row 1 below the header has nothing in 'CD4'"):
        ck.read(written(tmp_path / "cells.csv", CD4=["#N/A", "#N/A", 2]))
