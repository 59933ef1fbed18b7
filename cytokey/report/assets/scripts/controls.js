// The bar above the panes, and which panes show.

import { saveCounts } from "csv.js";
import { data } from "data.js";
import { byId, offer } from "dom.js";
import { NO_CHOICE, TABS, preview, remember, update, view } from "state.js";

const PANES = {
  cells: ["cells", "map-panel", "side"],
  pathways: ["pathways", "map-panel", "side"],
  comparison: ["comparison"],
  methods: ["methods"],
};
const SEARCHED = { cells: "Search types", pathways: "Set, gene or type", comparison: "Type or gene set" };

const tabs = document.querySelectorAll("nav button");
const groupValue = (by, group) => JSON.stringify({ by, group });
const ALL_CELLS = groupValue("", "");

function chooseTab(tab) {
  const colour = tab === "pathways" ? (view.mode ?? data.modes[0]).id : view.mode ? "" : view.colour;
  update({ tab, colour, search: "" });
}

export function connectControls() {
  const groups = data.facets.map(({ name, values }) => [name, values.map((value) => [groupValue(name, value), value])]);
  offer(byId("group"), [[ALL_CELLS, "all cells"], ...groups]);
  offer(
    byId("step"),
    data.steps.map(({ name }) => [name, name]),
  );
  for (const tab of tabs) tab.onclick = () => chooseTab(tab.value);
  byId("controls").onsubmit = (event) => event.preventDefault();
  byId("step").onchange = ({ target }) => update({ ...NO_CHOICE, step: target.value, threshold: "" });
  byId("group").onchange = ({ target }) => update({ ...JSON.parse(target.value), zoom: "" });
  byId("threshold").oninput = ({ target }) => preview({ threshold: String(view.step.thresholds[target.value]) });
  byId("search").oninput = ({ target }) => preview({ search: target.value });
  byId("threshold").onchange = byId("search").onchange = () => remember();
  byId("saved").onclick = () => update({ threshold: "" });
  byId("save-counts").onclick = () => saveCounts(view);
}

export function drawControls({ tab, step, threshold, group, search, map }) {
  for (const button of tabs) Object.assign(button, { hidden: !TABS[button.value], ariaCurrent: button.value === tab });
  for (const id of Object.values(PANES).flat())
    byId(id).hidden = !PANES[tab].includes(id) || (id === "map-panel" && !map);
  Object.assign(byId("search"), { value: search, placeholder: SEARCHED[tab] ?? "", disabled: !SEARCHED[tab] });

  const isCounted = tab === "cells" || tab === "pathways";
  const isOffered = {
    step: data.steps.length > 1 && tab !== "comparison",
    group: data.facets.length > 0 && isCounted,
    threshold: step.thresholds.length > 0 && tab !== "comparison",
  };
  for (const [id, offered] of Object.entries(isOffered)) byId(id).parentElement.hidden = !offered;
  byId("step").value = step.name;
  byId("group").value = group ? groupValue(group.facet.name, group.name) : ALL_CELLS;
  const value = step.thresholds[threshold] ?? "";
  Object.assign(byId("threshold"), { max: step.texts.length - 1, value: threshold, ariaValueText: value });
  byId("threshold-value").textContent = value;
  Object.assign(byId("saved"), {
    hidden: !isOffered.threshold || threshold === step.saved,
    textContent: `back to ${step.thresholds[step.saved]}`,
  });
}
