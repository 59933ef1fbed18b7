import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from benchmarks import modes_quality as quality

pytestmark = [pytest.mark.usefixtures("shared"), pytest.mark.filterwarnings("ignore::cytokey.registry.ImportNote")]


@pytest.mark.parametrize(
    ("name", "collection", "file"),
    [
        ("pbmc3k", "hallmark", "h.all"),
        ("breast_cancer_wu", "hallmark", "h.all"),
        ("pbmc_kang_stim", "kegg", "c2.cp.kegg"),
    ],
)
def test_published_modes_are_the_originals(shared, name, collection, file):
    ours = quality.modes_of(quality.read(name), shared / f"data/gene_sets/{file}.v7.4.symbols.gmt", "published")
    original = quality.reference_modes(name, collection)
    common = ours.columns.intersection(original.columns)
    assert len(common) / len(ours.columns.union(original.columns)) >= 0.9
    assert min(np.corrcoef(ours[mode], original[mode])[0, 1] for mode in common) >= 0.999


@pytest.mark.parametrize("name", quality.WITH_REFERENCE)
def test_published_annotation_is_the_originals(shared, name):
    adata = quality.read(name)
    ck.annotate(adata, quality.PANGLAODB, method="published")
    original = pd.read_csv(shared / f"bench/reference/annotate_{name}_panglaodb.csv.gz")["cell_type"]
    assert np.mean(adata.obs["cytokey_annotation"].to_numpy() == original) >= 0.85


@pytest.mark.parametrize("name", quality.WITH_REFERENCE)
def test_depth_alone_makes_no_modes(name):
    real = quality.read(name)
    assert max(quality.modes_of(quality.depth_only(real, seed)).shape[1] for seed in range(3)) <= 1


@pytest.mark.parametrize("name", quality.WITH_REFERENCE)
def test_the_originals_clear_modes_are_kept(name):
    adata = quality.read(name)
    kept = quality.kept_cases(quality.reference_modes(name), quality.modes_of(adata), adata.obs["label"])
    assert np.mean(kept) >= 0.8


def test_interferon_response_within_types_follows_stimulation():
    found = list(quality.interferon_within(quality.read("pbmc_kang_stim"), ("monocyte", "tcell"), "refined"))
    assert [row["AUC"] > 0.95 for row in found] == [True, True]


def test_panglaodb_by_species_and_organ(cli, shared, tmp_path):
    data, out = shared / "data/mouse_brain_zeisel.h5ad", tmp_path / "types.csv"
    done = cli("annotate", data, "--spec", quality.PANGLAODB, "--species", "mouse", "--organ", "Brain", "-o", out)
    assert done.status == 0, done.err
    is_astrocyte = quality.read("mouse_brain_zeisel").obs["label"].str.startswith("Astro").to_numpy()
    assert (pd.read_csv(out)["cytokey_annotation"][is_astrocyte] == "Astrocytes").mean() > 0.9


def test_the_type_of_most_cells_is_not_dropped():
    adata = quality.read("pdac_moncada")
    ck.annotate(adata, quality.PANGLAODB, organs="Pancreas")
    names = adata.obs["cytokey_annotation"][adata.obs["label"].str.startswith("Ductal")]
    assert np.mean(names == "Ductal cells") > 0.8
