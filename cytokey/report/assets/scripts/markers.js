// A type's markers: as the fit saw them, or cell by cell beside those of a rival.

import { byEntry, callOf, isInGroup } from "counts.js";
import { TOP, data } from "data.js";
import { cells, decimal, element, heading, link, note, offer, paragraph, percent, whole } from "dom.js";
import { markerLayer, markerLink } from "names.js";
import { update } from "state.js";
import { numbers, shares, table } from "tables.js";

const isProtein = (marker) => marker.startsWith("protein:");

function markerColumn(show = (row) => markerLink(row.marker)) {
  return { title: "Marker", value: (row) => row.marker, show };
}

function asFitted(view, type, name) {
  if (!type.evidence?.length) return [];
  const named = ({ marker, role }) =>
    element(role === "index" ? "b" : "span", {}, role === "negative" && "not ", markerLink(marker));
  const detected = (title, field) => shares(title, (row) => (isProtein(row.marker) ? NaN : row[field]));
  const isCalled = type.evidence[0].cells !== "best candidates";
  const hasGenes = type.evidence.some((row) => !isProtein(row.marker));
  const columns = [
    markerColumn(named),
    ...(hasGenes
      ? [
          detected(isCalled ? "In it" : "Candidates", "detected_in_type"),
          detected("In siblings", "detected_in_siblings"),
        ]
      : []),
    numbers("log2 fold", (row) => row.log2_fold_change, decimal),
  ];
  const whose = isCalled ? "cells with a probability over 0.5" : "its best candidates";
  const fitted = view.step.isApplied ? "the other data that the model was fitted to" : "all data that was fitted";
  return [
    heading(`Markers of ${type.name}`),
    table(view, name, columns, type.evidence),
    note(
      "Index markers are bold. This is from the fit, and no control changes it: ",
      `${whose} against its siblings, in ${fitted}.`,
    ),
  ];
}

/** Among an entry's cells: the share with a count of a gene, or the mean level of a protein. */
function measured(view, entry, markers) {
  const positions = [...markers[0].cells.keys()].filter((at) => {
    const cell = markers[0].cells[at];
    return isInGroup(data.parts[cell], view.group) && entry.calls.has(callOf(view, cell));
  });
  const mean = ({ levels, isProtein }) =>
    positions.reduce((sum, at) => sum + (isProtein ? levels[at] / TOP : levels[at] > 0), 0) / positions.length;
  return { nCells: positions.length, means: markers.map(mean) };
}

function sideBySide(view, markers) {
  const pair = [view.type, view.rival];
  const [found, size] = [pair.map((entry) => measured(view, entry, markers)), byEntry(view)];
  const columns = pair.map((entry, side) => {
    const mean = ({ at }) => found[side].means[at];
    return { ...shares(entry.name, mean), show: (row) => (markers[row.at].isProtein ? decimal : percent)(mean(row)) };
  });
  const isSample = pair.some((entry, side) => found[side].nCells < size(entry));
  return [
    table(
      view,
      "rivals",
      [markerColumn(), ...columns],
      markers.map(({ name }, at) => ({ marker: name, at })),
    ),
    note(
      markers.some((marker) => !marker.isProtein) && "A gene's bar is the share of cells that have it. ",
      markers.some((marker) => marker.isProtein) &&
        "A protein's bar is its mean level, where 1 is that of the brightest cells. ",
      `From ${isSample ? "a sample of " : ""}${whole(found[0].nCells)} and ${cells(found[1].nCells)}.`,
    ),
  ];
}

function rivalChoice({ step, type, rival }) {
  const isApart = (entry) => [...entry.calls].every((call) => !type.calls.has(call));
  const others = step.entries.filter((entry) => !entry.status && isApart(entry));
  const closest = others.find((entry) => entry.id === type.rival);
  const select = element("select", { name: "rival", onchange: () => update({ rival: select.value }) });
  return (
    others.length > 0 && [
      closest && paragraph("Closest rival: ", link(closest.name, { rival: closest.id, colour: "" })),
      element(
        "label",
        {},
        "Show beside",
        offer(select, [["", "no other type"], ...others.map(({ id, name }) => [id, name])], rival?.id ?? ""),
      ),
    ]
  );
}

export function markerParts(view) {
  const { type, rival } = view;
  const own = type.isStop ? type.above : type;
  const choice = !type.status && rivalChoice(view);
  if (!rival) return [choice, asFitted(view, own, "evidence")];
  const markers = [...new Set([...type.markers, ...rival.markers])].map(markerLayer).filter(Boolean);
  if (markers.length) return [choice, heading("Markers side by side"), sideBySide(view, markers)];
  return [choice, asFitted(view, own, "evidence"), asFitted(view, rival, "rival-evidence")];
}
