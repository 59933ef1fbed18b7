"use strict";
// The map: cells coloured by call, or by the activity of a mode.

const SVG_CELLS = 8000;
const NOT_SCORED = 255;
const ACTIVITY_STEPS = 250;
const usesWebGl = data.nShown > SVG_CELLS && document.createElement("canvas").getContext("webgl") !== null;

function dots(cells, nShown, marker, more) {
  const { x, y } = state.map;
  return {
    type: usesWebGl ? "scattergl" : "scatter",
    mode: "markers",
    x: Float32Array.from(cells, (cell) => x[cell]),
    y: Float32Array.from(cells, (cell) => y[cell]),
    marker: { size: Math.min(7, Math.max(2.2, 300 / Math.sqrt(nShown))), ...marker },
    ...more,
  };
}

function callDots(cells, nShown) {
  const calls = cells.map(callOf);
  const types = [state.typing.unknown, ...state.typing.types];
  const names = types.map((type) => plain(type.name));
  const colorscale = [...types, types[0]].map((type, position) => [position / types.length, type.colour]);
  const marker = { color: calls, cmin: UNKNOWN, cmax: types.length - 1, colorscale };
  return dots(cells, nShown, marker, { text: calls.map((call) => names[call + 1]), hoverinfo: "text" });
}

function activityDots(cells, nShown, levels) {
  const colorbar = { title: { text: "activity" }, thickness: 10, len: 0.35, outlinewidth: 0 };
  const color = cells.map((cell) => levels[cell] / ACTIVITY_STEPS);
  const marker = { color, cmin: 0, cmax: 1, colorscale: "Viridis", colorbar };
  return dots(cells, nShown, marker, { hovertemplate: "%{marker.color:.2f}<extra></extra>" });
}

function drawMap() {
  const { map, mode, type } = state;
  if (!map) return;
  const nShown = Math.min(mode ? data.modes.nShown : data.nShown, usesWebGl ? Infinity : SVG_CELLS);
  const levels = mode && unpack(mode.activity, Uint8Array);
  const [chosen, others] = [[], []];
  for (let cell = 0; cell < nShown; cell++) {
    const isScored = mode ? levels[cell] !== NOT_SCORED : Boolean(state.typing);
    (isScored && isChosen(cell) ? chosen : others).push(cell);
  }
  const traces = [dots(others, nShown, { color: "#ececec" }, { hoverinfo: "skip" })];
  if (mode) traces.push(activityDots(chosen, nShown, levels));
  else if (state.typing) traces.push(callDots(chosen, nShown));
  if (type !== null && type <= UNKNOWN) traces[1].marker = { size: traces[1].marker.size, color: DARK };

  const annotations = map.labels.map(([name, x, y]) => (
    { text: plain(name), x, y, xanchor: "left", yanchor: "bottom", showarrow: false }
  ));
  const layout = {
    xaxis: { visible: false },
    yaxis: { visible: false, scaleanchor: "x" },
    margin: { l: 4, r: 4, t: 4, b: 4 },
    font: FONT,
    annotations,
    dragmode: "pan",
    showlegend: false,
    uirevision: map.name, // Keeps the zoom when colours change.
  };
  const modeBarButtons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
  Plotly.react("map", traces, layout, { scrollZoom: true, responsive: true, displaylogo: false, modeBarButtons });

  byId("map-title").textContent = mode?.mode ?? (type === null ? "All cells" : typeAt(type).name);
  const rare = data.keepsRare && nShown === data.nShown ? ", with extra cells of rare types" : "";
  byId("map-note").textContent = [
    nShown < data.nCells ? `A sample: ${whole(nShown)} of ${whole(data.nCells)} cells${rare}. Counts are of all cells.` : "",
    map.name.startsWith("Layout") ? "The data has no coordinates, so cells with like scores are placed together." : "",
    "Drag to pan, scroll to zoom, double-click to reset.",
  ].join(" ");
}
