// The graph of steps, in layers from top to bottom.

const NODE = { width: 136, height: 34, gap: 10, pitch: 50 };

/** Each step lies below all that it reads; one that reads no step lies just above its readers. */
function layersOf(steps) {
  const layers = [];
  for (const step of steps)
    layers[step.index] = largest(step.sources.map((from) => layers[from] + 1));
  for (const step of steps) {
    if (step.sources.length > 0 || step.readers.length === 0) continue;
    layers[step.index] = step.readers.reduce((top, to) => Math.min(top, layers[to] - 1), Infinity);
  }
  return layers;
}

/** Puts a layer's slots as near to where they want to be as they can get without touching. */
function spread(slots) {
  slots.sort((a, b) => a.wanted - b.wanted);
  let free = -Infinity;
  let drift = 0;
  for (const slot of slots) {
    slot.x = Math.max(slot.wanted, free + slot.width / 2);
    free = slot.x + slot.width / 2 + NODE.gap;
    drift += (slot.x - slot.wanted) / slots.length;
  }
  for (const slot of slots) slot.x -= drift;
}

/**
 * Gives each step a trail: its x in its own layer, and then the x of a narrow lane that its output
 * keeps in each layer down to its last reader, so that no edge crosses a box.
 */
function trailsOf(steps, layers) {
  const trails = steps.map(() => []);
  const members = Array.from({ length: largest(layers) + 1 }, () => []);
  for (const step of steps) members[layers[step.index]].push(step);
  const ends = steps.map((step) => largest(step.readers.map((to) => layers[to])));
  const latest = (index) => trails[index].at(-1);
  let above = [];
  members.forEach((inLayer, layer) => {
    const boxes = inLayer.map(({ index, sources }) => {
      const pull = sources.reduce((sum, from) => sum + latest(from) / sources.length, 0);
      // A slight pull to the middle keeps a long network from wandering off to one side.
      return { index, width: NODE.width, wanted: 0.9 * pull };
    });
    const lanes = above
      .filter(({ index }) => ends[index] > layer)
      .map(({ index }) => ({ index, width: 0, wanted: latest(index) }));
    above = [...boxes, ...lanes];
    spread(above);
    for (const slot of above) trails[slot.index].push(slot.x);
  });
  return trails;
}

/** One path for all the edges out of a step. */
function edgesFrom(step, layers, trails) {
  const first = layers[step.index];
  const trail = trails[step.index];
  const descend = (layer, x) => {
    const from = trail[layer - 1 - first];
    const [top, bottom] = [(layer - 1) * NODE.pitch + NODE.height, layer * NODE.pitch];
    const middle = (top + bottom) / 2;
    return `M${from},${top}C${from},${middle} ${x},${middle} ${x},${bottom}`;
  };
  const lane = trail.slice(1).map((x, below) => `${descend(first + below + 1, x)}v${NODE.height}`);
  const arrivals = step.readers.map((to) => descend(layers[to], trails[to][0]));
  return svg("path", { d: [...lane, ...arrivals].join("") });
}

function boxOf(step, x, layer) {
  return svg(
    "g",
    { ...markOf(step), transform: `translate(${x},${layer * NODE.pitch})` },
    svg("title", {}, `${step.index}: ${step.title}\n${step.tensor}`),
    svg("rect", {
      x: -NODE.width / 2,
      width: NODE.width,
      height: NODE.height,
      rx: step.kind === "copy" ? NODE.height / 2 : 4,
    }),
    svg("text", { y: 14 }, shorten(step.title, 17)),
    svg(
      "text",
      { y: 27, class: "faint" },
      `${shorten(step.backend, 10)} · ${formatTime(step.time)}`,
    ),
  );
}

/** The drawing, and its size before any zoom. */
function drawGraph(steps) {
  const margin = 12;
  const layers = layersOf(steps);
  const trails = trailsOf(steps, layers);
  const reach = (side) =>
    largest(
      trails.flatMap((trail) => trail.map((x, at) => side * x + (at === 0 ? NODE.width / 2 : 0))),
    );
  const width = reach(-1) + reach(1) + 2 * margin;
  const height = largest(layers) * NODE.pitch + NODE.height + 2 * margin;
  const drawing = svg(
    "svg",
    { viewBox: `${-reach(-1) - margin} ${-margin} ${width} ${height}` },
    steps.map((step) => edgesFrom(step, layers, trails)),
    steps.map((step) => boxOf(step, trails[step.index][0], layers[step.index])),
  );
  return { drawing, width, height };
}
