// Tables that sort by any column, and small charts.

import { element, link, note, percent, whole } from "dom.js";

const MOST_ROWS = 300;

/** A column has a `title`, a row's `value`, which it sorts by, and perhaps a way to `show` that. */
export const numbers = (title, value, format = whole) => ({
  title,
  value,
  show: (row) => format(value(row)),
  kind: "number",
});

/** Shares as bars. With `toLargest`, the largest fills its cell. */
export const shares = (title, value, toLargest = false) => ({
  ...numbers(title, value, percent),
  kind: "number share",
  toLargest,
});

const isMissing = (value) => value === null || value === undefined || Number.isNaN(value);

function sorted(rows, { value }, sign) {
  const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  const pairs = rows.map((row) => [value(row), row]);
  pairs.sort(([a], [b]) => isMissing(a) - isMissing(b) || (isMissing(a) ? 0 : sign * compare(a, b)));
  return pairs.map(([, row]) => row);
}

/** The state holds a table's order as `sort-NAME`: the number of a column from 1, negative for the largest first. */
export function table(view, name, columns, rows, isChosen = () => false) {
  const order = Number(view.state[`sort-${name}`]);
  const sortedBy = columns[Math.abs(order) - 1];
  const head = columns.map((column, at) => {
    const next = column === sortedBy ? -order : (column.kind && !column.isLeastFirst ? -1 : 1) * (at + 1);
    const button = link(column.title, { [`sort-${name}`]: String(next) }, `sort-${name}-${at}`);
    button.className = "";
    const ariaSort = column !== sortedBy ? null : order < 0 ? "descending" : "ascending";
    return element("th", { className: column.kind ?? "", scope: "col", ariaSort }, button);
  });
  const fullBars = columns.map(({ toLargest, value }) =>
    toLargest ? Math.max(...rows.map((row) => value(row) || 0)) : 1,
  );
  const cellOf =
    (row) =>
    ({ value, show = value, kind = "" }, at) => {
      const style = kind.includes("share") ? { "--share": `${(100 * value(row)) / fullBars[at] || 0}%` } : {};
      return element("td", { className: kind, style }, show(row));
    };
  const body = (sortedBy ? sorted(rows, sortedBy, Math.sign(order)) : rows)
    .slice(0, MOST_ROWS)
    .map((row) => element("tr", { className: isChosen(row) ? "chosen" : "" }, columns.map(cellOf(row))));
  return [
    element("table", { className: name }, element("thead", {}, element("tr", {}, head)), element("tbody", {}, body)),
    rows.length > MOST_ROWS &&
      note(`The first ${MOST_ROWS} of ${whole(rows.length)} rows. Search or sort to see others.`),
  ];
}

/** Upright bars over an axis from 0 to 1. Each has a `height`, a `title` and perhaps `isStrong`. */
export function columnChart(label, bars) {
  const tallest = Math.max(1, ...bars.map((bar) => bar.height));
  const columns = bars.map(({ height, title, isStrong }) =>
    element("span", { className: isStrong ? "strong" : "", title, style: { height: `${(100 * height) / tallest}%` } }),
  );
  return [
    element("div", { className: "columns", role: "img", ariaLabel: `Cells by ${label}` }, columns),
    element(
      "div",
      { className: "axis note" },
      ["0", label, "1"].map((text) => element("span", {}, text)),
    ),
  ];
}
