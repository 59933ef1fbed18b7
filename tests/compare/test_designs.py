"""What is a sample, what is compared with what, and what cannot be."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import cytokey as ck

USUAL = {"a": 500, "b": 300, "c": 200, "d": 200, "e": 100}


def cells(fold=None, **facts):
    """A sample for each row of the facts, with `fold` times the usual cells of type a."""
    rng, samples = np.random.default_rng(0), pd.DataFrame(facts).reset_index(names="sample")
    rates = np.tile(list(USUAL.values()), (len(samples), 1)).astype(float)
    rates[:, 0] *= 1 if fold is None else np.array(fold)
    sizes = rng.poisson(rates)
    obs = samples.loc[samples.index.repeat(sizes.sum(axis=1))].reset_index(drop=True)
    return AnnData(obs=obs.assign(label=np.repeat(np.tile(list(USUAL), len(samples)), sizes.ravel())).rename(index=str))


def compare(adata, **options):
    return ck.compare(adata, "side", groups="label", **{"samples": "sample"} | options)


def effects_on_a(found):
    return found.shares.query("type == 'a'").set_index("condition")["effect"].to_dict()


def findings(found):
    return found.shares.query("p_adjusted < 0.05")["type"].tolist()


def test_two_samples_a_side_will_do_and_a_large_rise_moves_no_other_type():
    found = compare(cells([1, 1, 8, 8], side=list("xxyy")))
    assert findings(found) == ["a"]
    np.testing.assert_allclose(found.shares["effect"], [3, 0, 0, 0, 0], atol=0.3)
    assert (found.shares["share"] < found.shares["reference_share"] / 2).sum() == 4


def test_each_condition_is_set_against_the_one_named_like_a_control():
    adata = cells([2, 2, 1, 1, 0.5, 0.5], side=np.repeat(["high", "Vehicle", "low"], 2))
    assert effects_on_a(compare(adata)) == pytest.approx({"high": 1, "low": -1}, abs=0.2)
    assert effects_on_a(compare(adata, reference="low")) == pytest.approx({"high": 2, "Vehicle": 1}, abs=0.2)


def test_numbers_are_a_scale_unless_one_is_the_reference():
    adata = cells(2 ** np.array([0, 0, 1, 1, 2, 2]), side=[0.0, 0, 10, 10, 20, 20])
    assert effects_on_a(compare(adata)) == pytest.approx({"side": 0.1}, abs=0.01)
    for reference in (0, 0.0, "0"):
        assert effects_on_a(compare(adata, reference=reference)) == pytest.approx({"10": 1, "20": 2}, abs=0.2)


@pytest.mark.parametrize("sex", [list("fffmfmmm"), [0, 0, 0, 1, 0, 1, 1, 1]])
def test_a_covariate_takes_what_is_its_own(sex):
    adata = cells([1, 1, 1, 4, 1, 4, 4, 4], side=list("xxxxyyyy"), sex=sex)
    assert effects_on_a(compare(adata))["y"] > 0.7
    assert effects_on_a(compare(adata, covariates="sex"))["y"] == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize("options", [{"pairs": "donor"}, {"samples": "donor"}, {"samples": None, "pairs": "donor"}])
def test_pairs_show_what_donors_hide_even_if_one_is_incomplete(options):
    fold = np.repeat([0.2, 1, 5, 0.5, 3], 2) * np.tile([1, 1.6], 5)
    adata = cells(fold[:9], side=list("xyxyxyxyx"), donor=list("112233445"), sex=list("ffmmffmmf"))
    assert findings(compare(adata)) == []
    found = compare(adata, covariates=["sex"], **options)
    assert findings(found) == ["a"]
    assert "Without a partner in obs['donor']" in found.caveats[0]


def test_one_donor_on_both_sides_does_not_silence_the_others():
    adata = cells([1, 1, 1, 1, 3, 3, 3, 3], side=list("xxxxyyyy"), donor=list("12341567"))
    assert findings(compare(adata, samples="donor")) == ["a"]


@pytest.mark.parametrize(
    ("sides", "samples", "why"),
    [("xxyy", None, "not replicates"), ("xy", "sample", "two samples"), ("xxxy", "sample", "two samples")],
)
def test_without_replicates_there_are_effects_and_a_reason(sides, samples, why):
    found = compare(cells([4 if side == "y" else 1 for side in sides], side=list(sides)), samples=samples)
    assert found.shares[["p", "p_adjusted", "low", "high"]].isna().all(axis=None)
    np.testing.assert_allclose(found.shares["effect"], [2, 0, 0, 0, 0], atol=0.45)
    assert why in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["sex", "run"]}, r"obs\['run'\] confounds obs\['side'\].*'y' and 'x'"),
        ({"covariates": ["sex", "age"]}, r"obs\['sex'\] and obs\['age'\] confound obs"),
        ({"pairs": "run"}, r"obs\['run'\] confounds obs\['side'\]: no pair links"),
        ({"pairs": "sample"}, r"obs\['sample'\] confounds"),
        ({"covariates": "side"}, r"obs\['side'\] confounds"),
        ({"covariates": "label"}, r"obs\['label'\] differs between the cells of sample '0'"),
        ({"covariates": "weight"}, r"Sample '1' has no value in obs\['weight'\]"),
        ({"covariates": "sex", "samples": None}, "facts about samples"),
        ({"reference": "z"}, "no condition 'z'"),
        ({"samples": "sampel"}, "Did you mean 'sample'"),
        ({"samples": pd.Series([1])}, "names a column"),
    ],
)
def test_what_cannot_be_compared_is_refused_by_name(options, message):
    facts = {
        "run": [1, 1, 1, 2, 2, 2],
        "sex": [0, 1, 0, 1, 0, 1],
        "age": [0, 1, 0, 2, 1, 2],
        "weight": [1, None, 2, 3, 4, 5],
    }
    adata = cells(side=list("xxxyyy"), **facts)
    with pytest.raises(ck.DataError, match=message):
        compare(adata, **options)
    assert not adata.uns


@pytest.mark.parametrize("seed", range(6))
def test_the_rise_of_a_dominant_type_is_not_taken_for_the_fall_of_all_others(seed):
    fold = np.repeat([8, 48], 4) * np.random.default_rng(seed).lognormal(0, 0.2, 8)
    found = compare(cells(fold, side=list("xxxxyyyy")))
    assert findings(found) == ["a"]
    assert "measured against the" in found.caveats[0]


def test_fields_of_one_donor_are_no_replicates():
    found = compare(cells([1, 1, 1, 2, 2, 2], side=list("xxxyyy"), donor="one"), pairs="donor")
    assert found.shares["p"].isna().all()
    assert list(found.samples.index) == ["0 and 2 more", "3 and 2 more"]
    assert effects_on_a(found)["y"] == pytest.approx(1, abs=0.15)


def test_a_covariate_does_not_make_replicates_of_one_donors_fields():
    adata = cells([1, 1, 1, 2, 2, 2], side=list("xxxyyy"), donor="one", quality=[1, 5, 3, 2, 6, 4])
    with pytest.raises(ck.DataError, match=r"'0' and '1' .* differ in obs\['quality'\]"):
        compare(adata, pairs="donor", covariates="quality")


@pytest.mark.parametrize("samples", [None, "donor"])
def test_a_scale_without_replicates_has_no_p_values(samples):
    found = compare(cells([1, 2, 4, 8], side=[0, 1, 2, 3], donor="one"), samples=samples)
    assert found.shares["p"].isna().all()
    assert effects_on_a(found)["side"] == pytest.approx(1, abs=0.1)
    assert "no p-values" in found.caveats[0]


@pytest.mark.parametrize("lone", ["yyyyyyyy", "xyyyyyyy"])
def test_many_lone_samples_of_one_side_leave_a_paired_finding_as_it_is(lone):
    fold = [0.3, 0.6, 1, 2, 3, 6, *np.geomspace(0.1, 10, 8)]
    adata = cells(fold, side=list("xyxyxy" + lone), donor=list("112233abcdefgh"))
    found, paired = (compare(data, pairs="donor") for data in (adata, adata[adata.obs["sample"] < 6]))
    assert findings(found) == findings(paired) == ["a"]
    assert "count for nothing" in found.caveats[0]


def test_a_condition_that_no_pair_has_is_compared_through_the_lone_samples():
    adata = cells([1, 2, 1, 2, 1, 2, 1, 1, 4, 4], side=list("xyxyxyxxzz"), donor=list("112233abcd"))
    assert effects_on_a(compare(adata, pairs="donor")) == pytest.approx({"y": 1, "z": 2}, abs=0.2)


def test_a_label_may_be_called_all():
    adata = cells([1, 1, 3, 3], side=list("xxyy"))
    adata.obs["label"] = adata.obs["label"].replace("a", "all")
    found = compare(adata)
    assert findings(found) == ["all"]
    assert found.cells["all"].sum() == (adata.obs["label"] == "all").sum()
    assert found.cells.columns.is_unique


@pytest.mark.parametrize(
    "names",
    [
        *[("infected", "uninfected"), ("COPD", "Healthy control"), ("post", "pre_treatment"), ("Post", "Pre")],
        *[("WT_stim", "WT_unstim"), ("pre-diabetic", "non-diabetic"), ("siBRCA1", "siControl"), ("shAKT1", "shCtrl")],
    ],
)
def test_a_control_is_known_under_its_usual_names(names):
    assert compare(cells(side=np.repeat(names, 2))).contrasts == [names]


def test_blank_text_is_no_label_and_no_condition():
    adata = cells([1, 1, 3, 3, 9], side=[*"xxyy", " "])
    adata.obs["label"] = adata.obs["label"].replace("e", "")
    found = compare(adata)
    assert (found.contrasts, list(found.types.index), findings(found)) == ([("y", "x")], list("abcd"), ["a"])


def test_a_number_that_parts_the_sides_is_pointed_out():
    adata = cells(side=list("xxxyyy"), day=[1, 1, 1, 2, 3, 3], age=[1, 5, 3, 2, 6, 4])
    (caveat,) = compare(adata, covariates=["day", "age"]).caveats
    assert "obs['day'] all but confounds" in caveat


def test_a_scale_is_summarised_over_its_range():
    summary = str(compare(cells([1, 1, 2, 2, 4, 4], side=np.repeat([0, 1e-6, 2e-6], 2))))
    assert "from 0 to 2e-06" in summary
    assert float(summary.split(" times")[0].split()[-1]) == pytest.approx(4, rel=0.15)
