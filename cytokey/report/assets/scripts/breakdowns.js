// Tables of how some cells are spread: over types, and over slides, samples and conditions.

import { byEntry, byValue } from "counts.js";
import { data } from "data.js";
import { element, heading, link, swatch } from "dom.js";
import { numbers, shares, table } from "tables.js";

export const nameColumn = (title, changesOf) => ({
  title,
  value: (row) => row.name,
  show: (row) =>
    element("span", { className: "named" }, row.colour ? swatch(row.colour) : [], link(row.name, changesOf(row))),
});

/** The calls that have cells, each with `n` of the measure and `of` those that it is out of. */
export function callRows(view, measure, outOf = "cells") {
  const [n, of] = [byEntry(view, measure), byEntry(view, outOf)];
  const calls = view.step.entries.filter((entry) => entry.call !== undefined && of(entry) > 0);
  return calls.map((entry) => ({ id: entry.id, name: entry.name, colour: entry.colour, n: n(entry), of: of(entry) }));
}

/** A table for each facet. `part` and `outOf` are each a measure, and perhaps an entry. */
export function facetTables(view, [measure, entry], [outOf, outOfEntry], titles) {
  return data.facets.map((facet, number) => {
    const [n, of] = [byValue(view, measure, facet, entry), byValue(view, outOf, facet, outOfEntry)];
    const rows = facet.values.map((name, value) => ({ name, value, n: n[value], of: of[value] }));
    const columns = [
      nameColumn(facet.name, ({ name }) => ({ by: facet.name, group: name, zoom: "" })),
      numbers(titles[0], (row) => row.n),
      shares(titles[1], (row) => row.n / row.of, true),
    ];
    const isChosen = ({ value }) => view.group?.facet === facet && view.group.value === value;
    return [
      heading(`By ${facet.name}`, outOfEntry && `, in ${outOfEntry.name}`),
      table(view, `facet-${number}`, columns, rows, isChosen),
    ];
  });
}
