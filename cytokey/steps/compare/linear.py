"""One linear model over the samples for each of many features, with variances moderated as in limma."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import digamma, polygamma, stdtr, stdtrit

from cytokey.engine.groups import members_of

CONFIDENCE = 0.95

MOST_BORROWED_DF = 20
"""However alike the features' variances seem, the others are worth no more than so many further samples."""

_NEGLIGIBLE = 1e-8
_ENOUGH_FEATURES = 500
_VALUES_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Terms:
    """The rows of a design matrix, one for each sample."""

    tested: np.ndarray
    """Samples by contrasts."""

    nuisance: np.ndarray

    blocks: np.ndarray
    """Samples with the same number here share an intercept: each pair has its own, or else all have one."""

    sides: np.ndarray
    """Contrasts by two by samples: whether each is of the condition, and of the reference. A scale is cut in two."""

    is_scale: bool = False

    has_individuals: bool = True
    """False if the rows are whole conditions, or all of one donor."""

    def only(self, rows: np.ndarray) -> "Terms":
        by_sample = {name: getattr(self, name)[rows] for name in ("tested", "nuisance", "blocks")}
        return replace(self, sides=self.sides[..., rows], **by_sample)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Contrasts by two by features: the mean of each side's samples, without those that have no value."""
        sides = self.sides.astype(np.float64)
        sizes = sides @ np.isfinite(values)
        return sides @ np.nan_to_num(values) / np.where(sizes > 0, sizes, np.nan)

    @cached_property
    def members(self) -> sp.csr_array:
        """Blocks by samples."""
        block, names = pd.factorize(self.blocks)
        return members_of(block, len(names))

    @property
    def has_partner(self) -> np.ndarray:
        return self.members.T @ self.members.sum(axis=1) > 1

    @property
    def basis(self) -> np.ndarray:
        """Samples by as many orthonormal columns as the terms need, beside the blocks."""
        return self._reduced[0]

    @property
    def contrasts(self) -> np.ndarray:
        """Contrasts by the columns of `basis`: each effect as a sum of their coefficients."""
        return self._reduced[1]

    @property
    def is_estimable(self) -> np.ndarray:
        return self._reduced[2]

    @property
    def df(self) -> int:
        return len(self.blocks) - self.members.shape[0] - self.basis.shape[1]

    @cached_property
    def is_replicated(self) -> np.ndarray:
        """By contrast: whether two samples on each side speak to it, and leave something to judge the noise by."""
        has_two = self.is_scale | ((self.sides & self.has_partner).sum(axis=2).min(axis=1) >= 2)
        return self.is_estimable & has_two & (self.has_individuals and self.df > 0)

    def within_blocks(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Samples by anything, less the weighted mean of each block. The weights have the same shape."""
        sums, totals = (self.members @ each.reshape(len(each), -1) for each in (values * weights, weights))
        return values - (self.members.T @ (sums / totals)).reshape(values.shape)

    @cached_property
    def _reduced(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        columns, n_contrasts = np.hstack([self.tested, self.nuisance]), self.tested.shape[1]
        scale = np.ptp(columns, axis=0)
        scale[scale == 0] = 1
        centred = self.within_blocks((columns - columns[0]) / scale, np.ones_like(columns))
        left, singular, right = np.linalg.svd(centred, full_matrices=False)
        rank = np.count_nonzero(singular > _NEGLIGIBLE)
        of_tested = right[:rank, :n_contrasts].T
        is_estimable = np.square(of_tested).sum(axis=1) > 1 - _NEGLIGIBLE
        return left[:, :rank], of_tested / singular[:rank] / scale[:n_contrasts, None], is_estimable


class Fit(NamedTuple):
    """Weighted least squares. The first two are contrasts by features."""

    effect: np.ndarray

    unscaled: np.ndarray
    """The effect's variance, if the weights are those of the samples exactly."""

    variance: np.ndarray
    """By feature: the weighted mean square of the residuals."""

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, terms: Terms) -> "Fit":
        """Both are samples by features. Blocks are averaged out, so that many pairs cost no more than one."""
        step = max(_VALUES_AT_ONCE // max(terms.basis.size, 1), 1)
        pieces = (slice(start, start + step) for start in range(0, values.shape[1], step))
        parts = [cls._of_few(values[:, piece], weights[:, piece], terms) for piece in pieces]
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    @classmethod
    def _of_few(cls, values: np.ndarray, weights: np.ndarray, terms: Terms) -> "Fit":
        shape = *values.shape, terms.basis.shape[1]
        basis = terms.within_blocks(*(np.broadcast_to(a, shape) for a in (terms.basis[:, None], weights[..., None])))
        basis, values = basis.transpose(1, 0, 2), terms.within_blocks(values, weights)
        weighted = basis.mT * weights.T[:, None]
        covariance = np.linalg.inv(weighted @ basis)
        coefficients = covariance @ (weighted @ values.T[..., None])
        residuals = values - (basis @ coefficients)[..., 0].T
        missing = np.where(terms.is_estimable, 0, np.nan)[:, None]
        return cls(
            terms.contrasts @ coefficients[..., 0].T + missing,
            np.einsum("ci,fij,cj->cf", terms.contrasts, covariance, terms.contrasts) + missing,
            (weights * residuals**2).sum(axis=0) / (terms.df or np.nan),
        )


class Estimates(NamedTuple):
    """Contrasts by features. Without replicates there is no `error`."""

    effect: np.ndarray
    error: np.ndarray
    df: float | np.ndarray

    slack: float | np.ndarray = 0
    """How far the effect may be off for a cause that all samples share. Only what lies beyond it is tested."""

    @classmethod
    def of(cls, values: np.ndarray, noise: np.ndarray, terms: Terms) -> "Estimates":
        """`noise` is the variance that each value has from counting alone, and no test assumes less.

        Samples differ by more than that. They are weighted by the sum of the two, so that a small one counts less, and
        a huge one is still only one.
        """
        if not terms.df:
            return cls((effect := Fit.of(values, 1 / noise, terms).effect), np.full(effect.shape, np.nan), np.nan)
        weights = 1 / (noise + _spread_between_samples(values, noise.mean(axis=0), terms))
        fit = Fit.of(values, weights, terms)
        variance, df = moderated(fit.variance, terms.df)
        # Some features do vary far more than the rest. For those, the rest weigh no more than one further sample.
        least = np.maximum(fit.variance * terms.df / (terms.df + 1), (noise * weights).mean(axis=0))
        error = np.sqrt(fit.unscaled * np.maximum(variance, least))
        return cls(
            fit.effect, np.where(terms.is_replicated[:, None], error, np.nan), min(df, terms.df + MOST_BORROWED_DF)
        )

    def widened(self, variance: np.ndarray) -> "Estimates":
        """With a further variance that is well known. The degrees of freedom are Satterthwaite's."""
        error = np.sqrt(self.error**2 + variance)
        return self._replace(error=error, df=self.df * (error / self.error) ** 4)

    @property
    def p(self) -> np.ndarray:
        return 2 * stdtr(self.df, -np.maximum(np.abs(self.effect) - self.slack, 0) / self.error)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """For a table. Values are natural logs here, and logs to base 2 there."""
        effect, error = self.effect / np.log(2), self.error / np.log(2)
        margin = stdtrit(self.df, (1 + CONFIDENCE) / 2) * error + self.slack / np.log(2)
        return {"effect": effect, "low": effect - margin, "high": effect + margin, "error": error, "p": self.p}


def moderated(variances: np.ndarray, df: int) -> tuple[np.ndarray, float]:
    """Variances drawn towards each other as far as chance explains their spread, and their degrees of freedom."""
    from scipy.optimize import brentq  # Slow to import.

    if len(variances) < 3:
        return variances, df
    logs = np.log(np.maximum(variances, 1e-5 * (np.median(variances) or 1))) - digamma(df / 2) + np.log(df / 2)
    excess, most_df = logs.var(ddof=1) - polygamma(1, df / 2), df * len(variances)
    if excess <= _NEGLIGIBLE:
        return np.full(len(variances), variances.mean()), most_df
    prior_df = 2 * brentq(lambda half: polygamma(1, half) - excess, _NEGLIGIBLE, 2 / _NEGLIGIBLE)
    prior = np.exp(logs.mean() + digamma(prior_df / 2) - np.log(prior_df / 2))
    return (prior_df * prior + df * variances) / (prior_df + df), min(prior_df + df, most_df)


def _spread_between_samples(values: np.ndarray, noise: np.ndarray, terms: Terms) -> float:
    """The usual feature's variance beyond its `noise`, judged by the half that is counted best."""
    best = np.flatnonzero(noise <= np.median(noise))
    best = best[:: 1 + len(best) // _ENOUGH_FEATURES]
    variances = Fit.of(values[:, best], np.ones((len(values), len(best))), terms).variance
    median_of_estimate = (1 - 2 / (9 * terms.df)) ** 3  # Wilson and Hilferty's, of a variance of 1.
    return max(float(np.median(variances / median_of_estimate - noise[best])), 0)
