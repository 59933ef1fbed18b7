// A map in words: its title, what it leaves out, and what is known of one cell.

import { byEntry, callOf } from "counts.js";
import { NO_VALUE, TOP, data, levelsOf } from "data.js";
import { cells, decimal, inGroup, markerName, whole } from "dom.js";
import { amount, isClipped } from "drawing.js";
import { markName, marksOf, probabilityLayer } from "list.js";
import { isLimited } from "scene.js";

const layerName = ({ kind, name, unit }) =>
  unit === "probability" ? `Probability of ${name}` : kind === "marker" ? markerName(name) : name;

export function titleOf(view) {
  const { type, rival, mark, layer, niches } = view;
  const types = [type, rival]
    .filter(Boolean)
    .map((entry) => entry.name)
    .join(" and ");
  const chosen = isLimited(view) ? [mark && markName(mark), types].filter(Boolean).join(" in ") : "";
  const colour = layer ? layerName(layer) : niches.length && mark?.kind !== "niche" ? "Niches" : "";
  return ([colour, chosen].filter(Boolean).join(", in ") || "All cells") + inGroup(view);
}

export function remarksOn(view, scene) {
  const { map, type } = view;
  const [total, unplaced] = [byEntry(view)(), byEntry(view, `not on ${map.name}`)];
  return [
    unplaced() &&
      `${whole(unplaced())} of ${cells(total)} have no coordinates and are not on the map` +
        (type ? `, among them ${whole(unplaced(type))} of ${type.name}.` : "."),
    scene.cells.length < total - unplaced() &&
      `The map shows a sample of ${cells(scene.cells.length)}, with extra cells of rare types. ` +
        `Counts are of all ${whole(total)}.`,
    map.remark,
  ].filter(Boolean);
}

function valueOf(layer, cell) {
  const [level, [low, high]] = [levelsOf(layer)[cell], layer.limits];
  if (level === NO_VALUE) return "not scored";
  if (!isClipped(layer)) return decimal(level / TOP);
  const roughly = { 0: low ? "at most " : "", [TOP]: "at least " }[level] ?? "about ";
  return roughly + amount(low + ((high - low) * level) / TOP);
}

function callInWords(view, cell) {
  const entry = view.step.entryOfCall[callOf(view, cell)];
  const own = probabilityLayer(view, entry);
  if (own) return `${entry.name}, probability ${valueOf(own, cell)}`;
  const roots = view.step.entries
    .filter((one) => !one.above)
    .map((one) => probabilityLayer(view, one))
    .filter(Boolean);
  const [likeliest] = roots.filter((layer) => layer.levels[cell] > 0).sort((a, b) => b.levels[cell] - a.levels[cell]);
  return entry.name + (likeliest ? `; most like ${likeliest.name}, probability ${valueOf(likeliest, cell)}` : "");
}

export function cellInWords(view, cell) {
  const marked = (kind, lead) =>
    marksOf(view, kind)
      .filter((mark) => mark.cells.has(cell))
      .map((mark) => lead + mark.name);
  const slide = view.map.slides[view.map.slideOfCell[cell]];
  const groups = data.facets.map(({ values, ofPart }) => values[ofPart[data.parts[cell]]]);
  return [
    callInWords(view, cell),
    ...(view.layer ? [`${view.mode ? "Activity" : layerName(view.layer)}: ${valueOf(view.layer, cell)}`] : []),
    ...marked("state", "State: "),
    ...marked("niche", "Niche: "),
    ...marked("flag", "Flagged: "),
    [...new Set([slide?.name, ...groups])].filter(Boolean).join(", "),
  ]
    .join("\n")
    .trim();
}
