// The map in the page: its controls, the mouse and the keyboard.

import { Camera, frameOf } from "camera.js";
import { cellInWords, remarksOn, titleOf } from "captions.js";
import { data, layers } from "data.js";
import { breakable, byId, fill, inGroup, markerName, offer, swatch } from "dom.js";
import { drawScene } from "drawing.js";
import { saveFigure } from "figure.js";
import { PAIR, pageTheme, sceneOf } from "scene.js";
import { NICHES, preview, remember, update, view } from "state.js";

const KINDS_OF_LAYER = {
  type: "Probability of a type",
  state: "Probability of a state",
  spill: "Spill-over",
  marker: "Marker",
  mode: "Mode",
  score: "Score of a gene set",
};
const [PAN, ZOOM, REACH] = [40, 1.6, 6];
const SETTLES_MS = 250;

const canvas = byId("map");
let scene, frame, camera, settling;

function colourChoices({ step }) {
  const nicheSteps = new Set(data.marks.filter((mark) => mark.kind === "niche").map((mark) => mark.step));
  const ofKind = (kind) => {
    const own = layers.filter((layer) => layer.kind === kind && (layer.step ?? step.name) === step.name);
    const options = own.map(({ id, name }) => [id, markerName(name)]);
    return kind === "marker" ? options.sort(([, a], [, b]) => a.localeCompare(b, "en", { numeric: true })) : options;
  };
  return [
    ["", "Cell type"],
    ...[...nicheSteps].map((name) => [NICHES + name, nicheSteps.size > 1 ? `Niche (${name})` : "Niche"]),
    ...Object.entries(KINDS_OF_LAYER).map(([kind, title]) => [title, ofKind(kind)]),
  ];
}

export function drawMap(view) {
  scene = sceneOf(view, pageTheme());
  frame = frameOf(view);
  offer(byId("colour"), colourChoices(view), view.layer || view.niches.length ? view.colour : "");
  offer(
    byId("basis"),
    data.maps.map(({ name }) => [name, name]),
    view.map.name,
  ).hidden = data.maps.length < 2;
  byId("only").checked = Boolean(view.state.only);
  byId("only").parentElement.hidden = !(view.layer && (view.type || view.mark));
  const pair =
    view.rival && !view.layer && [view.type, view.rival].map(({ name }, side) => [swatch(PAIR[side]), ` ${name} `]);
  fill("map-title", pair ? [pair, inGroup(view)] : breakable(titleOf(view)));
  fill("map", scene.slides.map(({ name }) => name).join(", "));
  fill(
    "map-note",
    [...remarksOn(view, scene), "Drag to pan and scroll to zoom, or use the arrows, + and −."].join(" "),
  );
  moveMap(view);
}

/** For when nothing but the zoom or the size has changed. */
export function moveMap(view) {
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!width || !height) return;
  camera = new Camera(view, frame, width, height);
  drawScene(canvas, view, scene, camera, Math.max(2, Math.ceil(devicePixelRatio)));
  fill("hover");
}

function describeCellAt(across, down, reach) {
  let [nearest, least] = [undefined, (camera.radius + reach) ** 2];
  for (const cell of scene.cells) {
    const distance = (camera.across(view.map.x[cell]) - across) ** 2 + (camera.down(view.map.y[cell]) - down) ** 2;
    if (distance <= least) [nearest, least] = [cell, distance];
  }
  fill("hover", nearest !== undefined && cellInWords(view, nearest));
  const beside = (place, extent) => (place > extent / 2 ? "calc(-100% - 12px)" : "12px");
  const translate = `${beside(across, camera.width)} ${beside(down, camera.height)}`;
  Object.assign(byId("hover").style, { left: `${across}px`, top: `${down}px`, translate });
}

/** A move is no step for Back to undo, and browsers limit how often the address may change. */
function moveTo(zoom) {
  preview({ zoom });
  clearTimeout(settling);
  settling = setTimeout(() => remember({ asStep: false }), SETTLES_MS);
}

const MOVES = {
  ArrowLeft: (step) => camera.panned(step, 0),
  ArrowRight: (step) => camera.panned(-step, 0),
  ArrowUp: (step) => camera.panned(0, step),
  ArrowDown: (step) => camera.panned(0, -step),
  "+": () => camera.zoomed(ZOOM),
  "=": () => camera.zoomed(ZOOM),
  "-": () => camera.zoomed(1 / ZOOM),
  0: () => "",
};

export function connectMap() {
  byId("colour").onchange = ({ target }) => update({ colour: target.value });
  byId("only").onchange = ({ target }) => update({ only: target.checked ? "1" : "" });
  byId("basis").onchange = ({ target }) => update({ map: target.value, zoom: "" });
  byId("save-figure").onclick = () => saveFigure(view, camera.width, camera.height);
  for (const button of byId("zoom").children) button.onclick = () => moveTo(MOVES[button.value]());

  canvas.onkeydown = (event) => {
    if (!MOVES[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    moveTo(MOVES[event.key](event.shiftKey ? camera.radius : PAN));
    describeCellAt(camera.width / 2, camera.height / 2, PAN);
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    moveTo(camera.zoomed(ZOOM ** (-event.deltaY / 120), event.offsetX, event.offsetY));
  };
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => {
    if (event.buttons) moveTo(camera.panned(event.movementX, event.movementY));
    else describeCellAt(event.offsetX, event.offsetY, REACH);
  };
  canvas.onpointerleave = canvas.onblur = () => fill("hover");
  canvas.ondblclick = () => moveTo("");
  new ResizeObserver(() => moveMap(view)).observe(canvas);
}
