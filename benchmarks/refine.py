"""What one round of `refine` does for a short list that lacks a type.

Usage: python -m benchmarks.refine [SET ...]

Each type of a data set's built-in hierarchy keeps three index markers and nothing else. Then each labelled class of 30
cells or more is left out in turn: the cells are typed, the proposal of `refine` is taken unread, and they are typed
again. F1 is the scorer's. Neither the runs nor `refine` see a label.
"""

import json
import sys
import warnings
from typing import Any

import pandas as pd

import cytokey as ck
from benchmarks import score, trust
from benchmarks.locations import DATA, TRUTH

CASES = {name: case for name, case in json.loads((TRUTH / "wide.json").read_text()).items() if case.get("counts", True)}


def short_list(case: Any, left_out: list[str]) -> dict[str, Any]:
    dropped = trust.without_empty_levels(case, left_out)
    bare = {"predictors": [], "negative": [], "yields_to": []}
    kept = ck.load(case.edited(drop_types=dropped)).types
    changes = {type_id: bare | {"index": case.on_panel(cell_type.index)[:3]} for type_id, cell_type in kept.items()}
    return case.edited(drop_types=dropped, change_types=changes)


def one_round(case: Any, left_out: list[str]) -> dict[str, float]:
    first = case.typed(short_list(case, left_out))
    before = score.accuracy(first, case.classes)["f1"]
    del first.obs["label"]
    second = case.typed(ck.refine(first).hierarchy)
    is_back = not set(left_out).isdisjoint(second.uns["cytokey"]["types"].index)
    return {"before": before, "after": score.accuracy(second, case.classes)["f1"], "is_back": is_back}


def measured(name: str) -> dict[str, float]:
    case = trust.Case(DATA / f"{name}.h5ad", CASES[name])
    rounds = pd.DataFrame([one_round(case, case.classes[left_out]["calls"]) for left_out in case.large])
    whole, gains = one_round(case, []), rounds["after"] - rounds["before"]
    return {
        "left out": len(rounds),
        "named again": rounds["is_back"].sum(),
        "F1 before": rounds["before"].mean(),
        "F1 after": rounds["after"].mean(),
        "gain": gains.mean(),
        "least gain": gains.min(),
        "gain with none left out": whole["after"] - whole["before"],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.DataFrame({name: measured(name) for name in sys.argv[1:] or CASES}).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())
