// What is known of the chosen type, or of a state, a niche or flagged cells.

import { callRows, facetTables, nameColumn } from "breakdowns.js";
import { byEntry, meanByEntry, meanProbability } from "counts.js";
import { layers, withId } from "data.js";
import { cells, decimal, element, heading, inGroup, link, note, paragraph, percent } from "dom.js";
import { KINDS_OF_MARK, markName, marksOf, probabilityLayer } from "list.js";
import { markerParts } from "markers.js";
import { markerLinks, withLinks } from "names.js";
import { NICHES } from "state.js";
import { columnChart, numbers, shares, table } from "tables.js";

const genesLine = (lead, markers) => markers?.length > 0 && paragraph(lead, markerLinks(markers));
const colourLink = (text, layer) => layer && link(text, { colour: layer.id, only: "" });

function sizeLine(view, n, of, whose = view.group ? "all there" : "all") {
  return element("p", { id: "size" }, `${cells(n)}${inGroup(view)}, ${percent(n / of)} of ${whose}.`);
}

function typeFacts(view, type) {
  const { step } = view;
  const size = byEntry(view);
  const stop = withId(step.entries, `${type.id}/stop`);
  const spill = withId(layers, `${step.name}/spill`);
  const hasCells = size(type) > 0;
  const hasNoneAnywhere = !byEntry({ ...view, group: undefined })(type);
  return [
    type.status ? paragraph(`Status: ${type.status}.`) : sizeLine(view, size(type), size()),
    type.cause && hasNoneAnywhere && paragraph("Why it has no cells: ", withLinks(type.cause, step), "."),
    type.isStop && note(`These are surely enough ${type.above.name}, and none of its subtypes.`),
    stop &&
      hasCells &&
      paragraph(link(cells(size(stop)), { type: stop.id, rival: "" }), " stop here, with no subtype."),
    type.depth &&
      hasCells &&
      paragraph(
        `Mean probability: ${decimal(meanProbability(view, type))}. `,
        colourLink("Colour by it", probabilityLayer(view, type)),
      ),
    spill &&
      hasCells &&
      paragraph(
        `Spill-over: ${percent(meanByEntry(view, "spill")(type))} of a cell's counts. `,
        colourLink("Colour by it", spill),
      ),
    genesLine("Index markers not in the data: ", type.missing),
  ].filter(Boolean);
}

function clusterLines({ type, group }) {
  const clusters = (type.clusters ?? []).filter((cluster) => cluster.n_cells > 0);
  return (
    clusters.length > 0 && [
      heading("Its clusters", group && element("small", {}, " in all cells")),
      clusters.map(({ cluster, n_cells: size, score, runner_up: next, runner_up_score: nextScore }) =>
        paragraph(
          `Cluster ${cluster}: ${cells(size)}, score ${decimal(score)}, ahead of ${next} (${decimal(nextScore)}).`,
        ),
      ),
      genesLine("Its markers: ", type.markers),
    ]
  );
}

function markTables(view) {
  const size = byEntry(view)(view.type);
  return Object.entries(KINDS_OF_MARK).map(([kind, title]) => {
    const rows = marksOf(view, kind)
      .map(({ id, name }) => ({ id, name, n: byEntry(view, id)(view.type) }))
      .filter(({ n }) => n);
    const columns = [
      nameColumn("Name", ({ id }) => ({ mark: id, rival: "" })),
      numbers("Cells", (row) => row.n),
      shares("Of the type", (row) => row.n / size),
    ];
    return (
      rows.length > 0 && [
        heading(title),
        table(
          view,
          kind,
          columns,
          rows.sort((a, b) => b.n - a.n),
        ),
      ]
    );
  });
}

function thresholdChart(view) {
  const bars = view.step.thresholds.map((value, threshold) => {
    const height = byEntry({ ...view, threshold })(view.type);
    return { height, title: `${value}: ${cells(height)}`, isStrong: threshold === view.threshold };
  });
  return bars.length > 0 && [heading("Cells at each threshold"), columnChart("threshold", bars)];
}

export function typeDetails(view) {
  const { type } = view;
  return [
    element("h2", {}, type.name, " ", element("small", {}, type.ontology)),
    typeFacts(view, type),
    markerParts(view),
    genesLine("Enriched beyond its list: ", type.learned),
    clusterLines(view),
    !type.status && [
      facetTables(view, ["cells", type], ["cells"], ["Cells", "Of all there"]),
      markTables(view),
      thresholdChart(view),
    ],
  ];
}

export function markDetails(view) {
  const { mark, type } = view;
  const title = element("h2", {}, markName(mark), type && ` in ${type.name}`);
  if (mark.status) return [title, paragraph(mark.meaning)];
  const inMark = byEntry(view, mark.id);
  const rows = callRows(view, mark.id)
    .filter((row) => row.n > 0)
    .sort((a, b) => b.n - a.n);
  const columns = [
    nameColumn("Type", ({ id }) => ({ type: id === type?.id ? "" : id })),
    numbers("Cells", (row) => row.n),
    mark.kind === "state"
      ? shares("Of the type", (row) => row.n / row.of)
      : shares("Of these", (row) => row.n / inMark()),
  ];
  return [
    title,
    sizeLine(view, inMark(type), byEntry(view)(type), type?.name),
    mark.meaning && note(mark.meaning),
    paragraph(
      colourLink("Colour by its probability", withId(layers, mark.id)),
      mark.kind === "niche" && link("Show all niches", { colour: NICHES + mark.step, mark: "", type: "" }),
    ),
    genesLine("Its genes: ", mark.markers),
    heading("By type"),
    table(view, "types", columns, rows, ({ id }) => id === type?.id),
    facetTables(view, [mark.id, type], ["cells", type], ["Cells", "Of all there"]),
  ];
}
