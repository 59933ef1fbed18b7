// The counts as a table: of all cells and of each slide, sample and condition, at the chosen threshold.

import { byEntry, meanProbability } from "counts.js";
import { data } from "data.js";
import { download } from "dom.js";
import { KINDS_OF_MARK, marksOf } from "list.js";

/** So that Excel reads the file as UTF-8. */
const BYTE_ORDER_MARK = "\ufeff";

/** Text that a spreadsheet would run as a formula gets an apostrophe in front. */
function field(value) {
  if (typeof value !== "string") return Number.isFinite(value) ? String(Number(value.toFixed(6))) : "";
  return `"${value.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
}

function rowsOf(view, marks) {
  const { step, threshold, group } = view;
  const [size, ...inMarks] = ["cells", ...marks.map((mark) => mark.id)].map((measure) => byEntry(view, measure));
  return step.entries.map((entry) => [
    group?.facet.name ?? "",
    group?.name ?? "all cells",
    step.thresholds[threshold],
    entry.id,
    entry.name,
    entry.parent,
    entry.call === undefined ? "yes" : "no",
    entry.status ?? "",
    size(entry),
    size(entry) / size(),
    Number(meanProbability(view, entry).toFixed(3)),
    ...inMarks.map((inMark) => inMark(entry)),
  ]);
}

export function saveCounts(view) {
  const marks = Object.keys(KINDS_OF_MARK)
    .flatMap((kind) => marksOf(view, kind))
    .filter((mark) => !mark.status);
  const groups = data.facets.flatMap((facet) => facet.values.map((name, value) => ({ facet, name, value })));
  const header = [
    "by",
    "group",
    "threshold",
    "id",
    "type",
    "parent",
    "sums_subtypes",
    "status",
    "cells",
    "share",
    "mean_probability",
    ...marks.map((mark) => `${mark.kind}: ${mark.name}`),
  ];
  const rows = [header, ...[undefined, ...groups].flatMap((group) => rowsOf({ ...view, group }, marks))];
  const lines = rows.map((row) => `${row.map(field).join(",")}\r\n`);
  download("counts.csv", new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv" }));
}
