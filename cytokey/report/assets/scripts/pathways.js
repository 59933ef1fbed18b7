// Programs and modes: their tables, and what is known of the chosen one.

import { callRows, facetTables, nameColumn } from "breakdowns.js";
import { byEntry, callOf, isInGroup } from "counts.js";
import { NO_VALUE, TOP, data } from "data.js";
import {
  breakable,
  cells,
  decimal,
  element,
  fill,
  heading,
  inGroup,
  joined,
  link,
  note,
  paragraph,
  percent,
  whole,
} from "dom.js";
import { markerLink } from "names.js";
import { matcher } from "search.js";
import { columnChart, numbers, shares, table } from "tables.js";

const FIRST_GENES = 6;
const N_BINS = 25;

/** A type with fewer cells may lead a mode by chance. */
const FEWEST_CELLS = 20;

const hasSeveralSteps = new Set(data.modes.map((mode) => mode.step)).size > 1;
const modesOfProgram = new Map(data.modes.map(({ program }) => [program, []]));
for (const mode of data.modes) modesOfProgram.get(mode.program).push(mode);

const modeLink = (mode, name) => link(breakable(mode.name), { colour: mode.id }, `${name} ${mode.id}`);
const geneOf = (signed) => signed.replace(/^-/, "");
const withMinus = (signed) => signed.replace(/^-/, "−");

function rowOf(view, mode) {
  const calls = callRows(view, mode.id, mode.scored);
  const [n, of] = ["n", "of"].map((field) => calls.reduce((sum, row) => sum + row[field], 0));
  const ranked = calls.filter((row) => row.of >= FEWEST_CELLS && row.n > 0).sort((a, b) => b.n / b.of - a.n / a.of);
  return { mode, share: n / of, home: calls.length > 1 ? ranked[0] : undefined };
}

function columnsOf(view, name, title) {
  const isSought = matcher(view.search);
  const genes = ({ genes }) => genes.filter((gene, rank) => rank < FIRST_GENES || (view.search && isSought([gene])));
  const about = ({ mode }) => [
    modeLink(mode, name),
    element("small", { className: "genes" }, genes(mode).map(withMinus).join(", ")),
    element("small", {}, breakable([...(hasSeveralSteps ? [mode.step] : []), ...mode.caveats].join("; "))),
  ];
  return [
    { title, value: ({ mode }) => mode.name, show: about },
    numbers("Active", (row) => row.share, percent),
    {
      title: "Most active in",
      value: ({ home }) => home?.name,
      show: ({ home }) => home && [home.name, element("small", {}, percent(home.n / home.of))],
    },
  ];
}

export function drawPathways(view) {
  const isSought = matcher(view.search);
  const rows = data.modes.map((mode) => rowOf(view, mode));
  const modes = rows.filter(({ mode, home }) => isSought([mode.name, mode.step, home?.name ?? "", ...mode.genes]));
  const leaders = new Set(modes.map(({ mode }) => mode.program));
  const programs = rows.filter(({ mode }) => leaders.has(mode.id));
  const nModes = numbers("Modes", ({ mode }) => modesOfProgram.get(mode.id).length);
  const depth = numbers("Depth r", ({ mode }) => mode.depth, decimal);
  fill(
    "pathways",
    !modes.length
      ? note("No mode has that in its name, its main genes or its most active type.")
      : [
          element("h2", {}, `Programs (${whole(programs.length)})`),
          note(
            "A program is one signal, which several gene sets may share. It is named after the mode that fits it best.",
            view.search !== "" && " It is listed if any of its modes fits the search.",
          ),
          table(
            view,
            "programs",
            [...columnsOf(view, "programs", "Program"), nModes],
            programs,
            ({ mode }) => mode.id === view.mode?.program,
          ),
          element("h2", {}, `Modes (${whole(modes.length)})`),
          table(view, "modes", [...columnsOf(view, "modes", "Mode"), depth], modes, ({ mode }) => mode === view.mode),
        ],
  );
}

function activityChart(view, nScored) {
  const { layer, mode, type, group } = view;
  const heights = new Array(N_BINS).fill(0);
  layer.cells.forEach((cell, at) => {
    const isCounted = isInGroup(data.parts[cell], group) && (!type || type.calls.has(callOf(view, cell)));
    if (isCounted && layer.levels[at] !== NO_VALUE) heights[Math.floor((layer.levels[at] * N_BINS) / (TOP + 1))] += 1;
  });
  const n = heights.reduce((sum, height) => sum + height);
  const bars = heights.map((height, bin) => ({
    height: Math.sqrt(height),
    title: cells(height),
    isStrong: (bin + 0.5) / N_BINS >= mode.threshold,
  }));
  return [
    columnChart("activity", bars),
    note(
      "Strong bars are above the threshold. ",
      `Heights are square roots${n < nScored ? `, in a sample of ${cells(n)}` : ""}.`,
    ),
  ];
}

export function modeDetails(view) {
  const { mode, type } = view;
  const [active, scored] = [byEntry(view, mode.id)(type), byEntry(view, mode.scored)(type)];
  const alike = modesOfProgram.get(mode.program).filter((other) => other !== mode);
  const columns = [
    nameColumn("Type", ({ id }) =>
      id === type?.id ? { type: "", only: "" } : { type: id, only: "1", mark: "", rival: "" },
    ),
    numbers("Cells", (row) => row.of),
    shares("Active", (row) => row.n / row.of),
  ];
  const byType = callRows(view, mode.id, mode.scored).sort((a, b) => b.n / b.of - a.n / a.of);
  return [
    element("h2", {}, breakable(mode.name)),
    element(
      "p",
      { id: "size" },
      `Active in ${whole(active)} of ${cells(scored)}${type ? ` of ${type.name}` : ""}`,
      `${inGroup(view)}, ${percent(active / scored)}.`,
    ),
    paragraph(`A cell is active from an activity of ${decimal(mode.threshold)}, the mode's threshold.`),
    mode.caveats.length > 0 && paragraph(breakable(`Note: ${mode.caveats.join("; ")}.`)),
    activityChart(view, scored),
    facetTables(view, [mode.id, type], [mode.scored, type], ["Active cells", "Active"]),
    heading("By type"),
    table(view, "types", columns, byType, ({ id }) => id === type?.id),
    heading("Genes, by weight"),
    paragraph(joined(mode.genes.map((gene) => markerLink(geneOf(gene), withMinus(gene))))),
    note(
      "A gene with a minus falls as the activity rises. ",
      `At the fit, the mode had ${percent(mode.variance)} of its set's variance, `,
      `and a correlation of ${decimal(mode.depth)} with depth.`,
    ),
    alike.length > 0 && [
      heading("The same signal"),
      element(
        "ul",
        {},
        alike.map((other) => element("li", {}, modeLink(other, "alike"))),
      ),
    ],
  ];
}
