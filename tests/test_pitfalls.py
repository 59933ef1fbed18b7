"""Data as users bring it, end to end: each test is one kind of fault that has broken similar tools.

Other kinds are tested beside the code that handles them:

Normalised values, impostors in X      data/test_finding_counts.py
An unfiltered matrix                   data/test_droplets.py
A listed type is not in the sample     typing/test_refined.py    test_absent_types_get_no_cells_...
A list or a sample is not ideal        typing/test_trust.py
A type in the sample is not listed     typing/test_refined.py    test_unlisted_types_stop_at_their_ancestor_...
Scores that follow depth               modes/test_finding.py     test_two_depths_make_no_mode, test_each_mode_...
A gene set alone or among others       modes/test_finding.py     test_a_set_has_the_same_modes_...
Modes compared between conditions      modes/test_tables.py      test_conditions_are_compared_per_sample_...
Millions of cells, opened backed       scale/test_streaming.py   test_backed_data_is_read_in_blocks
"""

import gzip
import random
import socket

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cytokey as ck
from cytokey.markers import symbols

pytestmark = pytest.mark.filterwarnings("ignore:Variable names are not unique")

TYPES = {
    "epithelial": {"index": ["EPCAM", "KRT8"], "predictors": ["KRT18", "KRT19", "CDH1"]},
    "stromal": {"index": ["COL1A1", "PECAM1"], "predictors": ["DCN", "LUM", "VWF", "RGS5"]},
    "immune": {"index": ["PTPRC", "JCHAIN"], "predictors": ["CD52", "CORO1A", "HLA-DRA", "MZB1"]},
}
IMMUNE = {
    "tcell": {"index": ["CD3D", "CD3E"], "predictors": ["CD2", "LCK", "CD8B"]},
    "bcell": {"index": ["MS4A1", "CD79A"], "predictors": ["CD19", "CD79B"]},
    "macrophage": {"index": ["CD68", "C1QA"], "predictors": ["CD163", "AIF1"]},
}


def hierarchy(root=TYPES, immune=IMMUNE):
    levels = {"root": {"markers": {"types": root}}, "immune": {"markers": {"types": immune}, "parent": "immune"}}
    return {"kind": "hierarchy", "format": 1, "name": "toy", "levels": levels}


def typed(adata, spec=None, **options):
    """A typed copy, after the checks that hold for every run."""
    adata = adata.copy() if not adata.is_view else adata
    cells = adata.obs_names.tolist()
    ck.run(adata, spec or hierarchy(), **options)
    assert adata.obs_names.tolist() == cells
    assert np.isfinite(adata.obsm["cytokey_probabilities"].to_numpy()).all()
    assert not adata.obs[["cytokey", "cytokey_best", "cytokey_probability"]].isna().any(axis=None)
    return adata


def assert_same(first, second):
    assert first.obs["cytokey_best"].tolist() == second.obs["cytokey_best"].tolist()
    np.testing.assert_allclose(first.obsm["cytokey_probabilities"], second.obsm["cytokey_probabilities"], atol=2e-3)


def assert_finds_known_types(result):
    known = result.obs[result.obs["label"].isin(["epithelial", "bcell", "macrophage"])]
    assert (known["cytokey_best"].astype(str) == known["label"].astype(str)).mean() > 0.9


def rebuilt(adata, matrix=None, names=None, **var):
    var = pd.DataFrame(var, index=adata.var_names if names is None else list(names))
    return ad.AnnData(adata.X if matrix is None else matrix, obs=adata.obs[["label"]], var=var)


def matches(adata):
    return adata.uns["cytokey"]["steps"]["typing"]["tables"]["matches"].set_index("marker")


def ensembl_ids(names, suffix=""):
    """An id for each current symbol. Other names stay, as they do when users convert theirs."""
    rows = (line.split("\t") for line in (symbols.TABLES / "human_genes.tsv").read_text().splitlines())
    ids = {row[1] or row[0]: f"ENSG{row[2].split()[-1]:0>11}{suffix}" for row in rows if row[2]}
    return [ids.get(name, name) for name in names]


@pytest.fixture(scope="module")
def tissue():
    return rebuilt(ck.simulate(500))


@pytest.fixture(scope="module")
def plain(tissue):
    result = typed(tissue)
    assert_finds_known_types(result)
    return result


def test_uses_the_layer_that_is_named(tissue, plain):
    adata = rebuilt(tissue, tissue.X.log1p())
    adata.layers["umis"] = tissue.X
    assert_same(typed(adata, layer="umis"), plain)


def test_takes_fractional_counts_only_when_told(tissue):
    corrected = rebuilt(tissue, tissue.X * 0.97)
    with pytest.raises(ck.DataError, match="assume_counts"):
        typed(corrected)
    assert_finds_known_types(typed(corrected, assume_counts=True))


@pytest.mark.parametrize(
    ("names", "types"),
    [
        (["CD3E", "EPCAM"], ["Antibody Capture", "Protein Expression"]),
        (["CD3_TotalSeqB", "NegPrb1"], None),
        (["KRT8", "CD68"], ["Deprecated Codeword", "A Control Of Tomorrow"]),
    ],
)
def test_antibodies_and_controls_stay_out_of_the_rna(tissue, plain, names, types):
    loud = np.random.default_rng(0).integers(0, 5000, (tissue.n_obs, 2))
    var = {"feature_types": ["Gene Expression"] * tissue.n_vars + types} if types else {}
    assert_same(typed(rebuilt(tissue, sp.hstack([tissue.X, loud], "csr"), [*tissue.var_names, *names], **var)), plain)


def test_proteins_serve_alike_in_x_and_in_obsm(tissue):
    is_t = tissue.obs["label"].isin(["cd4t", "cd8t"]).to_numpy()
    level = np.random.default_rng(0).poisson(np.where(is_t, 200, 20))[:, None]
    spec = hierarchy(immune=IMMUNE | {"tcell": {"index": ["protein:CD3"], "predictors": ["CD2", "LCK"]}})
    types = ["Gene Expression"] * tissue.n_vars + ["Antibody Capture"]
    inside = rebuilt(tissue, sp.hstack([tissue.X, level], "csr"), [*tissue.var_names, "CD3"], feature_types=types)
    beside = tissue.copy()
    beside.obsm["protein"] = pd.DataFrame(level, tissue.obs_names, ["anti-human CD3"])
    result = typed(beside, spec)
    assert_same(result, typed(inside, spec))
    assert (result.obs["cytokey_best"][is_t] == "tcell").mean() > 0.9


def test_keeps_cells_without_counts_or_without_markers(tissue, plain):
    counts = tissue.X.toarray()
    counts[:3] = 0
    counts[3:6, tissue.var_names.isin(matches(plain).index)] = 0
    result = typed(rebuilt(tissue, counts))
    assert (result.obs[["cytokey", "cytokey_best"]][:3] == "unknown").all(axis=None)
    assert (result.obs["cytokey_best"][3:] != "unknown").all()
    assert result.obs.columns[result.obs.isna().any()].tolist() == []


@pytest.mark.parametrize("suffix", ["", ".12"])
def test_ensembl_ids_give_the_same_calls(tissue, plain, suffix):
    result = typed(rebuilt(tissue, names=ensembl_ids(tissue.var_names, suffix)))
    assert_same(result, plain)
    assert matches(result).loc["CD3E", "how"] == f"from ENSG00000198851{suffix}"


def test_mouse_data_is_mapped_and_says_so(tissue, plain):
    orthologues = {"HLA-DRA": "H2-Aa", "CD8B": "Cd8b1"}
    result = typed(rebuilt(tissue, names=[orthologues.get(name, name.title()) for name in tissue.var_names]))
    assert_same(result, plain)
    assert matches(result).loc["HLA-DRA"].tolist() == ["H2-Aa", "orthologue"]


def test_a_handful_of_accidental_matches_is_refused(tissue):
    kept = {"CD3D", "CD68", "KRT8", "DCN", "VWF", "CD19", "LUM", "CD2", "LCK"}
    adata = rebuilt(tissue, names=[name if name in kept else f"locus{i}" for i, name in enumerate(tissue.var_names)])
    with pytest.raises(ck.DataError, match=r"9 of \d+ markers .* not human or mouse symbols"):
        typed(adata, "tissue")


def test_old_mangled_and_duplicate_names_are_resolved_and_listed(tissue, plain):
    counts, column = tissue.X.toarray(), tissue.var_names.get_loc("CD3E")
    half = counts[:, [column]] // 2
    counts[:, [column]] -= half
    changed = {"JCHAIN": "IGJ", "HLA-DRA": "HLA.DRA", "AIF1": "7-Sep"}
    adata = rebuilt(tissue, np.hstack([counts, half]), [*(changed.get(n, n) for n in tissue.var_names), "CD3E"])
    macrophage = {"index": ["CD68", "C1QA"], "predictors": ["CD163", "SEPTIN7", "FCGR3", "NOSUCH1"]}
    result = typed(adata, hierarchy(immune=IMMUNE | {"macrophage": macrophage}))
    assert_same(result, plain)
    assert matches(result).query("how != 'exact'")["how"].to_dict() == {
        "JCHAIN": "previous symbol",
        "HLA-DRA": "spelling",
        "CD3E": "sum of 2 columns",
        "SEPTIN7": "Excel date",
        "FCGR3": "ambiguous: FCGR3A or FCGR3B",
        "NOSUCH1": "not on the panel",
    }


@pytest.mark.parametrize("gone", [["CD3D"], ["CD3D", "CD3E", "CD2", "LCK", "CD8B"], ["PTPRC", "JCHAIN"]])
def test_goes_on_without_markers_and_check_foresees_it(tissue, gone):
    result = typed(tissue[:, ~tissue.var_names.isin(gone)])
    status, verdict = result.uns["cytokey"]["types"]["status"], ck.check(result, hierarchy()).types["verdict"]
    lost = {"CD3D": [], "CD8B": ["tcell"], "JCHAIN": []}[gone[-1]]
    assert status.index[status == "not on the panel"].tolist() == lost
    assert verdict.index[verdict == "not on the panel"].tolist() == lost
    assert not result.obs["cytokey_best"].isin(lost).any()
    assert status["epithelial"] == "fitted"


@pytest.mark.parametrize("n_immune", [0, 1, 2, 5])
def test_a_tiny_branch_gets_no_wrong_name(tissue, n_immune):
    other = np.flatnonzero(tissue.obs["label"].isin(["epithelial", "fibroblast", "endothelial"]))
    result = typed(tissue[np.append(other, np.flatnonzero(tissue.obs["label"] == "bcell")[:n_immune])])
    named = result.obs[result.obs["cytokey"].isin(IMMUNE)]
    assert named["cytokey"].tolist() == named["label"].tolist()
    assert n_immune > 2 or named.empty
    assert (result.obs["cytokey_best"][result.obs["label"] == "epithelial"] == "epithelial").mean() > 0.9


def test_cells_between_two_siblings_stop_at_their_parent(tissue):
    counts, label = tissue.X.toarray(), tissue.obs["label"]
    t_cells, b_cells = (counts[label.isin(names)][:10] for names in (["cd4t", "cd8t"], ["bcell"]))
    blends = np.random.default_rng(0).binomial((t_cells + b_cells).astype(int), 0.5)
    result = typed(ad.AnnData(np.vstack([counts, blends]), var=tissue.var), threshold=0.9)
    calls = result.obs["cytokey"].to_numpy()
    assert np.mean(calls[-10:] == "immune") > 0.5
    assert np.mean(calls[:-10][label.isin(["cd4t", "cd8t"])] == "tcell") > 0.8


def test_local_files_and_built_ins_need_no_network(cli, tissue, tmp_path, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    ck.write(tissue, tmp_path / "in.h5ad")
    run = cli(
        "run", tmp_path / "in.h5ad", "--spec", "tissue", "-o", tmp_path / "a.csv", "--report", tmp_path / "a.html"
    )
    assert (run.status, attempts) == (0, [])


@pytest.mark.parametrize(("n_cells", "threshold"), [(1, 0.5), (2, 0.5), (5, 0), (40, 1)])
def test_no_size_or_threshold_ends_a_run(tissue, n_cells, threshold):
    assert typed(tissue[:n_cells], threshold=threshold).obs["cytokey_probability"].between(0, 1).all()


@pytest.mark.parametrize(
    "store",
    [
        lambda x: x.toarray().astype(np.float64),
        lambda x: np.asfortranarray(x.toarray().astype(np.uint16)),
        lambda x: sp.csc_matrix(x, dtype=np.float32),
        lambda x: sp.csr_array(x, dtype=np.int64),
    ],
)
def test_storage_does_not_matter(tissue, plain, store):
    assert_same(typed(rebuilt(tissue, store(tissue.X))), plain)


def test_gene_order_and_global_random_state_do_not_matter(tissue, plain):
    def state():
        return random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]  # noqa: NPY002

    np.random.seed(123)  # noqa: NPY002
    before = state()
    assert_same(typed(tissue[:, np.random.default_rng(0).permutation(tissue.n_vars)]), plain)
    assert state() == before


def test_pbmc3k_gives_the_same_calls_with_ids_shuffled_or_dense(shared):
    pbmc = ck.read(shared / "data" / "pbmc3k.h5ad")
    expected = typed(pbmc, "blood").obs["cytokey"].tolist()
    for variant in (
        rebuilt(pbmc, names=ensembl_ids(pbmc.var_names)),
        pbmc[:, np.random.default_rng(0).permutation(pbmc.n_vars)],
        rebuilt(pbmc, pbmc.X.astype(np.int16).toarray()),
    ):
        assert typed(variant, "blood").obs["cytokey"].tolist() == expected


@pytest.mark.filterwarnings("ignore:Writing zarr v2")
@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_odd_names_survive_saving(tissue, tmp_path, suffix):
    name, label = "T (naïve) [CD4+]", "T/NK, γδ"
    immune = {name: IMMUNE["tcell"] | {"label": label}, "B cell": IMMUNE["bcell"]}
    result = typed(
        rebuilt(tissue, names=[n.replace("KRT18", "KRT6A/B/C") for n in tissue.var_names]), hierarchy(immune=immune)
    )
    getattr(result, f"write_{suffix}")(tmp_path / f"a.{suffix}")
    again = ck.read(tmp_path / f"a.{suffix}")
    assert_same(again, result)
    assert name in again.obs["cytokey"].tolist()
    assert again.uns["cytokey"]["types"].loc[name, "label"] == label


def test_runs_on_a_gzipped_cosmx_export_with_both_cell_ids(tissue, plain, tmp_path):
    ids = pd.DataFrame({"fov": 1 + np.arange(tissue.n_obs) // 100, "cell_ID": 1 + np.arange(tissue.n_obs) % 100})
    ids["cell_id"] = [f"c_1_{fov}_{cell}" for fov, cell in ids.to_numpy()]
    counts = ids.join(tissue.to_df().reset_index(drop=True)).assign(SystemControl1=50)
    metadata = ids.assign(CenterX_global_px=ids.index, CenterY_global_px=0)[::-1]
    for name, table in (("exprMat", counts), ("metadata", metadata)):
        (tmp_path / f"a_{name}_file.csv.gz").write_bytes(gzip.compress(table.to_csv(index=False).encode(), 1))
    result = typed(ck.read(tmp_path), spatial=False)
    assert_same(result, plain)
    assert result.obsm["spatial"][:, 0].tolist() == ids.index.tolist()


def test_runs_on_xenium_output_with_a_new_kind_of_control(tissue, plain, tmp_path):
    matrix = sp.hstack([tissue.X, np.arange(tissue.n_obs)[:, None]], "csr")
    with h5py.File(tmp_path / "cell_feature_matrix.h5", "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(matrix, name)
        file["matrix/shape"], file["matrix/barcodes"] = matrix.shape[::-1], tissue.obs_names.tolist()
        file["matrix/features/name"] = [*tissue.var_names, "Mystery_0001"]
        file["matrix/features/feature_type"] = ["Gene Expression"] * tissue.n_vars + ["Mystery Codeword"]
    assert_same(typed(ck.read(tmp_path)), plain)


def test_command_types_a_real_cosmx_export(cli, shared, tmp_path):
    run = cli("run", shared / "data/vendor/CosMx_DBKero_Tiny", "--spec", "tissue", "-o", tmp_path / "calls.csv")
    calls = pd.read_csv(tmp_path / "calls.csv")
    assert (run.status, len(calls), calls.columns[:2].tolist()) == (0, 905, ["cell_id", "cytokey"])
    assert calls["cytokey_best"].mode()[0] == "epithelial"
