// The map as a picture for a slide or a paper: on white, with its title, legend and scale bar.

import { Camera, frameOf } from "camera.js";
import { remarksOn, titleOf } from "captions.js";
import { byEntry } from "counts.js";
import { download, element, whole } from "dom.js";
import { FONT, drawScene } from "drawing.js";
import { LIGHT, PAIR, colourOfEntry, isChosenCall, sceneOf } from "scene.js";

const RATIO = 3;
const [LINE, GAP] = [17, 12];

/** Pairs of a colour and its meaning. A layer's colour bar is part of the map. */
function legendOf(view, scene) {
  const { step, type, rival, mark, niches, layer } = view;
  const size = byEntry(view, mark?.id);
  const line = (colour, entry) => [colour, `${entry.name} (${whole(size(entry))})`];
  const calls = step.entries.filter(
    (entry) => entry.call !== undefined && size(entry) > 0 && isChosenCall(view, entry.call),
  );
  let legend = calls.map((entry) => line(colourOfEntry(view, entry, LIGHT), entry));
  if (rival) legend = [type, rival].map((entry, side) => line(PAIR[side], entry));
  if (niches.length) legend = niches.map((niche) => [niche.colour, niche.name]);
  return [...(layer ? [] : legend), ...(scene.others.length ? [[LIGHT.other, "other cells"]] : [])];
}

export function saveFigure(view, width, height) {
  const [scene, map, figure] = [sceneOf(view, LIGHT), element("canvas", {}), element("canvas", {})];
  drawScene(map, view, scene, new Camera(view, frameOf(view), width, height), RATIO);
  const { thresholds } = view.step;
  const title = titleOf(view) + (thresholds.length ? ` (calls at a threshold of ${thresholds[view.threshold]})` : "");
  const [legend, remarks] = [legendOf(view, scene), remarksOn(view, scene)];

  const context = Object.assign(figure.getContext("2d"), { font: FONT });
  const widest = (texts) => Math.max(0, ...texts.map((text) => context.measureText(text).width));
  const nRows = Math.ceil(legend.length / Math.ceil(legend.length / Math.floor(height / LINE))) || 1;
  const columnWidth = widest(legend.map(([, text]) => text)) + LINE + GAP;
  const top = LINE + GAP;
  figure.width =
    RATIO *
    Math.max(width + GAP + columnWidth * Math.ceil(legend.length / nRows), widest([title, ...remarks]) + 2 * GAP);
  figure.height = RATIO * (top + height + LINE * remarks.length + GAP);

  Object.assign(context, { font: FONT, fillStyle: LIGHT.paper, textBaseline: "middle" });
  context.fillRect(0, 0, figure.width, figure.height);
  context.drawImage(map, 0, RATIO * top);
  context.scale(RATIO, RATIO);
  context.fillStyle = LIGHT.ink;
  context.fillText(title, GAP, LINE);
  remarks.forEach((remark, at) => context.fillText(remark, GAP, top + height + LINE * (at + 0.5)));
  legend.forEach(([colour, text], at) => {
    const [x, y] = [width + GAP + columnWidth * Math.floor(at / nRows), top + LINE * ((at % nRows) + 0.5)];
    context.fillStyle = LIGHT.ink;
    context.fillText(text, x + LINE, y);
    context.fillStyle = colour;
    context.beginPath();
    context.arc(x + 5, y, 5, 0, 2 * Math.PI);
    context.fill();
  });
  figure.toBlob((blob) => download("map.png", blob));
}
