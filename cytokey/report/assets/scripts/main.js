// Draws every part of the page from the state, whenever that changes.

import { drawCards } from "cards.js";
import { drawComparison } from "comparison.js";
import { connectControls, drawControls } from "controls.js";
import { data } from "data.js";
import { markDetails, typeDetails } from "details.js";
import { byId, fill, link } from "dom.js";
import { connectList, drawList } from "list.js";
import { connectMap, drawMap, moveMap } from "map.js";
import { connectMethods, drawMethods } from "methods.js";
import { drawPathways, modeDetails } from "pathways.js";
import { darkness } from "scene.js";
import { NO_CHOICE, start, update, view } from "state.js";

const OVERVIEW = { ...NO_CHOICE, colour: "", tab: "" };

function drawSide(view, changed) {
  const details = view.mode ? modeDetails : view.mark ? markDetails : view.type && typeDetails;
  drawCards(view);
  byId("attention").hidden = Boolean(details);
  fill("evidence", details && [link("← All cells, and what needs attention", OVERVIEW), details(view)]);
  if (changed.includes("colour") && view.niches.length) byId("cells").scrollTop = 0;
  if (changed.includes(view.mode ? "colour" : view.mark ? "mark" : "type")) byId("side").scrollTop = 0;
}

/** Drawing replaces elements. The focus goes to the one of the same name, or else to the details. */
function keepingFocus(work) {
  const focused = document.activeElement;
  work();
  if (!focused.isConnected)
    ([...document.getElementsByName(focused.name)].find((one) => one.offsetParent) ?? byId("side")).focus();
}

function draw(view, changed) {
  if (view.map && changed.join() === "zoom") return moveMap(view);
  keepingFocus(() => {
    drawControls(view);
    drawList(view);
    drawSide(view, changed);
    drawMethods(view);
    if (view.tab === "pathways") drawPathways(view);
    if (view.tab === "comparison") drawComparison(view);
    if (view.map) drawMap(view);
  });
}

connectControls();
connectList();
connectMethods();
if (data.maps.length) connectMap();
addEventListener("keydown", ({ key, target }) => key === "Escape" && target.type !== "search" && update(OVERVIEW));
darkness.onchange = () => draw(view, []);
start(draw);
