// Numbers of all cells, at a view's threshold and in its group: see tallies.py.

import { ONE } from "data.js";

export const isInGroup = (part, group) => !group || group.facet.ofPart[part] === group.value;

/** The sums of a measure, by what `keyOf` gives for a call and a part. A negative key leaves those cells out. */
function addUp({ step, threshold }, measure, nKeys, keyOf) {
  const {
    call,
    part,
    threshold: from,
    sums: { [measure]: changes },
  } = step.tally;
  const sums = new Float64Array(nKeys);
  for (let row = 0; row < changes.length && from[row] <= threshold; row++) {
    const key = keyOf(call[row], part[row]);
    if (key >= 0) sums[key] += changes[row];
  }
  return sums;
}

/** A function from an entry to its sum, subtypes included. Without an entry, it gives that of all cells. */
export function byEntry(view, measure = "cells") {
  const nCalls = view.step.entryOfCall.length;
  const sums = addUp(view, measure, nCalls, (call, part) => (isInGroup(part, view.group) ? call : -1));
  return (entry) => [...(entry?.calls ?? sums.keys())].reduce((total, call) => total + sums[call], 0);
}

/** The sum for each value of a facet, whichever group is chosen: in one entry's cells, or in all. */
export function byValue(view, measure, facet, entry) {
  const keyOf = (call, part) => (!entry || entry.calls.has(call) ? facet.ofPart[part] : -1);
  return addUp(view, measure, facet.values.length, keyOf);
}

/** A function from an entry to the mean of a fraction, or NaN. */
export function meanByEntry(view, measure) {
  const [sum, size] = [byEntry(view, measure), byEntry(view)];
  return (entry) => sum(entry) / ONE / size(entry);
}

export const meanProbability = (view, entry) => (entry.depth ? meanByEntry(view, `depth ${entry.depth}`)(entry) : NaN);

/** The call of one of the cells that the page has. */
export function callOf({ step, threshold }, cell) {
  return step.calls[step.courses[cell] * step.texts.length + threshold];
}
