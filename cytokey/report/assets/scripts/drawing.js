// Draws a scene on a canvas: its cells, the names of its slides, a scale bar and a colour bar.

import { MARGIN } from "camera.js";
import { rampColour } from "scene.js";

export const FONT = "12px system-ui, Helvetica, Arial, sans-serif";

/** From this radius on, cells that are not chosen show a tint of their colour. */
const NEAR_RADIUS = 4;

const KEY_HEIGHT = MARGIN.bottom - 6;
const COLOUR_BAR = 110;

/** With fewer pixels for each, the names of slides wait for a closer view. */
const LEAST_NAME = 28;

/** Pixel by pixel, since a canvas takes ten times as long over as many circles. */
function drawCells(context, { map }, scene, camera, ratio) {
  const { width, height } = context.canvas;
  const image = context.getImageData(0, 0, width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const colours = camera.radius >= NEAR_RADIUS ? scene.near : scene.far;
  const isFew = scene.chosen.length < scene.others.length / 20 && camera.radius < NEAR_RADIUS;
  for (const [cells, radius] of [
    [scene.others, camera.radius * ratio],
    [scene.chosen, (camera.radius + isFew) * ratio],
  ]) {
    for (const cell of cells) {
      const [x, y] = [camera.across(map.x[cell]) * ratio, camera.down(map.y[cell]) * ratio];
      for (let row = Math.max(0, Math.ceil(y - radius)); row <= y + radius && row < height; row++) {
        const half = Math.sqrt(radius ** 2 - (row - y) ** 2);
        const last = Math.min(width - 1, x + half);
        for (let column = Math.max(0, Math.ceil(x - half)); column <= last; column++)
          pixels[row * width + column] = colours[cell];
      }
    }
  }
  context.putImageData(image, 0, 0);
}

function drawSlideNames(context, { slides }, camera) {
  const lefts = [...new Set(slides.map(({ corner }) => corner[0]))].sort((a, b) => a - b);
  for (const {
    name,
    corner: [x, y],
  } of slides) {
    const next = lefts.find((left) => left > x);
    const room = next === undefined ? camera.width - camera.across(x) : (next - x) * camera.pixels - 4;
    if (room >= LEAST_NAME) context.fillText(name, camera.across(x), camera.down(y) - camera.radius - 4, room);
  }
}

function drawScaleBar(context, { map }, camera) {
  const bar = map.bars.findLast(([length]) => length * camera.pixels <= Math.min(camera.width / 5, 110));
  if (!bar) return;
  const [length, words] = bar;
  context.fillRect(MARGIN.side, camera.height - 12, length * camera.pixels, 3);
  context.fillText(words, MARGIN.side, camera.height - 17);
}

export const amount = (number) => Number(number.toPrecision(2)).toLocaleString("en");

/** Whether its scale ends short of its extreme values. */
export const isClipped = ({ kind }) => kind === "marker" || kind === "score";

function drawColourBar(context, { layer, mode }, theme, camera) {
  const [left, top] = [camera.width - COLOUR_BAR - 56, camera.height - 15];
  const [low, high] = layer.limits.map(amount);
  context.fillText(`${isClipped(layer) ? "≥" : ""}${high}`, left + COLOUR_BAR + 4, top + 9);
  context.textAlign = "right";
  context.fillText(`${layer.limits[0] < 0 ? "≤" : ""}${low}`, left - 4, top + 9);
  context.textAlign = "center";
  context.fillText(layer.unit + (mode ? ", with threshold" : ""), left + COLOUR_BAR / 2, top - 6);
  for (let at = 0; at < COLOUR_BAR; at++) {
    context.fillStyle = rampColour(theme, at / (COLOUR_BAR - 1));
    context.fillRect(left + at, top, 1.5, 9);
  }
  context.fillStyle = theme.ink;
  if (mode) context.fillRect(left + mode.threshold * COLOUR_BAR - 1, top - 3, 2, 15);
}

/** `ratio` is the canvas's pixels to one of the camera's. */
export function drawScene(canvas, view, scene, camera, ratio) {
  const { theme } = scene;
  Object.assign(canvas, { width: camera.width * ratio, height: camera.height * ratio });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.scale(ratio, ratio);
  Object.assign(context, { font: FONT, fillStyle: theme.paper });
  context.fillRect(0, 0, camera.width, camera.height);
  drawCells(context, view, scene, camera, ratio);
  context.fillStyle = theme.ink;
  drawSlideNames(context, scene, camera);
  context.fillStyle = theme.paper;
  if (view.layer || view.map.bars.length) context.fillRect(0, camera.height - KEY_HEIGHT, camera.width, KEY_HEIGHT);
  context.fillStyle = theme.ink;
  drawScaleBar(context, view, camera);
  if (view.layer) drawColourBar(context, view, theme, camera);
}
