"""The linear model, against limma 3.54 and a plain twin."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cytokey.steps.compare.counted import Counted
from cytokey.steps.compare.design import Design
from cytokey.steps.compare.linear import Estimates, Fit, moderated


def terms_of(covariates=(), pairs=None, **columns):
    return Design.of(pd.DataFrame(columns).reset_index(), "condition", "index", pairs, covariates).terms


def test_effects_and_moderated_p_values_are_limmas():
    limma = pd.read_csv(Path(__file__).with_name("limma.csv"))
    facts = {"condition": list("abcabcaba"), "donor": list("111222334"), "age": [3, 1, 4, 1, 5, 9, 2, 6, 5]}
    terms, order = terms_of(["age"], "donor", **facts), np.argsort(facts["condition"], kind="stable")
    fit = Fit.of(*(limma.filter(like=name).to_numpy().T[order] for name in ("value", "weight")), terms)
    variance, df = moderated(fit.variance, terms.df)
    found = Estimates(fit.effect, np.sqrt(fit.unscaled * variance), df)
    np.testing.assert_allclose(found.effect.T, limma.filter(like="effect"), rtol=1e-6)
    np.testing.assert_allclose(found.p.T, limma.filter(like="p."), rtol=1e-5)
    assert df == pytest.approx(limma["df"][0], rel=1e-5)


@given(st.integers(0, 2**32 - 1), st.integers(4, 9), st.booleans(), st.sampled_from([1e-6, 1, 1e9]))
def test_the_fit_is_that_of_a_plain_regression_with_a_column_for_each_pair(seed, n_pairs, is_paired, unit):
    rng = np.random.default_rng(seed)
    dose, age, donor = (
        np.sort(rng.normal(size=2 * n_pairs)),
        rng.normal(size=2 * n_pairs),
        rng.permutation(2 * n_pairs) // 2,
    )
    terms = terms_of(["age"], "donor" if is_paired else None, condition=dose, age=age * unit, donor=donor)
    values, weights = rng.normal(size=(2 * n_pairs, 3)), rng.uniform(0.1, 5, (2 * n_pairs, 3))
    fit = Fit.of(values, weights, terms)
    design = np.column_stack([dose, age, np.eye(n_pairs)[donor] if is_paired else np.ones(2 * n_pairs)])
    for feature, root in enumerate(np.sqrt(weights).T):
        coefficients, (squares,), *_ = np.linalg.lstsq(design * root[:, None], values[:, feature] * root)
        unscaled = np.linalg.inv(design.T * root**2 @ design)[0, 0]
        found = fit.effect[0, feature], fit.unscaled[0, feature], fit.variance[feature]
        assert found == pytest.approx((coefficients[0], unscaled, squares / (len(design) - design.shape[1])))


def test_one_feature_without_counting_noise_gets_students_test():
    values = np.random.default_rng(0).normal(size=(7, 1))
    found = Estimates.of(values, np.full((7, 1), 1e-9), terms_of(condition=list("aaabbbb")))
    twin = stats.ttest_ind(values[3:, 0], values[:3, 0])
    assert found.p.item() == pytest.approx(twin.pvalue)
    interval = found.columns["low"].item(), found.columns["high"].item()
    assert interval == pytest.approx(np.array(twin.confidence_interval()) / np.log(2))


@pytest.mark.parametrize("spread", [0, 0.4])
def test_small_samples_on_one_side_are_no_difference(spread):
    rng, sizes = np.random.default_rng(0), np.repeat([3.0, 60], 20)[:, None]
    counts = rng.poisson(sizes * rng.lognormal(0, spread, (40, 2000)))
    terms = terms_of(condition=np.repeat(["a", "b"], 20))
    found = Counted.of(counts, sizes, terms).estimates(terms)
    assert abs(np.nanmean(found.effect)) < 0.03
    assert 0.02 < np.mean(found.p < 0.05) < 0.065
