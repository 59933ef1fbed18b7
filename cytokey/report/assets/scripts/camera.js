// From a map's coordinates to the screen and back.

import { isInGroup } from "counts.js";
import { data } from "data.js";

/** Pixels that are kept free for the title above, and for the keys below. */
export const MARGIN = { top: 42, bottom: 40, side: 12 };

const MOST_ZOOM = 500;
const LARGEST_RADIUS = 14;

/** Around the cells of the group on a tissue. Another map keeps its frame, so that groups can be compared. */
export function frameOf({ map, group }) {
  const frame = { left: Infinity, right: -Infinity, bottom: Infinity, top: -Infinity, nCells: 0 };
  map.x.forEach((x, cell) => {
    if (Number.isNaN(x) || (map.bars.length && !isInGroup(data.parts[cell], group))) return;
    frame.left = Math.min(frame.left, x);
    frame.right = Math.max(frame.right, x);
    frame.bottom = Math.min(frame.bottom, map.y[cell]);
    frame.top = Math.max(frame.top, map.y[cell]);
    frame.nCells += 1;
  });
  return frame.nCells ? frame : { left: 0, right: 1, bottom: 0, top: 1, nCells: 1 };
}

export class Camera {
  constructor({ map, zoom }, frame, width, height) {
    const room = [width - 2 * MARGIN.side, height - MARGIN.top - MARGIN.bottom];
    const spans = [frame.right - frame.left, frame.top - frame.bottom].map((span) => span || map.spacing || 1);
    const fit = Math.min(room[0] / spans[0], room[1] / spans[1]);
    const { scale, x, y } = zoom ?? { scale: 1, x: (frame.left + frame.right) / 2, y: (frame.bottom + frame.top) / 2 };
    Object.assign(this, { width, height, scale, x, y, pixels: fit * scale });

    // Cells nearly touch their nearest neighbours, and are never too small to see.
    const least = Math.min(3, Math.max(0.9, 0.3 * fit * Math.sqrt((spans[0] * spans[1]) / frame.nCells)));
    this.radius = Math.min(LARGEST_RADIUS, Math.max(least * scale ** 0.4, 0.5 * map.spacing * this.pixels));
  }

  across(x) {
    return this.width / 2 + (x - this.x) * this.pixels;
  }

  down(y) {
    return this.height / 2 - (y - this.y) * this.pixels;
  }

  /** The state's `zoom`, after a move by so many pixels. */
  panned(right, down) {
    return zoomText(this.scale, this.x - right / this.pixels, this.y + down / this.pixels);
  }

  /** The same after a zoom about a point of the screen. */
  zoomed(factor, across = this.width / 2, down = this.height / 2) {
    const scale = Math.min(MOST_ZOOM, this.scale * factor);
    const shift = (1 - this.scale / scale) / this.pixels;
    return scale <= 1
      ? ""
      : zoomText(scale, this.x + (across - this.width / 2) * shift, this.y - (down - this.height / 2) * shift);
  }
}

const zoomText = (...numbers) => numbers.map((number) => Number(number.toPrecision(7))).join(",");
