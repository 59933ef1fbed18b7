import json
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from multiprocessing import Pool
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from cytokey.steps.typing.refined import network
from cytokey.steps.typing.refined.network import Network
from scripts.fit_typing.examples import evidence_examples, verdict_examples
from scripts.fit_typing.studies import FOLDS, HERE, all_studies
from scripts.fit_typing.training import Gradient, Table, evidence_gradient, trained, verdict_gradient

HELD_OUT = HERE.parents[1] / "benchmarks" / "held_out_networks.json"

DOUBTED = 0.06
"""The share of rightly named cells, in ordinary runs on studies left out, that the verdict may turn down."""


def in_parallel(function: Callable[..., Any], *arguments: list[Any]) -> list[Any]:
    with Pool() as pool:
        return pool.starmap(function, zip(*arguments, strict=True), chunksize=1)


def by_fold(table: Table, gradient: Gradient, n_sums: int, decay: float) -> list[Network]:
    """A network without each fold and, last, one that has seen all."""
    return in_parallel(partial(trained, table, gradient, n_sums, decay), [*range(len(FOLDS)), None])


def with_bar_set(table: Table, networks: list[Network]) -> list[Network]:
    """Shift each network's log-odds by what turns down `DOUBTED` of the cells of the other folds."""
    fold, weights = table.about["fold"].to_numpy(), table.about["weight"].to_numpy()
    is_good = table.about["is_ordinary"].to_numpy() & table.is_right[:, 0] & (fold >= 0)
    held_out = np.choose(fold.clip(0), [fitted.log_odds(table.signs) for fitted in networks[:-1]])
    shifted = []
    for left_out, fitted in enumerate(networks):
        cells = is_good & (fold != left_out)
        bar = np.quantile(held_out[cells], DOUBTED, weights=weights[cells], method="inverted_cdf")
        shifted.append(replace(fitted, offsets=fitted.offsets - bar * (np.arange(len(fitted.offsets)) == 0)))
    return shifted


def as_data(fitted: Network) -> dict[str, Any]:
    def rounded(values: np.ndarray) -> list[float]:
        return [float(f"{value:.4g}") for value in values]

    weights = dict(zip(fitted.names, map(rounded, fitted.weights), strict=True))
    return {"weights": weights, "offsets": rounded(fitted.offsets), "gains": rounded(fitted.gains)}


def write(evidence: list[Network], verdict: list[Network]) -> None:
    *held_out, whole = ({"evidence": as_data(e), "verdict": as_data(v)} for e, v in zip(evidence, verdict, strict=True))
    network.FILE.write_text(json.dumps(whole).replace('], "', '],\n "').replace('{"weights', '\n{"weights') + "\n")
    folds = [{"left_out": files, **networks} for files, networks in zip(FOLDS, held_out, strict=True)]
    HELD_OUT.write_text("[\n" + ",\n".join(map(json.dumps, folds)) + "\n]\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    studies = all_studies()
    table = Table.of(list(zip(studies, in_parallel(evidence_examples, studies), strict=True)))
    evidence = by_fold(table, evidence_gradient, n_sums=16, decay=2e-3)
    unseen = [evidence[study.fold] for study in studies]
    table = Table.of(list(zip(studies, in_parallel(verdict_examples, studies, unseen), strict=True)))
    write(evidence, with_bar_set(table, by_fold(table, verdict_gradient, n_sums=12, decay=5e-4)))
