// How conditions differ: in the shares of types, in states, and in the pathways of each type.

import { data, withId } from "data.js";
import { breakable, decimal, element, fill, link, note, offer, paragraph, percent, whole } from "dom.js";
import { matcher } from "search.js";
import { NO_CHOICE, update } from "state.js";
import { numbers, table } from "tables.js";

const pValue = (p) => (p === null ? "–" : p < 0.001 ? p.toExponential(0) : p.toFixed(3));

function interval({ effect, low, high }, widest, isFinding) {
  const place = (value) => `${50 + 50 * Math.max(-1, Math.min(1, (value ?? effect) / widest))}%`;
  const style = { "--low": place(low), "--effect": place(effect), "--high": place(high) };
  const title = low === null ? "" : `95% interval: ${decimal(low)} to ${decimal(high)}`;
  return effect !== null && element("span", { className: `interval ${isFinding ? "finding" : ""}`, style, title });
}

function estimateColumns({ significant }, rows) {
  const widest = 1.3 * Math.max(1, ...rows.map((row) => Math.abs(row.effect)));
  const isFinding = (row) => row.p_adjusted !== null && row.p_adjusted < significant;
  return [
    numbers("log2 change", (row) => row.effect, decimal),
    {
      title: "less · more",
      value: (row) => row.effect,
      show: (row) => interval(row, widest, isFinding(row)),
      kind: "drawn",
    },
    {
      ...numbers("Adjusted p", (row) => row.p_adjusted),
      show: (row) => element(isFinding(row) ? "b" : "span", {}, pValue(row.p_adjusted)),
      isLeastFirst: true,
    },
  ];
}

function shareColumns({ condition, reference, shares }) {
  if (shares.every((row) => row.reference_share === null)) return [];
  return [numbers(reference, (row) => row.reference_share, percent), numbers(condition, (row) => row.share, percent)];
}

/** A type leads to its cells, where it is counted by condition and by sample. */
function typeColumn(view, { step }) {
  const entries = data.steps.find(({ name }) => name === step)?.entries ?? [];
  const toStep = step === view.step.name ? {} : { step, threshold: "" };
  const show = ({ type, label, depth = 1, starts }) =>
    element(
      "div",
      { style: { "padding-left": `${12 * (depth - 1)}px` } },
      withId(entries, type) ? link(label, { ...NO_CHOICE, ...toStep, tab: "", search: "", colour: "", type }) : label,
      starts && element("small", {}, "the change starts here"),
    );
  return { title: "Type", value: (row) => row.label, show };
}

function pathwayParts(view, found, isSought) {
  const { pathways, nPathways } = found;
  if (!nPathways) return note("No gene sets were tested. Give the comparison some to see which pathways differ.");
  const show = (row) => [breakable(row.gene_set), element("small", { className: "genes" }, row.top_genes)];
  const columns = [{ title: "Gene set", value: (row) => row.gene_set, show }, typeColumn(view, found)];
  const rows = pathways.filter((row) => isSought([row.gene_set, row.label, row.top_genes]));
  return [
    pathways.length < nPathways &&
      note(`The page has the clearest ${whole(pathways.length)} of ${whole(nPathways)} rows.`),
    table(view, "compared-pathways", [...columns, ...estimateColumns(found, pathways)], rows),
  ];
}

export function drawComparison(view) {
  const found = view.contrast;
  const isSought = matcher(view.search);
  const choice = element("select", { name: "contrast", ariaLabel: "Contrast" });
  choice.onchange = () => update({ contrast: choice.value });
  const type = typeColumn(view, found);
  const numeric = (rows) => [...shareColumns(found), ...estimateColumns(found, rows)];
  const states = found.states.filter((row) => isSought([row.label, row.name]));
  const title = (text) => element("h2", {}, text);
  fill(
    "comparison",
    title(
      data.comparisons.length > 1
        ? offer(
            choice,
            data.comparisons.map(({ id, title }) => [id, title]),
            found.id,
          )
        : found.title,
    ),
    note(`${found.design}. `, `Lines are 95% intervals, and bold p-values are below ${found.significant}.`),
    found.caveats.length > 0 &&
      element(
        "article",
        {},
        found.caveats.map((caveat) => paragraph(caveat)),
      ),
    element(
      "div",
      { className: "halves" },
      element(
        "div",
        {},
        title("Shares of types"),
        note(
          "Shares are means over samples, and a change is measured against the types that stay as they are. ",
          found.step !== null && "Each cell counts by its probabilities, whatever its call.",
        ),
        table(
          view,
          "compared-shares",
          [type, ...numeric(found.shares)],
          found.shares.filter((row) => isSought([row.label])),
        ),
        states.length > 0 && [
          title("States"),
          table(
            view,
            "compared-states",
            [{ title: "State", value: (row) => row.name }, type, ...numeric(found.states)],
            states,
          ),
        ],
      ),
      element("div", {}, title("Pathways"), pathwayParts(view, found, isSought)),
    ),
  );
}
