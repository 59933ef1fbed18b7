"use strict";
// Joins the controls to the state.

function update(changes) {
  Object.assign(state, changes);
  if (state.typing) {
    updateTree();
    drawEvidence();
  }
  drawMap();
}

function chooseType(position) {
  update({ type: position === state.type ? null : position, mode: null });
  drawModes(chooseMode);
}

function chooseMode(mode) {
  update({ mode: mode === state.mode ? null : mode, type: null });
  drawModes(chooseMode);
  byId("map-panel").scrollIntoView({ block: "nearest" });
}

function chooseTyping(typing) {
  Object.assign(state, { typing, type: null, threshold: typing.start });
  Object.assign(byId("threshold"), { max: typing.thresholds.length - 1, value: typing.start });
  byId("threshold-choice").hidden = typing.thresholds.length === 1;
  buildTree(chooseType);
  update({});
}

function offer(select, choices, onChoice) {
  select.append(...choices.map((choice) => element("option", {}, choice.name)));
  select.onchange = () => onChoice(choices[select.selectedIndex]);
}

offer(byId("typing"), data.typings, chooseTyping);
offer(byId("basis"), data.maps, (map) => update({ map }));
byId("typing-choice").hidden = data.typings.length < 2;
byId("basis").hidden = data.maps.length < 2;
byId("types").hidden = byId("evidence").hidden = !state.typing;
byId("map-panel").hidden = !state.map;
byId("cells").hidden = !state.map && !state.typing;
byId("modes").hidden = !data.modes.list.length;
byId("threshold").oninput = (event) => update({ threshold: event.target.valueAsNumber });
byId("search").oninput = () => drawModes(chooseMode);
for (const link of document.querySelectorAll("#methods a[download]")) {
  const pipeline = link.closest("details").querySelector("pre").textContent;
  link.href = URL.createObjectURL(new Blob([pipeline], { type: "application/json" }));
}

if (state.typing) chooseTyping(state.typing);
else drawMap();
drawModes(chooseMode);
