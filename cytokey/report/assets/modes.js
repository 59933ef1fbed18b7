"use strict";
// The table of modes.

const MOST_ROWS = 300;
const FIRST_GENES = 10;
const hasSeveralSteps = new Set(data.modes.list.map((mode) => mode.step)).size > 1;

// Set names are often written with underscores, and people search with spaces.
const searchable = (text) => text.toLowerCase().replaceAll("_", " ");

function modeRow(mode, words, onChoice) {
  const isSought = (gene) => words.some((word) => searchable(gene).includes(word));
  const genes = mode.genes.flatMap((gene, rank) => {
    const text = gene.replace(/^-/, "−");
    if (isSought(gene)) return [", ", element("mark", {}, text)];
    return rank < FIRST_GENES || mode === state.mode ? [", ", text] : [];
  });
  const button = element("button", { onclick: () => onChoice(mode), title: "Show on the map" }, mode.mode);
  button.setAttribute("aria-pressed", mode === state.mode);
  const depth = (Math.round(100 * mode.depth_correlation) / 100 + 0).toFixed(2); // Adding 0 turns -0 into 0.
  const numbers = [percent(mode.active_share), percent(mode.explained_variance), depth];
  return element(
    "tr",
    {},
    element("td", {}, button, " ", element("small", {}, hasSeveralSteps ? mode.step : "")),
    element("td", {}, mode.group),
    ...numbers.map((text) => element("td", { className: "number" }, text)),
    element("td", { className: "genes" }, ...genes.slice(1)),
  );
}

function drawModes(onChoice) {
  const words = searchable(byId("search").value).split(/[\s,]+/).filter(Boolean);
  const found = data.modes.list.filter((mode) => {
    const text = searchable([mode.mode, mode.step, mode.group, ...mode.genes].join(" "));
    return words.every((word) => text.includes(word));
  });
  byId("mode-rows").replaceChildren(...found.slice(0, MOST_ROWS).map((mode) => modeRow(mode, words, onChoice)));
  const cut = found.length > MOST_ROWS ? `, of which the first ${MOST_ROWS} are listed` : "";
  byId("mode-count").textContent =
    `${whole(found.length)} of ${whole(data.modes.list.length)} modes${cut}. Choose one to see it on the map.`;
}
