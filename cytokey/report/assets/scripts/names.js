// Names that lead to what they name.

import { layers, withId } from "data.js";
import { element, joined, link, markerName } from "dom.js";
import { NO_CHOICE } from "state.js";

export const markerLayer = (marker) => withId(layers, `marker/${marker}`);

/** It colours the map, if the page has the marker. */
export function markerLink(marker, text = markerName(marker)) {
  const layer = markerLayer(marker);
  return element("span", { className: "genes" }, layer ? link(text, { colour: layer.id, only: "" }) : text);
}

export const markerLinks = (markers) => joined(markers.map((marker) => markerLink(marker)));

/** A sentence, in which the names of a step's types and of markers are links. */
export function withLinks(text, step, changes = {}) {
  const types = new Map((step?.entries ?? []).filter((entry) => entry.type).map((entry) => [entry.name, entry]));
  const names = [...types.keys()].filter((name) => text.includes(name)).sort((a, b) => b.length - a.length);
  const escaped = names.map((name) => `${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}(?![^\\s,;.:])`);
  return text.split(new RegExp(`(${[...escaped, "[^\\s,;]+"].join("|")})`)).map((part) => {
    if (!types.has(part)) return markerLayer(part) ? markerLink(part) : part;
    return link(part, { ...NO_CHOICE, colour: "", type: types.get(part).id, ...changes });
  });
}
