// Which cells a view shows, in which colours and in which order.

import { callOf, isInGroup } from "counts.js";
import { NO_VALUE, TOP, data, levelsOf, nShown } from "data.js";

export const LIGHT = {
  paper: "#ffffff",
  ink: "#1f2328",
  other: "#e2e4e7",
  ramp: ["#c9d0d8", "#f5c04a", "#e8663c", "#a5256f", "#2d1160"],
};
const DARK = {
  paper: "#14171b",
  ink: "#e4e7eb",
  other: "#2e333a",
  ramp: ["#454d58", "#7b3294", "#d8456c", "#fb9b3a", "#fcf6a4"],
};

export const darkness = matchMedia("(prefers-color-scheme: dark)");
export const pageTheme = () => (darkness.matches ? DARK : LIGHT);

/** What a cell that is not chosen keeps of its colour, in a close view. */
const NEIGHBOUR_TINT = 0.22;

const channelsOf = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

function mixed(from, to, share) {
  const ends = channelsOf(to);
  const channels = channelsOf(from).map((start, at) => Math.round(start + share * (ends[at] - start)));
  return `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

export function rampColour({ ramp }, share) {
  const place = share * (ramp.length - 1);
  const lower = Math.min(Math.floor(place), ramp.length - 2);
  return mixed(ramp[lower], ramp[lower + 1], place - lower);
}

const pixelOf = (hex) => new Uint32Array(Uint8Array.of(...channelsOf(hex), 255).buffer)[0];

/** For a type and its rival, with their subtypes. */
export const PAIR = ["#2b8fe0", "#f08a00"];

/** The colour of a call. Grey would not stand out among cells that are not chosen. */
export function colourOfEntry({ type, rival, mark }, entry, theme) {
  const side = rival ? [type, rival].findIndex((one) => one.calls.has(entry.call)) : -1;
  return PAIR[side] ?? (entry.isRest && (mark || entry === type) ? theme.ink : entry.colour);
}

export const isChosenCall = ({ type, rival }, call) => !type || type.calls.has(call) || Boolean(rival?.calls.has(call));

/** A palette, and each cell's position in it: negative for a cell that is not drawn, and beyond it for no value. */
function colouring(view, theme) {
  const { layer, niches, step } = view;
  if (layer) {
    const levels = levelsOf(layer);
    const palette = Array.from({ length: TOP + 1 }, (_, level) => rampColour(theme, level / TOP));
    return { palette, shadeOf: (cell) => levels[cell] };
  }
  if (niches.length) {
    const shades = new Int16Array(nShown).fill(NO_VALUE + niches.length);
    niches.forEach((niche, at) => niche.cells.forEach((cell) => (shades[cell] = at)));
    return { palette: niches.map((niche) => niche.colour), shadeOf: (cell) => shades[cell] };
  }
  const palette = Array.from(step.entryOfCall, (entry) => (entry ? colourOfEntry(view, entry, theme) : theme.other));
  return { palette, shadeOf: (cell) => callOf(view, cell) };
}

export const isLimited = ({ type, mark, layer, state }) => Boolean((type || mark) && (!layer || state.only));

/** The `others` are drawn first, and then the `chosen`. Each has `far` and `near` pixels, by cell. */
export function sceneOf(view, theme) {
  const { map, group, mark, layer } = view;
  const { palette, shadeOf } = colouring(view, theme);
  const [full, tinted] = [1, NEIGHBOUR_TINT].map((share) =>
    palette.map((colour) => pixelOf(mixed(theme.other, colour, share))),
  );
  const [other, limited] = [pixelOf(theme.other), isLimited(view)];
  const scene = { theme, others: [], chosen: [], far: new Uint32Array(nShown), near: new Uint32Array(nShown) };
  for (let cell = 0; cell < nShown; cell++) {
    const shade = shadeOf(cell);
    if (shade < 0 || Number.isNaN(map.x[cell]) || !isInGroup(data.parts[cell], group)) continue;
    const isChosen =
      shade < palette.length &&
      (!limited || (isChosenCall(view, callOf(view, cell)) && (!mark || mark.cells.has(cell))));
    scene[isChosen ? "chosen" : "others"].push(cell);
    scene.far[cell] = isChosen ? full[shade] : other;
    scene.near[cell] = isChosen ? full[shade] : (!layer && tinted[shade]) || other;
  }
  // Most cells have little of a marker or a state, and must not hide the few.
  if (layer && !view.mode) scene.chosen.sort((a, b) => shadeOf(a) - shadeOf(b));
  scene.cells = [...scene.others, ...scene.chosen];
  const slides = new Set(map.slides.length ? scene.cells.map((cell) => map.slideOfCell[cell]) : []);
  scene.slides = map.slides.filter((_, at) => slides.has(at));
  return scene;
}
