"use strict";
// The data, the state, and helpers. Users' text enters the page through `element` and `plain` only.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const UNKNOWN = -1;
const DARK = "#444444";

const state = {
  typing: data.typings[0],
  threshold: data.typings[0]?.start, // A position in the typing's thresholds.
  type: null, // A position in its types, UNKNOWN or, counting down from there, one of its marks.
  mode: data.typings.length ? null : data.modes.list[0],
  map: data.maps[0],
};

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Plotly reads tags in its labels.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const whole = (number) => number.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const unpack = (text, Kind) => new Kind(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
const markAt = (position) => state.typing.marks[UNKNOWN - 1 - position];
const typeAt = (position) => state.typing.types[position] ?? markAt(position) ?? state.typing.unknown;

const FONT = { family: "system-ui, Helvetica, Arial, sans-serif", size: 11, color: "#1f2328" };

for (const map of data.maps) {
  Object.assign(map, { x: unpack(map.x, Float32Array), y: unpack(map.y, Float32Array) });
}
for (const typing of data.typings) {
  Object.assign(typing, { best: unpack(typing.best, Int16Array), passes: unpack(typing.passes, Uint8Array) });
  for (const mark of typing.marks) Object.assign(mark, { colour: DARK, cells: new Set(unpack(mark.cells, Uint32Array)) });
}

// The deepest type on a cell's best path that passes the threshold.
function callOf(cell) {
  const { best, passes, types } = state.typing;
  let call = best[cell];
  while (call !== UNKNOWN && passes[(types[call].depth - 1) * data.nShown + cell] <= state.threshold) {
    call = types[call].parent;
  }
  return call;
}

function isChosen(cell) {
  const { type, typing } = state;
  if (type === null) return true;
  if (type < UNKNOWN) return markAt(type).cells.has(cell);
  let call = callOf(cell);
  while (call !== type && call !== UNKNOWN && type !== UNKNOWN) call = typing.types[call].parent;
  return call === type;
}
