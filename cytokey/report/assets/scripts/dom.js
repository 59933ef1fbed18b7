// Making elements and wording numbers. Users' text enters the page as text nodes, and in no other way.

import { update } from "state.js";

export const byId = (id) => document.getElementById(id);

/** Children that are not strings or nodes, as from a condition that failed, are left out. */
const present = (children) =>
  children.flat(Infinity).filter((child) => typeof child === "string" || child instanceof Node);

export function element(tag, { style = {}, ...properties }, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const [name, value] of Object.entries(style)) made.style.setProperty(name, value);
  made.append(...present(children));
  return made;
}

export const fill = (id, ...children) => byId(id).replaceChildren(...present(children));
export const heading = (...children) => element("h3", {}, children);
export const paragraph = (...children) => element("p", {}, children);
export const note = (...children) => element("p", { className: "note" }, children);
export const swatch = (colour) => element("span", { className: "swatch", style: { "background-color": colour } });
export const joined = (items, separator = ", ") => items.flatMap((item) => [separator, item]).slice(1);

/** A button that changes the state. Its `name` lets it keep the focus when the page is drawn again. */
export function link(text, changes, name = JSON.stringify(changes)) {
  return element("button", { className: "link", name, onclick: () => update(changes) }, text);
}

/** `options` are pairs of a value and its text, or of a heading and such pairs. */
export function offer(select, options, value) {
  const made = ([first, second]) =>
    Array.isArray(second)
      ? second.length > 0 && element("optgroup", { label: first }, second.map(made))
      : element("option", { value: first }, second);
  select.replaceChildren(...present(options.map(made)));
  select.value = value;
  return select;
}

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const orDash = (format) => (number) => (Number.isFinite(number) ? format(number) : "–");

export const whole = orDash((number) => number.toLocaleString("en"));
export const percent = orDash((share) => `${(100 * share).toFixed(1)}%`);
export const decimal = orDash((number) =>
  number
    .toFixed(2)
    .replace(/^-(0\.00)$/, "$1")
    .replace("-", "−"),
);
export const cells = (number) => `${whole(number)} cell${number === 1 ? "" : "s"}`;
export const markerName = (name) => name.replace(/^protein:(.*)/, "$1 protein");

/** A long name that may break after its underscores. */
export const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, element("wbr", {})]);

/** As in "in slide biopsy", or nothing. */
export function inGroup({ group }) {
  if (!group) return "";
  return group.name.toLowerCase().startsWith(group.facet.name.toLowerCase())
    ? ` in ${group.name}`
    : ` in ${group.facet.name} ${group.name}`;
}
