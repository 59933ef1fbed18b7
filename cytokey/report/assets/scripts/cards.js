// What needs attention. Python words the cards for each threshold.

import { data } from "data.js";
import { breakable, cells, element, fill, heading, link, note, paragraph } from "dom.js";
import { withLinks } from "names.js";
import { NO_CHOICE } from "state.js";

const FIRST_ITEMS = 4;

/** Cards count all cells, so their links show all, and the threshold stays only with its step. */
function onTheWayTo(view, step = view.step.name) {
  const isSame = step === view.step.name;
  return { tab: "", by: "", group: "", zoom: "", search: "", ...(isSame ? {} : { step, threshold: "" }) };
}

function card(view, { step, title, advice, isExpected, items }) {
  const typing = data.steps.find(({ name }) => name === step);
  const listed = (some) =>
    element(
      "ul",
      {},
      some.map(({ name, detail, to }) =>
        element(
          "li",
          { className: detail ? "detailed" : "" },
          to
            ? link(breakable(name), { ...NO_CHOICE, colour: "", ...onTheWayTo(view, to.step), ...to })
            : element("span", {}, name),
          " ",
          withLinks(detail, typing, onTheWayTo(view, typing?.name)),
        ),
      ),
    );
  const rest = items.slice(FIRST_ITEMS);
  return element(
    "article",
    { className: isExpected ? "expected" : "" },
    heading(title, data.steps.length > 1 && element("small", {}, ` ${step}`)),
    note(advice),
    listed(items.slice(0, FIRST_ITEMS)),
    rest.length > 0 && element("details", {}, element("summary", {}, `${rest.length} more`), listed(rest)),
  );
}

export function drawCards(view) {
  const { step, threshold, group } = view;
  const { cards, passed, unchecked } = step.texts[threshold].attention;
  const at = step.thresholds.length ? `, at a threshold of ${step.thresholds[threshold]}` : "";
  fill(
    "attention",
    element("h2", {}, "Needs attention"),
    cards.length > 0 && note(`In all ${cells(data.nCells)}${group ? `, not only ${group.name}` : ""}${at}.`),
    cards.map((at) => card(view, data.cards[at])),
    passed.length > 0 && note(`These checks found nothing: ${passed.join("; ").toLowerCase()}.`),
    unchecked.length > 0 && paragraph(`No checks were made of: ${unchecked.join(", ")}. Judge by the markers.`),
  );
}
