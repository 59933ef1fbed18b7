// What Python wrote into the page: see content.py and packing.py.

const ARRAYS = {
  uint8: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

async function inflated(base64) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

const buffer = await inflated(document.getElementById("arrays").textContent);

export const data = JSON.parse(document.getElementById("data").textContent, (_, value) =>
  value?.array ? new ARRAYS[value.array](buffer, value.at, value.length) : value,
);
export const { ONE, TOP, NO_VALUE } = data.constants;

/** The cells that the page has one by one. Elsewhere, a `cell` is a position among these. */
export const nShown = data.parts.length;

export const withId = (items, id) => items.find((item) => item.id === id);

export const layers = data.layers.flatMap(({ cells, layers }) => layers.map((layer) => ({ ...layer, cells })));

/** A layer's level in each cell, or -1 where the page has none. */
export function levelsOf(layer) {
  if (!layer.cells) return layer.levels;
  layer.spread ??= layer.cells.reduce((all, cell, at) => {
    all[cell] = layer.levels[at];
    return all;
  }, new Int16Array(nShown).fill(-1));
  return layer.spread;
}

// Each entry gets its parent as `above`, and as `calls` those of itself and of all below it.
for (const step of data.steps) {
  step.entryOfCall = [];
  for (const entry of step.entries) {
    entry.above = withId(step.entries, entry.parent);
    entry.indent = entry.above ? entry.above.indent + 1 : 0;
    entry.calls = new Set();
    if (entry.call === undefined) continue;
    step.entryOfCall[entry.call] = entry;
    for (let holder = entry; holder; holder = holder.above) holder.calls.add(entry.call);
  }
}

for (const mark of data.marks) mark.cells = new Set(mark.cells);
