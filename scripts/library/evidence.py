"""Score every built-in hierarchy on the cells that there are for it, and write docs/evidence.md."""

import json
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from multiprocessing import Pool

import anndata as ad
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import cytokey as ck
from benchmarks import score
from benchmarks.locations import TRUTH
from cytokey.markers.panel import Panel
from cytokey.spec import Hierarchy
from scripts.fit_typing.studies import Study
from scripts.library import catalogue, spares
from scripts.library.profiles import HERE, STUDIES

PAGE = HERE.parents[1] / "docs" / "evidence.md"
PANEL_GENES = 1000
POOR = 0.5

INTRODUCTION = f"""\
# Evidence for the built-in hierarchies

`python -m scripts.library.evidence` writes this page. A language model wrote the built-in lists.
This is how well each has been checked. There are two kinds of evidence.

- **Labelled** cells are real, with their authors' labels, and typed without coordinates. Some lists were revised after
  seeing errors on these sets, and the method was fitted on them, so expect [somewhat less](accuracy.md) on yours.
- **Simulated** cells are drawn, with noise, around the mean expression of each cell type of one study in NanoString's
  Cell Profile Library. Index markers and predictors were not made from these profiles, and the spare predictors
  are ranked anew without the study. The method did learn from them, such as how high each gene usually is, and a few
  negative markers and rules between lineages were changed after seeing these scores. Simulated
  types are cleaner than real ones: a good score shows that the genes are right, and no more. A poor one may be the
  profile's fault: the "spermatogonia" of Testis_MCA have the genes of spermatids, and half the "melanocytes" of
  Skin_HCA those of keratinocytes. None is left out for that.

F1 runs from 0 to 1, and is the mean over the types in the data. "On a panel" is the F1 with only {PANEL_GENES:,}
of the expressed genes, taken at random. "Wrong" is the share of cells with a confident, wrong name. **Unchecked** types
have no cells of either kind: nothing is known of how well they are found.
"""


@dataclass(frozen=True)
class Result:
    study: Study
    scores: dict[str, float]
    f1_by_class: dict[str, float]

    @property
    def row(self) -> str:
        study, scores = self.study, self.scores
        poor = ", ".join(name for name, f1 in self.f1_by_class.items() if f1 < POOR)
        figures = [f"{scores[key]:.2f}" if key in scores else "" for key in ("f1", "panel", "wrong")]
        kind = "labelled" if study.file else f"simulated, {study.species}"
        return f"| {' | '.join([study.name, kind, str(len(study.classes)), *figures, poor])} |"


def labelled_studies() -> Iterator[Study]:
    """Each set with the hierarchy that the scorer gives it, and some with others, whose classes may be finer."""
    wide = json.loads((TRUTH / "wide.json").read_text())
    cases = [(case["hierarchy"], {"file": name}) for name, case in wide.items() if isinstance(case["hierarchy"], str)]
    more = json.loads((HERE / "labelled_sets.json").read_text())
    for name, case in cases + [(name, case) for name, of_hierarchy in more.items() for case in of_hierarchy]:
        classes, types = wide[case["file"]]["classes"] | case.get("classes", {}), catalogue.hierarchies()[name].types
        kept = {key: one for key, one in classes.items() if one and types.keys() & set(one["calls"])}
        yield Study(case["file"], name, kept, case["file"])


def simulated_studies() -> Iterator[Study]:
    for name, facts in STUDIES.items():
        yield Study(name, facts["hierarchy"], _classes(facts), None, facts["species"])


def _classes(facts: dict) -> dict[str, dict[str, list[str]]]:
    """Each label under its deepest type in the hierarchy. One that lies above another label is not scored."""
    listed = catalogue.hierarchies()[facts["hierarchy"]].types.keys()
    labels: dict[str, list[str]] = {}
    for type_id, of_type in facts["types"].items():
        if lineage := catalogue.lineage(type_id) & listed:
            labels.setdefault(max(lineage, key=lambda one: len(catalogue.lineage(one))), []).extend(of_type)
    above = set().union(*(catalogue.lineage(name) - {name} for name in labels))
    return {name: {"calls": [name], "labels": labels[name]} for name in labels if name not in above}


def scored(study: Study) -> Result:
    cells, hierarchy = study.cells(), catalogue.hierarchies()[study.hierarchy]
    if study.hierarchy == "tcell":  # It is for sorted cells.
        cells = cells[cells.obs["class"] != ""].copy()
    classes = {name: {"calls": one["calls"], "labels": [name]} for name, one in study.classes.items()}
    classes = {name: one for name, one in classes.items() if (cells.obs["class"] == name).any()}
    typed = _typed(cells, hierarchy, study)
    scores = score.accuracy(typed, classes)
    if study.file is None:
        expressed = np.flatnonzero(cells.X.getnnz(axis=0) > 0.02 * cells.n_obs)
        panel = np.sort(study.generator().choice(expressed, PANEL_GENES, replace=False))
        scores["panel"] = score.accuracy(_typed(cells[:, panel], hierarchy, study), classes)["f1"]
    truth, best = score.true_classes(typed, classes), score.lift(typed, "cytokey_best", classes)
    counts = pd.crosstab(truth[truth != ""], best[truth != ""]).reindex(columns=[*classes, ""], fill_value=0)
    f1 = {name: 2 * counts.loc[name, name] / (counts.loc[name].sum() + counts[name].sum()) for name in classes}
    return Result(study, scores, f1)


def _typed(cells: ad.AnnData, hierarchy: Hierarchy, study: Study) -> ad.AnnData:
    adata = ad.AnnData(cells.X.copy(), cells.obs[[]], cells.var, obsm=dict(cells.obsm))
    ck.run(adata, hierarchy if study.file else _ranked_without(study.name, hierarchy, Panel.from_var(adata.var)))
    adata.obs["label"] = cells.obs["class"].to_numpy()
    return adata


def _ranked_without(study: str, hierarchy: Hierarchy, panel: Panel) -> Hierarchy:
    in_need = [type_id for type_id, one in hierarchy.types.items() if not panel.features(one.index)]
    changes = {one: {"spare_predictors": genes} for one, genes in spares.ranked(in_need, study).items()}
    return ck.load({"kind": "hierarchy", "format": 1, "name": "x", "extend": hierarchy.name, "change_types": changes})


def page(results: list[Result]) -> Iterator[str]:
    yield INTRODUCTION
    seen = {one for result in results for item in result.study.classes.items() for one in _checked_by(*item)}
    for name, hierarchy in sorted(catalogue.hierarchies().items()):
        yield f"## {name}\n"
        if rows := [result.row for result in results if result.study.hierarchy == name]:
            yield f"| Cells | Kind | Types | F1 | On a panel | Wrong | F1 under {POOR} |\n{'|---' * 7}|"
            yield "\n".join(rows) + "\n"
        else:
            yield "It is unchecked as a whole, though some of its types are checked in other hierarchies.\n"
        if unchecked := [type_id for type_id in hierarchy.types if type_id not in seen]:
            yield f"Unchecked: {', '.join(unchecked)}.\n"


def _checked_by(name: str, entry: dict[str, list[str]]) -> Iterable[str]:
    """A class of several types shows only the one that it is named after, or else what they all lie under."""
    return frozenset.intersection(*map(catalogue.lineage, [name] if name in entry["calls"] else entry["calls"]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    with Pool() as pool:
        found = pool.map(scored, [*labelled_studies(), *simulated_studies()], chunksize=1)
    PAGE.write_text("\n".join(page(found)))
