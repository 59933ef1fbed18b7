"""The step, the command, saved results and plots give what `ck.compare` does."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.engine import study as engine
from cytokey.io.sample_sheet import add_sample_sheet
from cytokey.steps.compare.result import CompareResult

DESIGN = {"samples": "sample", "pairs": "donor"}


def assert_same(found, expected):
    for name in ("shares", "pathways", "genes"):
        pd.testing.assert_frame_equal(found.tables[name], expected.tables[name], atol=1e-5, check_dtype=False)


@pytest.fixture(scope="module")
def piped(study):
    steps = {
        "types": {"do": "typing", "hierarchy": study.hierarchy},
        "changes": {"do": "compare", "condition": "side", "gene_sets": study.sets, **DESIGN},
    }
    return ck.run(study.raw.copy(), {"kind": "pipeline", "format": 1, "name": "study", "steps": steps})


def test_the_step_gives_what_the_function_does(study, piped):
    assert_same(piped.steps["changes"], ck.compare(piped.adata[:], "side", gene_sets=study.sets, **DESIGN))
    assert "drug against control" in str(piped)


def test_a_model_compares_the_data_that_it_is_applied_to_or_nothing(study, piped, tmp_path):
    piped.model.save(tmp_path / "model")
    three = study.raw[study.raw.obs["donor"] < "d3"].copy()
    assert len(ck.apply(three, tmp_path / "model").steps["changes"].samples) == 6
    with pytest.warns(UserWarning, match="'changes' was left out.*all have 'drug'"):
        assert list(ck.apply(three[three.obs["side"] == "drug"].copy(), piped.model).steps) == ["types"]


def test_a_faulty_design_is_refused_before_any_typing(study, piped):
    adata = study.raw.copy()
    with pytest.raises(ck.DataError, match="confounds"):
        ck.run(adata, piped.model.document, pairs="sample")
    assert not adata.uns


def test_a_shuffled_study_streamed_in_small_blocks_gives_the_same(study, typed, tmp_path, monkeypatch):
    ck.write(typed[np.random.default_rng(0).permutation(typed.n_obs)].copy(), tmp_path / "typed.h5ad")
    monkeypatch.setattr(engine, "BLOCK_CELLS", 700)
    assert_same(ck.compare(tmp_path / "typed.h5ad", "side", gene_sets=study.sets, **DESIGN), study.found)


def test_shares_need_no_counts(study, typed):
    del typed.X
    pd.testing.assert_frame_equal(ck.compare(typed, "side", **DESIGN).shares, study.found.shares)


@pytest.mark.parametrize("has_sets", [True, False])
def test_a_comparison_is_saved_with_the_data_and_knows_a_subset(study, typed, tmp_path, has_sets):
    found = ck.compare(typed, "side", gene_sets=study.sets if has_sets else None, **DESIGN)
    ck.write(typed, tmp_path / "out.h5ad")
    again = ck.read(tmp_path / "out.h5ad")
    assert str(CompareResult.find(again)) == str(found)
    assert "Compare again" in str(CompareResult.find(again[:900]))


def test_the_command_writes_a_file_for_each_table(study, typed, tmp_path, cli):
    typed.obs["side"] = typed.obs["side"].replace("drug", "=drug")
    typed.write(tmp_path / "typed.h5ad")
    ck.save(ck.load(study.sets), tmp_path / "sets.json")
    command = "compare", tmp_path / "typed.h5ad", "--condition", "side", "--pairs", "donor", "-o", tmp_path / "out.csv"
    done = cli(*command, "--gene-sets", tmp_path / "sets.json")
    assert "=drug against control" in done.out
    for name, file in (("shares", "out.csv"), ("pathways", "out_pathways.csv"), ("genes", "out_genes.csv")):
        table = pd.read_csv(tmp_path / file)
        np.testing.assert_allclose(table["effect"], study.found.tables[name]["effect"], atol=1e-6)
        assert set(table["condition"]) == {"'=drug"}
    (tmp_path / "out.csv").unlink()
    assert "out_pathways.csv" in cli(*command).err
    assert cli(*command, "--force").status == 0
    assert pd.read_csv(tmp_path / "out_pathways.csv").empty


SHEET = "sample,side,donor\n" + "".join(f"d{n}{side},{side},d{n}\n" for n in range(2) for side in ("control", "drug"))


@pytest.mark.parametrize(
    "sheet",
    [
        SHEET,
        "Our study\n\n"
        + SHEET.replace(",", ";").replace("sample;side", "Name;SIDE").replace("drug;d1", "Drug;d1")
        + ";;\n",
    ],
)
def test_the_command_types_a_file_for_each_sample_and_reads_their_sheet(study, tmp_path, cli, sheet):
    files = [tmp_path / f"d{n}{side}.h5ad" for n in range(2) for side in ("control", "drug")]
    for file in files:
        part = study.raw[study.raw.obs["sample"] == file.stem]
        ad.AnnData(part.X, part.obs[[]], part.var).write(file)
    (tmp_path / "sheet.csv").write_text(sheet)
    ck.save(ck.load(study.hierarchy), tmp_path / "types.json")
    options = (
        "--condition",
        "side",
        "--pairs",
        "donor",
        "--sample-sheet",
        tmp_path / "sheet.csv",
        "--spec",
        tmp_path / "types.json",
    )
    assert cli("compare", *files, *options, "-o", tmp_path / "out.h5ad").status == 0
    found = CompareResult.find(ck.read(tmp_path / "out.h5ad"))
    assert found.samples["side"].to_dict() == {file.stem: file.stem[2:] for file in files}
    assert found.shares.set_index("type")["effect"]["cd4"] == pytest.approx(-1, abs=0.35)
    (tmp_path / "sheet.csv").write_text(sheet.replace("d1drug", "d9drug"))
    assert "no row for d1drug" in cli("compare", *files, *options).err


def test_plots_show_the_tables(study):
    found = study.found
    bars = ck.pl.composition(found.adata, depth=1).containers
    np.testing.assert_allclose([bar.get_height() for bar in bars[0]], 100 * found.composition(1)["t"])
    tree = ck.pl.shares(found)
    assert [text.get_text() for text in tree.texts if text.get_weight() == "bold"] == ["t", "cd4"]
    heat = ck.pl.pathways(found, gene_sets=["rises", "falls"])
    column = [label.get_text() for label in heat.get_xticklabels()].index("mono")
    assert heat.images[0].get_array()[:, column].tolist() == pytest.approx([2, -2], abs=0.15)
    assert heat.collections[-1].get_offsets().tolist() == [[column, 0], [column, 1]]
    plt.close("all")


def test_a_comparison_is_stale_once_its_conditions_change_and_not_for_empty_droplets(typed):
    typed.obs["cytokey_droplet"], typed.uns["cytokey"]["droplets"] = np.arange(typed.n_obs) % 9 == 0, "cytokey_droplet"
    found = ck.compare(typed, "side", **DESIGN)
    assert "Compare again" not in str(found)
    typed.obs["side"] = typed.obs["side"].to_numpy()[::-1]
    assert "Compare again" in str(found)


@pytest.mark.parametrize(
    ("dose", "expected"),
    [("0,25", 0.25), ("\uff14\uff12", 42), ("1,500", "thousands"), ("#DIV/0!", "among the numbers")],
)
def test_a_sheets_numbers_are_read_right_or_refused(tmp_path, dose, expected):
    obs, path = pd.DataFrame({"slide": list("abcd")}), tmp_path / "sheet.csv"
    path.write_text(f"dose;Sample\n1;a\n2;b\n3;c\n{dose};d\n")
    if isinstance(expected, str):
        with pytest.raises(ck.DataError, match=expected):
            add_sample_sheet(obs, path, "sample", ["dose"])
    else:
        assert add_sample_sheet(obs, path, "sample", ["dose"]) == "slide"
        assert obs["dose"].tolist() == [1, 2, 3, expected]


def test_a_decimal_comma_that_splits_a_sheets_cell_is_refused(tmp_path):
    (path := tmp_path / "sheet.csv").write_text("sample,dose\na,1\nb,2,5\n")
    with pytest.raises(ck.DataError, match="line 3: there is no column for '5'"):
        add_sample_sheet(pd.DataFrame({"slide": list("ab")}), path, None, ["dose"])


@pytest.mark.parametrize("own", [[1, 2], [1.0, 2.0], ["1", "2"], pd.Categorical([1, 2])])
def test_a_sheet_may_repeat_the_datas_numbers_but_not_change_them(tmp_path, own):
    obs, path = pd.DataFrame({"slide": list("ab"), "donor": own}), tmp_path / "sheet.csv"
    path.write_text("sample,donor\na,2\nb,1\n")
    with pytest.raises(ck.DataError, match="has its own 'donor'"):
        add_sample_sheet(obs, path, None, ["donor"])
    path.write_text("sample,donor\na,1\nb,2\n")
    add_sample_sheet(obs, path, None, ["donor"])
    assert obs["donor"].tolist() == [1, 2]


def test_a_sheets_empty_column_is_called_empty(tmp_path):
    (path := tmp_path / "sheet.csv").write_text("sample,Dose,sex\na,,f\nb,,m\n")
    with pytest.raises(ck.DataError, match=r"The column 'dose' of .* is empty"):
        add_sample_sheet(pd.DataFrame({"slide": list("ab")}), path, None, ["dose"])


def test_a_large_effect_is_drawn_at_its_value(study, typed):
    found = ck.compare(typed, "side", **DESIGN)
    found.shares.loc[found.shares["type"] == "cd4", ["low", "effect", "high"]] = -9, -8, -7
    ax = ck.pl.shares(found)
    ticks = [float(label.get_text()) for label in ax.get_xticklabels()]
    drawn = np.polyval(np.polyfit(ax.get_xticks(), ticks, 1), ax.collections[-1].get_offsets()[:, 0])
    assert drawn.min() == pytest.approx(-8)
    plt.close(ax.figure)
