"""A study's samples, and what is known of each: its condition, its pair and its covariates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cytokey.errors import DataError, suggestion
from cytokey.spec.base import abridged, count
from cytokey.steps.compare.linear import Terms

MAX_SAMPLES, MAX_CONDITIONS, MAX_TERMS = 5000, 100, 200

PER_UNIT = "per unit"
"""The `reference` of a numeric condition."""

_CONTROL = re.compile(
    r"(?<![a-z])((s[ihg])?(controls?|ctrl|ctl|scr|scrambled?)|hc|healthy|normal|wt|wild.?type|vehicle|veh|dmso|pbs"
    r"|saline|mock|sham|placebo|naive|baseline|before|pre(?!.[a-z]{4})|pre.?(treat|therap|vacc|dos)[a-z]*|non.?[a-z]+"
    r"|un(treated|stim|stimulated|infected|inflamed|exposed))(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Design:
    """All but `sample_of_cell` is by sample."""

    sample_of_cell: np.ndarray
    """-1 for a cell that has no sample or no condition."""

    names: pd.Index

    condition: pd.Series
    """Numbers, or categories with the reference first. Its name is the column's."""

    pair: pd.Series | None
    covariates: pd.DataFrame

    n_named: int
    """The samples that the user named, before any were pooled. With none, each condition is one."""

    @classmethod
    def of(
        cls,
        obs: pd.DataFrame,
        condition: str,
        samples: str | None = None,
        pairs: str | None = None,
        covariates: Sequence[str] = (),
        reference: object = None,
        among: np.ndarray | bool = True,
    ) -> "Design":
        """A name in `samples` that has cells of several conditions is a pair of samples. Refuses what is confounded."""
        unit = samples or pairs
        if covariates and unit is None:
            raise DataError("Covariates are facts about samples. Name the column of those in `samples`.")
        columns = {
            name: categories_of(obs, name).codes.astype(np.int64)
            for name in filter(None, [condition, unit, pairs, *covariates])
        }
        conditions, units = columns[condition], columns[unit or condition]
        kept = np.flatnonzero(among & (conditions >= 0) & (units >= 0))
        sample_of_cell = np.full(len(obs), -1, np.int32)
        sample_of_cell[kept], found = pd.factorize(conditions[kept] * (units.max() + 1) + units[kept], sort=True)
        if len(found) > MAX_SAMPLES:
            raise DataError(
                f"obs[{condition!r}] and obs[{unit or condition!r}] part the cells into {len(found):,} samples, and "
                f"the limit is {MAX_SAMPLES:,}. Name columns that describe samples, and not single cells."
            )
        one_cell = np.zeros(len(found), np.intp)
        one_cell[sample_of_cell[kept]] = kept
        facts = obs.iloc[one_cell][list(columns)].reset_index(drop=True)
        names = _labels(facts[unit or condition])
        if names.duplicated().any():
            names, pairs = names + " " + _labels(facts[condition]), pairs or unit
        for name in filter(None, [pairs, *covariates]):
            if len(odd := kept[columns[name][kept] != columns[name][one_cell][sample_of_cell[kept]]]):
                raise DataError(
                    f"obs[{name!r}] differs between the cells of sample {names[sample_of_cell[odd[0]]]!r}. Give each "
                    "sample one value, or name a column of `samples` that tells these apart."
                )
        for name in covariates:
            if (is_missing := facts[name].isin([np.inf, -np.inf]) | (columns[name][one_cell] < 0)).any():
                raise DataError(
                    f"Sample {names[is_missing.argmax()]!r} has no value in obs[{name!r}]. Fill it in, or leave out "
                    "that sample or that covariate."
                )
        n_named = len(names)
        if pairs is not None:  # Several fields or biopsies of one donor and condition are no replicates.
            alike = [columns[name][one_cell] for name in (condition, pairs)]
            pooled = pd.MultiIndex.from_arrays([*alike, (alike[1] < 0) * np.arange(n_named)]).factorize()[0]
            first, sample_of_cell = np.unique(pooled, return_index=True)[1], np.append(pooled, -1)[sample_of_cell]
            for name in covariates:
                if len(odd := np.flatnonzero((values := columns[name][one_cell]) != values[first][pooled])):
                    raise DataError(
                        f"Samples {names[first[pooled[odd[0]]]]!r} and {names[odd[0]]!r} have the same condition and "
                        f"{pairs!r}, so they are pooled, but they differ in obs[{name!r}]. Leave out that covariate. "
                        f"If they are of different donors, name {pairs!r} among the `covariates` instead."
                    )
            names = names[first] + [f" and {n - 1} more" * (n > 1) for n in np.bincount(pooled).tolist()]
            facts = facts.iloc[first].reset_index(drop=True)
        design = cls(
            sample_of_cell.astype(np.int32),
            pd.Index(names, dtype=object),
            _conditions(facts[condition], reference),
            None if pairs is None else facts[pairs].mask(alike[1][first] < 0),
            facts[list(dict.fromkeys(covariates))],
            n_named * (unit is not None),
        )
        design._require_unconfounded()
        return design

    @property
    def is_numeric(self) -> bool:
        return not isinstance(self.condition.dtype, pd.CategoricalDtype)

    @property
    def contrasts(self) -> pd.DataFrame:
        """The `condition` and the `reference` of each effect."""
        if self.is_numeric:
            return pd.DataFrame({"condition": [self.condition.name], "reference": PER_UNIT})
        reference, *others = self.condition.cat.categories
        return pd.DataFrame({"condition": others, "reference": reference})

    @property
    def table(self) -> pd.DataFrame:
        """By sample: the columns that describe it, and which of them is the `condition`, as the first."""
        columns = [
            self.condition,
            *([] if self.pair is None else [self.pair]),
            *(v for _, v in self.covariates.items()),
        ]
        facts = {column.name: column if _is_scale(column) else _labels(column) for column in columns[::-1]}
        return (
            pd.DataFrame(facts).iloc[:, ::-1].astype({self.condition.name: self.condition.dtype}).set_axis(self.names)
        )

    @cached_property
    def terms(self) -> Terms:
        return self._terms(list(self.covariates), self.pair is not None)

    @property
    def caveats(self) -> list[str]:
        """What a reader of the results has to know."""
        found, is_tested = [], self.terms.is_replicated
        if not self.n_named:
            found.append(
                "There are no p-values, since cells of one sample are not replicates. Name the column of samples in "
                "`samples`; two are needed on each side."
            )
        elif not is_tested.all():
            untested = f" for {abridged(tuple(self.contrasts['condition'][~is_tested]))}" * bool(is_tested.any())
            needed = "two samples on each side" if self.pair is None else "two complete pairs"
            found.append(
                f"There are no p-values{untested}, for want of replicates. A test needs {needed}, and one more sample "
                "for each covariate or for a scale."
            )
        if len(alone := self.names[~self.terms.has_partner]):
            found.append(
                f"Without a partner in obs[{self.pair_column!r}], these count for nothing: {abridged(tuple(alone))}."
            )
        if self.n_named > len(self.names):
            found.append(
                f"Samples with the same condition and {self.pair_column!r} are no replicates, and were pooled."
            )
        if self.pair is not None and len(loose := self.names[(self.terms.blocks == -1) & self.terms.has_partner]):
            found.append(f"These samples have no partner, and are compared unpaired: {abridged(tuple(loose))}.")
        found += [
            f"obs[{name!r}] all but confounds the condition, since its values on the two sides do not overlap. It is "
            "allowed for as a straight line. If its numbers only name days or batches, store them as text."
            for name, values in self.covariates.items()
            if _is_scale(values) and any(_are_apart(values[one], values[other]) for one, other in self.terms.sides)
        ]
        if n_cells := int(np.sum(self.sample_of_cell < 0)):
            found.append(f"Left out, for want of a sample, a condition or a type: {count(n_cells, 'cell')}.")
        return found

    @property
    def pair_column(self) -> str | None:
        return None if self.pair is None else str(self.pair.name)

    def _terms(self, covariates: list[str], paired: bool) -> Terms:
        pairs = pd.factorize(self.pair)[0] if paired else np.zeros(len(self.names), np.intp)
        is_alone = (pairs < 0) | (np.bincount(pairs + 1)[pairs + 1] == 1)
        is_loose = self._needs_lone_samples(is_alone, len(set(pairs[~is_alone])))
        blocks = np.where(is_alone, -1 if is_loose else -2 - np.arange(len(pairs)), pairs)
        others = [_as_numbers(self.covariates[name]) for name in covariates]
        nuisance = np.column_stack([np.empty((len(blocks), 0)), *others])
        tested = _as_numbers(self.condition)
        is_of, is_reference = (
            (tested > tested.mean(), tested <= tested.mean())
            if self.is_numeric
            else (tested > 0, ~tested.any(axis=1, keepdims=True))
        )
        sides = np.stack(np.broadcast_arrays(is_of.T, is_reference.T), axis=1)
        has_individuals = self.n_named > 0 and not (paired and (pairs == 0).all())
        return Terms(tested, nuisance, blocks, sides, self.is_numeric, has_individuals)

    def _needs_lone_samples(self, is_alone: np.ndarray, n_pairs: int) -> bool:
        """Whether they are compared unpaired. Unless they say more than the pairs, they only add donors' noise."""
        lone = self.condition[is_alone]
        if lone.nunique() < 2 or not n_pairs:
            return False
        has_own_condition = not self.is_numeric and not lone.isin(self.condition[~is_alone]).all()
        return has_own_condition or (is_alone.mean() > 0.5 and len(lone) - lone.value_counts().max() >= n_pairs)

    def _require_unconfounded(self) -> None:
        column, names = self.condition.name, list(self.covariates)
        if (n_terms := sum(_n_terms(values) for _, values in self.covariates.items())) > MAX_TERMS:
            raise DataError(
                f"The covariates have {n_terms:,} values to allow for, and the limit is {MAX_TERMS}. Name a column "
                "of donors in `pairs`, and store a measurement as numbers."
            )
        if self.terms.is_estimable.all():
            return
        if not self._terms([], self.pair is not None).is_estimable.all():
            raise DataError(
                f"obs[{self.pair_column!r}] confounds obs[{column!r}]: no pair links "
                f"{self._lost(self._terms([], True))}. Leave out `pairs`, and if several samples are of one donor, "
                "name the donors in `samples`."
            )
        alone = [name for name in names if not self._terms([name], self.pair is not None).is_estimable.all()]
        raise DataError(
            f"{' and '.join(f'obs[{name!r}]' for name in alone[:1] or names)} confound{'s' * bool(alone)} "
            f"obs[{column!r}]: a difference between {self._lost(self.terms)} could be due to either. Leave that out of "
            "`covariates`, knowing that the effects may then be its own, or add samples in which the two part ways."
        )

    def _lost(self, terms: Terms) -> str:
        condition, reference = self.contrasts.iloc[terms.is_estimable.argmin()]
        return "two of its values" if self.is_numeric else f"{condition!r} and {reference!r}"


def contrast_in_words(condition: str, reference: str) -> str:
    return f"{condition}, {PER_UNIT}" if reference == PER_UNIT else f"{condition} against {reference}"


def categories_of(obs: pd.DataFrame, column: str) -> pd.Categorical:
    """In the order of the column's own categories, or else sorted. Blank text is no value."""
    if not isinstance(column, str):
        raise DataError(f"Expected the name of a column of obs, not {type(column).__name__}. Put it in obs first.")
    if column not in obs:
        raise DataError(f"obs has no {column!r}. {suggestion(column, obs)}")
    values = pd.Categorical(obs[column])
    return values.set_categories([value for value in values.categories if str(value).strip()])


def _labels(values: pd.Series) -> pd.Series:
    """As text. Whole numbers become floats where some are missing."""
    return values.astype(object).map(lambda value: str(value).removesuffix(".0" * isinstance(value, float)))


def _is_scale(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def _conditions(values: pd.Series, reference: object) -> pd.Series:
    column, labels = values.name, _labels(values)
    levels = list(labels.unique())
    if len(levels) < 2:
        found = f"all have {levels[0]!r}" if levels else "have no sample, or no value"
        raise DataError(f"These cells {found} in obs[{column!r}]. Name a column with two conditions.")
    if reference is None and len(levels) > 2 and _is_scale(values):
        if not np.isfinite(values.astype(float)).all():
            raise DataError(f"obs[{column!r}] holds an infinite number. Replace it, or name a `reference`.")
        return values.astype(float)
    if len(levels) > MAX_CONDITIONS:
        raise DataError(
            f"obs[{column!r}] has {len(levels):,} conditions, and the limit is {MAX_CONDITIONS}. Compare a part of "
            "them at a time, or store a measurement as numbers."
        )
    if reference is None:
        controls = sorted(filter(_CONTROL.search, levels), key=len)
        first = max(controls, key=lambda level: len(_CONTROL.findall(level)), default=levels[0])
    elif (first := _labels(pd.Series([reference]))[0]) not in levels and (first := str(reference)) not in levels:
        raise DataError(f"obs[{column!r}] has no condition {reference!r}. {suggestion(first, levels)}")
    return labels.astype(pd.CategoricalDtype(sorted(levels, key=lambda level: level != first)))


def _are_apart(one: pd.Series, other: pd.Series) -> bool:
    return bool(one.min() > other.max() or one.max() < other.min())


def _n_terms(values: pd.Series) -> int:
    return 1 if _is_scale(values) else values.nunique() - 1


def _as_numbers(values: pd.Series) -> np.ndarray:
    """A scale as one column, or a column for each category but the first."""
    if _is_scale(values):
        return values.to_numpy(np.float64)[:, None]
    codes = pd.Categorical(values).remove_unused_categories().codes
    return (codes[:, None] == np.arange(1, codes.max() + 1)).astype(np.float64)
