"""Every number on a page is that of the saved result, which pandas works out here from `ck.set_threshold`."""

import re

import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.report import sampling
from cytokey.results import steps
from tests.plots.browsing import agree, numbers_in
from tests.plots.sample import MARKUP_LABEL, SETS

SLIDES = ("biopsy", "resection")

# For each state, the text of the list, the tables of pathways, the cards and the details.
READ = """async (states) => {
    const { preview, NO_CHOICE } = await import("state.js");
    const read = (id) => {
        const part = document.getElementById(id).cloneNode(true);
        for (const one of part.querySelectorAll("p, span, small, li, h2, h3")) one.prepend(" "), one.append(" ");
        const tables = [...part.querySelectorAll("table")].map((table) => {
            table.remove();
            const rows = [...table.tBodies[0].rows].map((row) => [...row.cells]);
            const textOf = (one) => one.textContent;
            return [table.className, rows.map(([name, ...rest]) => (
                [textOf(name.querySelector("button") ?? name).trim(), rest.map(textOf).join(" ")]
            ))];
        });
        return { prose: part.textContent, tables: Object.fromEntries(tables) };
    };
    return states.map((state) => {
        preview({ ...NO_CHOICE, tab: "", colour: "", ...state });
        return Object.fromEntries(["tree", "pathways", "attention", "evidence"].map((id) => [id, read(id)]));
    });
}"""

NUMBER_CELLS = "(rows) => rows.map((row) => [...row.querySelectorAll('.number')].map((td) => td.innerText).join(' '))"


class Expected:
    """The numbers of the cells of one slide, or of all."""

    def __init__(self, adata, slide):
        self.typing, self.niches, self.modes = steps(adata).values()
        self.obs, self.here = adata.obs, adata.obs["slide"].isin([slide] if slide else SLIDES)
        calls, names = adata.obs["cytokey_types"], self.typing.types["name"]
        self.types = {one: calls.isin(self.typing.family(one)) for one in names.index} | {"unknown": calls == "unknown"}
        self.stop = calls == "immune"
        names = names.mask(names.index == "immune", "Leukocyte (no subtype)").to_dict() | {"unknown": "unknown"}
        self.calls = {name: calls == one for one, name in names.items() if self.n(calls == one)}
        states, niche = self.typing.states, adata.obs["cytokey_places_niche"]
        groups = adata.obs["cytokey_types_unknown_group"]
        self.groups = {name: groups == name for name in groups.cat.categories[1:] if (groups == name).any()}
        self.marks = {
            "state": {states.table["label"]["alert"]: states.probabilities["alert"] > 0.5},
            "niche": {name: niche == name for name in self.niches.sizes.index},
            "flag": dict(self.groups),
        }
        if (mixed := adata.obs["cytokey_types_mixed"]).any():
            self.marks["flag"]["like two lineages at once"] = mixed
        self.active = self.modes.activities >= self.modes.table["threshold"][self.modes.activities.columns]

    def n(self, cells=True):
        return int((self.here & cells).sum())

    def size(self, cells, of=True):
        return [self.n(cells & of), self.n(cells & of) / self.n(of) if self.n(of) else np.nan]

    def facets(self, cells):
        return {
            f"facet-{number}": {
                value: [rows.sum(), rows.mean()] for value, rows in cells.groupby(self.obs[column], observed=True)
            }
            for number, column in enumerate(["slide", "condition"])
        }

    def tree(self):
        fitted = self.typing.types.index[self.typing.types["status"] == "fitted"]
        rows = [*(self.types[one] for one in fitted), self.stop, self.types["unknown"]]
        rows += [cells for marks in self.marks.values() for cells in marks.values()]
        spill = self.obs["cytokey_types_spill"][self.here].mean()
        return [*(number for cells in rows for number in self.size(cells)), spill], {}

    def type(self, type_id):
        cells, tables = self.types[type_id], self.facets(self.types[type_id])
        prose = self.size(cells)
        if self.n(cells):
            prose += [self.n(self.stop)] * (type_id == "immune")
            if type_id != "unknown":
                prose.append(self.typing.obsm("probabilities")[type_id][cells & self.here].mean())
            prose.append(self.obs["cytokey_types_spill"][cells & self.here].mean())
        if len(evidence := self.typing.tables["evidence"].query("type == @type_id").set_index("marker")):
            columns = ["detected_in_type", "detected_in_siblings", "log2_fold_change"]
            tables["evidence"] = {marker: list(row) for marker, row in evidence[columns].iterrows()}
            prose.append(0.5)
        for kind, marks in self.marks.items():
            if rows := {name: self.size(mark, cells) for name, mark in marks.items() if self.n(mark & cells)}:
                tables[kind] = rows
        return [*prose, 0, 1], tables

    def mark(self, kind, name):
        mark = self.marks[kind][name]
        by_type = {
            call: self.size(mark, cells) if kind == "state" else self.size(cells, mark)
            for call, cells in self.calls.items()
            if self.n(mark & cells)
        }
        return self.size(mark) + [0.5] * (kind == "state"), {"types": by_type} | self.facets(mark)

    def mode(self, mode):
        active, about = self.active[mode], self.modes.table.loc[mode]
        prose = [self.n(active), self.n(), self.size(active)[1], about["threshold"], 0, 1]
        by_type = {call: [self.n(cells), self.size(active, cells)[1]] for call, cells in self.calls.items()}
        prose += [about["explained_variance"], about["depth_correlation"]]
        return prose, {"types": by_type} | self.facets(active)

    def pathways(self):
        def row(mode):
            active = self.active[mode]
            best = max(self.size(active, cells)[1] for cells in self.calls.values() if self.n(cells) >= 20)
            return [self.size(active)[1], best or np.nan]

        programs, modes = self.modes.programs["n_modes"], self.modes.table["depth_correlation"]
        tables = {"programs": programs, "modes": modes}
        rows = {name: {mode: [*row(mode), last] for mode, last in table.items()} for name, table in tables.items()}
        return [len(programs), len(modes)], rows

    def attention(self):
        n_all, n_unknown = len(self.obs), self.types["unknown"].sum()
        groups, n_lacking, n_index = [cells.sum() for cells in self.groups.values()], 2, 4
        depths = self.modes.table["depth_correlation"]
        strong = list(depths[depths.abs() > 0.5].sort_values(key=abs, ascending=False))
        return [n_all, self.typing.threshold, *groups, n_unknown, n_unknown / n_all, *strong, n_lacking, n_index], {}


def check(shown, expected):
    prose, tables = expected
    text = re.sub(r"in a sample of \d+|window.ran=1", "", shown["prose"])
    assert agree(numbers_in(text), prose), f"{text} is not {prose}"
    assert set(shown["tables"]) == set(tables)
    for name, rows in shown["tables"].items():
        assert sorted(row for row, _ in rows) == sorted(tables[name])
        for row, text in rows:
            assert agree(numbers_in(text.replace("ran=1", "")), tables[name][row]), (name, row, text, tables[name][row])


@pytest.fixture
def study(unsure, monkeypatch):
    """Of which the map shows only a sample."""
    monkeypatch.setattr(sampling, "MAP_CELLS", 150)
    monkeypatch.setattr(sampling, "RARE_CELLS", 5)
    rng = np.random.default_rng(0)
    unsure.obs["slide"] = pd.Categorical(rng.choice(SLIDES, unsure.n_obs, p=[0.3, 0.7]))
    unsure.obs["condition"] = pd.Categorical(rng.choice(["=1+one", "treated"], unsure.n_obs))
    del unsure.obs["sample"]
    return unsure


def test_every_number_at_three_thresholds_and_on_each_slide(opened, study):
    report = opened(study)
    assert re.search(r"a sample of 1\d\d cells.* Counts are of all 1,200", report.text("#map-note"))
    for threshold in (0.5, 0.35, 0.9):
        ck.set_threshold(study, threshold)
        for slide in ("", *SLIDES):
            expected = Expected(study, slide)
            types = [one for one in expected.types if one not in ("neuron", "mural")]
            details = [({"type": one}, expected.type(one)) for one in types]
            for kind, marks in expected.marks.items():
                for name in marks:
                    mark = {"state": "types/state/alert", "niche": f"places/niche/{name}"}.get(
                        kind, f"types/cells/{name}"
                    )
                    details.append(({"mark": mark}, expected.mark(kind, name)))
            for mode in expected.active:
                details.append(({"tab": "pathways", "colour": f"programs/mode/{mode}"}, expected.mode(mode)))
            base = {"threshold": str(threshold), "by": "slide", "group": slide}
            pages = report.page.evaluate(READ, [base | state for state, _ in details])
            for page, (_, numbers) in zip(pages, details, strict=True):
                check(page["evidence"], numbers)
            for part in ("tree", "pathways", "attention"):
                check(pages[-1][part], getattr(expected, part)())


def test_a_comparison_is_shown_as_it_was_saved(opened, tissue):
    tissue.obs["arm"] = np.where(tissue.obs["sample"].isin(["a", "b"]), MARKUP_LABEL, "control")
    found = ck.compare(tissue, "arm", samples="sample", gene_sets={"kind": "gene_sets", "format": 1, **SETS})
    report = opened(tissue)
    assert "control" in report.page.locator("#group optgroup[label=arm] option").all_text_contents()
    report.click("Comparison", "nav")
    assert report.text("#comparison > h2") == f"{MARKUP_LABEL} against control"
    shares = found.shares[(found.shares["kind"] == "type") & (found.shares["share"] > 0)]
    estimate = ["effect", "p_adjusted"]
    for name, table, columns in [
        ("shares", shares, ["reference_share", "share", *estimate]),
        ("states", found.states.dropna(subset="effect"), ["reference_share", "share", *estimate]),
        ("pathways", found.pathways, estimate),
    ]:
        report.click("log2 change", f"table.compared-{name}")
        rows = report.page.locator(f"table.compared-{name} tbody tr").evaluate_all(NUMBER_CELLS)
        expected = table.sort_values("effect", ascending=False, kind="stable")[columns].to_numpy(float)
        assert len(rows) == len(expected) > 1
        assert all(agree(numbers_in(row), values) for row, values in zip(rows, expected, strict=True))
    report.click("T cell", "table.compared-shares")
    assert "By arm" in report.text("#evidence")
    assert "have changed since this comparison" in opened(tissue[::2].copy()).text("#attention")


def test_a_scale_is_shown_over_its_range(opened, tissue):
    tissue.obs["dose"] = 1000 * pd.factorize(tissue.obs["sample"])[0]
    effects = ck.compare(tissue, "dose", samples="sample").shares.query("kind == 'type' and share > 0")["effect"]
    report, highest = opened(tissue), tissue.obs["dose"].max()
    report.click("Comparison", "nav")
    assert report.text("#comparison > h2") == f"dose, from 0 to {highest}"
    assert "high dose" in report.text("table.compared-shares thead")
    rows = report.page.locator("table.compared-shares tbody tr").evaluate_all(NUMBER_CELLS)
    assert all(agree(numbers_in(row)[2:3], [highest * effect]) for row, effect in zip(rows, effects, strict=True))


def test_the_download_has_those_counts_and_no_formula(opened, study):
    report = opened(study)
    report.slide_to(0.9)
    ck.set_threshold(study, 0.9)
    table = pd.read_csv(report.download("#save-counts")).set_index(["group", "id"])
    assert set(table["threshold"]) == {0.9}
    assert ("'=1+one", "tcell") in table.index
    for slide in ("", *SLIDES):
        expected, rows = Expected(study, slide), table.loc[slide or "all cells"]
        assert rows["cells"][rows["sums_subtypes"] == "no"].sum() == expected.n()
        for type_id, cells in expected.types.items():
            assert list(rows.loc[type_id, ["cells", "share"]]) == pytest.approx(expected.size(cells), abs=1e-6)
            for kind, marks in expected.marks.items():
                for name, mark in marks.items():
                    assert rows.loc[type_id, f"{kind}: {name}"] == expected.n(cells & mark)
