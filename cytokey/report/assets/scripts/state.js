// The one state of the page. It is a few strings, which the address mirrors, and all is drawn from its `view`.

import { data, layers, withId } from "data.js";

export const NICHES = "niches/";

export const TABS = {
  cells: data.hasTypes || !data.modes.length,
  pathways: data.modes.length > 0,
  comparison: data.comparisons.length > 0,
  methods: true,
};

/** Changes that leave no cells chosen. */
export const NO_CHOICE = { type: "", rival: "", mark: "", only: "" };

let state;
let draw;

/** What the state means. Whatever it names that does not exist is taken to be its default. */
export let view;

function viewOf(given) {
  const step = data.steps.find(({ name }) => name === given.step) ?? data.steps[0];
  const threshold = step.thresholds.indexOf(Number(given.threshold));
  const facet = data.facets.find(({ name }) => name === given.by);
  const value = facet?.values.indexOf(given.group) ?? -1;
  const [scale, x, y] = (given.zoom ?? "").split(",").map(Number);
  const type = withId(step.entries, given.type);
  const tab = [given.tab, "cells", "pathways"].find((name) => TABS[name] === true);
  const colour = given.colour ?? (tab === "pathways" && !TABS.cells ? data.modes[0].id : "");
  return {
    state: given,
    tab,
    colour,
    step,
    threshold: threshold < 0 ? step.saved : threshold,
    group: value < 0 ? undefined : { facet, value, name: given.group },
    type,
    rival: type && withId(step.entries, given.rival),
    mark: withId(data.marks, given.mark),
    layer: withId(layers, colour),
    mode: withId(data.modes, colour),
    niches: data.marks.filter((mark) => mark.kind === "niche" && NICHES + mark.step === colour),
    contrast: withId(data.comparisons, given.contrast) ?? data.comparisons[0],
    map: data.maps.find(({ name }) => name === given.map) ?? data.maps[0],
    zoom: scale > 0 && Number.isFinite(scale + x + y) ? { scale, x, y } : undefined,
    search: given.search ?? "",
  };
}

function adopt(given) {
  const changed = state ? Object.keys({ ...state, ...given }).filter((key) => state[key] !== given[key]) : [];
  state = given;
  view = viewOf(state);
  draw(view, changed);
}

/** For a gesture that is under way. An empty string restores the default. */
export function preview(changes) {
  adopt(Object.fromEntries(Object.entries({ ...state, ...changes }).filter(([, value]) => value)));
}

/** Write the state to the address: as a step that Back undoes, or else in the place of the last. */
export function remember({ asStep = true } = {}) {
  const address = String(new URLSearchParams(state));
  if (address !== location.hash.slice(1)) history[asStep ? "pushState" : "replaceState"](null, "", `#${address}`);
}

export function update(changes) {
  preview(changes);
  remember();
}

export function start(drawView) {
  draw = drawView;
  const follow = () => adopt(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
  addEventListener("popstate", follow);
  follow();
}
