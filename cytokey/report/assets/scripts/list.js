// The list of types, states, niches and flagged cells. It is the map's legend, too.

import { byEntry, meanByEntry } from "counts.js";
import { data, layers, withId } from "data.js";
import { byId, element, fill, heading, note, percent, swatch, whole } from "dom.js";
import { colourOfEntry, isChosenCall, pageTheme } from "scene.js";
import { matcher } from "search.js";
import { NICHES, NO_CHOICE, update } from "state.js";

export const KINDS_OF_MARK = { state: "States", niche: "Niches", flag: "Flagged cells" };

export const marksOf = ({ step }, kind) =>
  data.marks.filter((mark) => mark.kind === kind && (kind === "niche" || mark.step === step.name));

export const markName = ({ kind, name }) => (kind === "niche" ? `Niche ${name}` : name);

export const probabilityLayer = ({ step }, entry) => withId(layers, `${step.name}/type/${entry.type}`);

function row({ id, name, status }, { dot, indent = 0, size, share, isChosen, changes, isFaint }) {
  const numbers = status
    ? element("span", { className: "size" }, status)
    : [
        size >= 0 && element("span", { className: "size" }, whole(size)),
        element("span", { className: "share" }, percent(share)),
      ];
  const properties = {
    name: `list ${id}`,
    className: status || isFaint ? "faint" : "",
    ariaPressed: isChosen,
    style: { "padding-left": `${6 + 14 * indent}px` },
    onclick: () => update({ ...NO_CHOICE, colour: "", ...(isChosen ? {} : changes) }),
  };
  return element("li", {}, element("button", properties, dot, element("span", { className: "name" }, name), numbers));
}

/** It is pale unless the map has these cells in that colour. */
function dotOf(view, entry) {
  if (entry.call === undefined) return element("span", { className: "swatch branch" });
  const dot = swatch(entry.status ? "transparent" : colourOfEntry(view, entry, pageTheme()));
  dot.classList.toggle("pale", Boolean(view.layer) || view.niches.length > 0 || !isChosenCall(view, entry.call));
  return dot;
}

function typeRows(view, isSought) {
  const size = byEntry(view);
  return view.step.entries
    .filter((entry) => isSought([entry.name, entry.id, entry.above?.name ?? ""]))
    .map((entry) => {
      const colour = view.layer?.kind === "type" ? probabilityLayer(view, entry)?.id : "";
      return row(
        { ...entry, name: entry.isStop ? "no subtype" : entry.name },
        {
          dot: dotOf(view, entry),
          indent: entry.indent,
          size: size(entry),
          share: size(entry) / size(),
          isFaint: entry.isStop,
          isChosen: entry === view.type,
          changes: { type: entry.id, colour },
        },
      );
    });
}

function markRows(view, kind, isSought) {
  const total = byEntry(view)();
  return marksOf(view, kind)
    .filter((mark) => isSought([mark.name, KINDS_OF_MARK[kind]]))
    .map((mark) =>
      row(mark, {
        dot: swatch(view.niches.includes(mark) ? mark.colour : "transparent"),
        size: byEntry(view, mark.id)(),
        share: byEntry(view, mark.id)() / total,
        isChosen: mark === view.mark,
        changes: { mark: mark.id, colour: view.niches.includes(mark) ? NICHES + mark.step : "" },
      }),
    );
}

function spillRows(view, isSought) {
  const layer = withId(layers, `${view.step.name}/spill`);
  if (!layer || !isSought([layer.name])) return [];
  const name = "Counts from neighbours, on average";
  return [
    row(
      { id: layer.id, name },
      {
        dot: swatch("transparent"),
        share: meanByEntry(view, "spill")(),
        isChosen: layer === view.layer,
        changes: { colour: layer.id },
      },
    ),
  ];
}

export function drawList(view) {
  const isSought = matcher(view.search);
  const section = (title, rows) => rows.length > 0 && [element("li", {}, heading(title)), rows];
  const [states, niches, flags] = Object.entries(KINDS_OF_MARK).map(([kind, title]) =>
    section(title, markRows(view, kind, isSought)),
  );
  const [types, spill] = [typeRows(view, isSought), section("Spill-over", spillRows(view, isSought))];
  fill("tree", view.niches.length ? [niches, section("Types", types), states] : [types, states, niches], flags, spill);
  const buttons = [...byId("tree").querySelectorAll("button")];
  if (!buttons.length) fill("tree", element("li", {}, note("Nothing has that name.")));
  const stop = buttons.find((button) => button.ariaPressed === "true") ?? buttons[0];
  for (const button of buttons) button.tabIndex = button === stop ? 0 : -1;
}

/** Tab enters and leaves the list, and arrows move within it. */
export function connectList() {
  byId("tree").onkeydown = (event) => {
    const buttons = [...byId("tree").querySelectorAll("button")];
    const at = buttons.indexOf(event.target);
    const next = buttons[{ ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: buttons.length - 1 }[event.key]];
    next?.focus();
    if (next) event.preventDefault();
  };
}
