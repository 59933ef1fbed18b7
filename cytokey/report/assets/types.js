"use strict";
// The tree of types, and the evidence for the chosen one.

const MOST_OF_ROLE = { index: 15, predictor: 6, negative: 5 };
const charts = []; // Promises, because Plotly fails if a chart is purged before it is finished.

function sizeOf(position, threshold = state.threshold) {
  const { types } = state.typing;
  if (position < UNKNOWN) return markAt(position).size;
  if (position > UNKNOWN) return types[position].sizes[threshold];
  return types.reduce((left, type) => left - (type.depth === 1 ? type.sizes[threshold] : 0), data.nCells);
}

function buildTree(onChoice) {
  const marks = state.typing.marks.map((_, number) => UNKNOWN - 1 - number);
  const rows = [...state.typing.types.keys(), UNKNOWN, ...marks].map((position) => {
    const type = typeAt(position);
    const swatch = element("span", { className: "swatch" });
    swatch.style.backgroundColor = type.colour;
    const button = element(
      "button",
      { value: position, onclick: () => onChoice(position) },
      swatch,
      element("span", { className: "name" }, type.name),
      element("span", { className: "size" }),
      element("span", { className: "share" }),
    );
    button.style.paddingLeft = `${16 * (type.depth ?? 1) - 10}px`;
    return element("li", { className: position === marks[0] ? "marks" : "" }, button);
  });
  byId("tree").replaceChildren(...rows);
}

function updateTree() {
  for (const button of byId("tree").querySelectorAll("button")) {
    const position = Number(button.value);
    const { status = "fitted" } = typeAt(position);
    const isFitted = status === "fitted";
    button.classList.toggle("unfitted", !isFitted);
    button.setAttribute("aria-pressed", position === state.type);
    button.querySelector(".size").textContent = isFitted ? whole(sizeOf(position)) : status;
    button.querySelector(".share").textContent = percent(sizeOf(position) / data.nCells);
    button.querySelector(".share").hidden = !isFitted;
  }
  byId("threshold-value").textContent = state.typing.thresholds[state.threshold];
}

function chart(panel, title, height, traces, layout) {
  const box = element("div", {});
  panel.append(element("h4", {}, title), box);
  const margin = { l: 44, r: 14, t: 4, b: 34 };
  const settings = { height, margin, font: FONT, showlegend: false, ...layout };
  charts.push(Plotly.newPlot(box, traces, settings, { staticPlot: true }));
}

function markerChart(panel, type) {
  const ranked = [...type.evidence].sort((a, b) => b.log2_fold_change - a.log2_fold_change);
  const rows = Object.entries(MOST_OF_ROLE).flatMap(([role, most]) => (
    ranked.filter((row) => row.role === role).slice(0, most)
  ));
  const styles = { index: (name) => `<b>${name}</b>`, predictor: (name) => name, negative: (name) => `not ${name}` };
  const bars = (name, field, color) => (
    { type: "bar", orientation: "h", name, x: rows.map((row) => row[field]), marker: { color } }
  );
  const traces = [bars("this type", "detected_in_type", type.colour), bars("siblings", "detected_in_siblings", "#c9ced4")];
  const widest = 8 + 8.5 * Math.max(...rows.map((row) => row.marker.length + (row.role === "negative" ? 3 : 0)));
  chart(panel, "Cells with each marker", 60 + 17 * rows.length, traces, {
    xaxis: { range: [0, 1], tickformat: ".0%", side: "bottom" },
    yaxis: {
      range: [rows.length - 0.5, -0.5],
      tickvals: [...rows.keys()],
      ticktext: rows.map((row) => `${styles[row.role](plain(row.marker))} `),
    },
    margin: { l: Math.min(widest, 150), r: 18, t: 24, b: 22 },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  });
  const note = "Index markers in bold, then the best predictors, in cells with a probability over 0.5.";
  panel.append(element("p", { className: "note" }, note));
}

function thresholdChart(panel) {
  const { thresholds } = state.typing;
  const y = thresholds.map((_, threshold) => sizeOf(state.type, threshold));
  const color = typeAt(state.type).colour;
  const now = { x: [thresholds[state.threshold]], y: [y[state.threshold]], mode: "markers", cliponaxis: false };
  const traces = [{ x: thresholds, y, mode: "lines", line: { color } }, { ...now, marker: { color: FONT.color } }];
  chart(panel, "Cells at each threshold", 130, traces, {
    xaxis: { range: [0, 1], title: { text: "threshold", standoff: 2 } },
    yaxis: { rangemode: "tozero", nticks: 4 },
  });
}

function drawEvidence() {
  const panel = byId("evidence");
  for (const drawing of charts.splice(0)) drawing.then(Plotly.purge);
  const say = (...parts) => panel.append(element("p", {}, ...parts));
  const sayGenes = (lead, genes) => genes.length && say(lead, element("span", { className: "genes" }, genes.join(", ")));
  if (state.type === null) {
    const hint = "Choose a type to find it on the map and see its evidence. Choose it again to see all.";
    panel.replaceChildren(element("h3", {}, "Evidence"), element("p", { className: "note" }, hint));
    return;
  }
  const type = typeAt(state.type);
  const { status = "fitted", missing = [], evidence = [], learned = [], diagnostics = [], clusters = [] } = type;
  panel.replaceChildren(element("h3", {}, type.name, " ", element("small", {}, type.ontology ?? "")));
  say(status === "fitted" ? `${whole(sizeOf(state.type))} cells.` : `Status: ${status}.`);
  for (const { mean_probability: mean, closest_rival: rival } of status === "fitted" ? diagnostics : []) {
    const rivalName = state.typing.types.find((other) => other.id === rival)?.name ?? rival;
    if (mean) panel.lastChild.append(` Mean probability: ${mean.toFixed(2)}.`);
    if (rival) panel.lastChild.append(` Closest rival: ${rivalName}.`);
  }
  sayGenes("Index markers not in the data: ", missing);
  const lacking = evidence.filter((row) => row.cells === "best candidates" && row.is_lacking);
  sayGenes("Its best candidates lack: ", lacking.slice(0, 12).map((row) => row.marker));
  sayGenes("Enriched beyond its list: ", learned.slice(0, 12).map((row) => row.gene));
  for (const row of clusters) {
    const scores = `score ${row.score.toFixed(2)}, ahead of ${row.runner_up} (${row.runner_up_score.toFixed(2)})`;
    say(`Cluster ${row.cluster}: ${whole(row.n_cells)} cells, ${scores}.`);
  }
  if (type.makeUp) say(`Made of ${type.makeUp}.`);
  sayGenes("Its genes: ", type.genes ? [type.genes] : []);
  if (status !== "fitted" || state.type < UNKNOWN) return;
  if (evidence.length) markerChart(panel, type);
  if (state.typing.thresholds.length > 1) thresholdChart(panel);
}
