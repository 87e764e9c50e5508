// Reads the plan, which is `triga explain --json`, and ties the views together.

// The built-in backends keep their colours from page to page; other backends take the spare ones.
const COLOURS = new Map([
  ["cpu", "#2f7fd6"],
  ["onednn", "#e08a00"],
  ["opencl", "#0f9d76"],
  ["cuda", "#6fa316"],
  ["reference", "#d1493f"],
  ["runtime", "#7d8696"],
  ["host", "#7d8696"],
]);
const SPARE_COLOURS = ["#9a62d9", "#d45ba0", "#14a3b8", "#9c7a4d"];

const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];

/** For a copy, just what it changes: "host → opencl", or "nhwc → nchw". */
function titleOf(step) {
  if (step.kind === "copy") {
    const [from, to] = [step.from.split(" "), step.to.split(" ")];
    const own = (words, others) => words.filter((word) => !others.includes(word)).join(" ");
    return `${own(from, to)} → ${own(to, from)}`;
  }
  const isRepeated = step.types.length > 1 && new Set(step.types).size === 1;
  if (isRepeated) return `${step.types.length} × ${step.types[0]}`;
  if (step.types.length > 20) return `${step.types.length} operators`;
  return step.types.join(" + ") || step.algorithm;
}

/** One graph of the plan, with what the views need of each step. */
function viewOf(graph) {
  const others = [];
  const colourOf = (backend) => {
    if (COLOURS.has(backend)) return COLOURS.get(backend);
    if (!others.includes(backend)) others.push(backend);
    return SPARE_COLOURS[others.indexOf(backend) % SPARE_COLOURS.length];
  };
  const steps = graph.steps.map((step, index) => ({
    ...step,
    index,
    title: titleOf(step),
    colour: colourOf(step.backend),
    start: step.start_us,
    end: step.end_us,
    predicted: step.predicted_us,
    measured: step.measured_us ?? undefined,
    time: step.measured_us ?? step.predicted_us,
    threads: 0,
    alternatives: step.alternatives.map((other) => ({ ...other, predicted: other.predicted_us })),
    sources: [],
    readers: [],
  }));
  for (const { from, to } of graph.edges) {
    if (from < 0 || to <= from || steps[to].sources.includes(from)) continue;
    steps[to].sources.push(from);
    steps[from].readers.push(to);
  }
  return { ...graph, steps, colourOf };
}

function showHeader(view) {
  const copies = view.steps.filter((step) => step.kind === "copy");
  const facts = factsOf([
    ["Predicted", formatTime(1000 * view.predicted_ms)],
    ["Measured", view.measured_ms !== null && formatTime(1000 * view.measured_ms)],
    ["Kernels", String(view.steps.length - copies.length)],
    ["Copies", String(copies.length)],
    ["Threads", String(view.threads)],
    ["Executor", view.executor],
    ["Scheduler", `${view.scheduler}, ${view.tuned ? "tuned" : "untuned"}`],
  ]);
  find("#summary").replaceChildren(...facts.map((fact) => html("div", {}, fact)));

  const timeOf = (steps) => steps.reduce((sum, step) => sum + step.time, 0);
  const entry = (label, colour, steps, kind) =>
    html(
      "li",
      {},
      swatch(
        `${label} ${Math.round((100 * timeOf(steps)) / (timeOf(view.steps) || 1))}%`,
        colour,
        kind,
      ),
    );
  const kernels = view.steps.filter((step) => step.kind !== "copy");
  const legend = [...new Set(kernels.map((step) => step.backend))].map((backend) =>
    entry(
      backend,
      view.colourOf(backend),
      kernels.filter((step) => step.backend === backend),
    ),
  );
  if (copies.length > 0) legend.push(entry("copies", "var(--faint)", copies, "copy"));
  find("#legend").replaceChildren(...legend);
  find("#absent").replaceChildren(
    ...view.absent.map(({ backend, reason }) => html("li", {}, `${backend} is absent: ${reason}`)),
  );
}

/** Scrolls a step's element to the middle of its panel, unless it is in sight. */
function reveal(element) {
  const scroller = element.closest(".scroller");
  const [box, frame] = [element, scroller].map((each) => each.getBoundingClientRect());
  const heading = scroller.querySelector("thead")?.offsetHeight ?? 0;
  if (box.top < frame.top + heading || box.bottom > frame.top + scroller.clientHeight) {
    scroller.scrollTop += (box.top + box.bottom - frame.top - frame.bottom) / 2;
  }
  if (element instanceof SVGElement && (box.left < frame.left || box.right > frame.right)) {
    scroller.scrollLeft += (box.left + box.right - frame.left - frame.right) / 2;
  }
}

const page = {
  view: null,
  graph: null,
  selected: -1,
  zoom: { graph: 1, timeline: 1 },

  show(graph) {
    this.view = viewOf(graph);
    const { steps } = this.view;
    showHeader(this.view);
    find("#table .scroller").replaceChildren(drawTable(steps));
    find("#table input").value = "";
    find("#details .scroller").replaceChildren();
    this.graph = drawGraph(steps);
    find("#graph .scroller").replaceChildren(this.graph.drawing);
    const fit = find("#graph .scroller").clientWidth / this.graph.width;
    this.zoom = { graph: Math.min(Math.max(fit, 0.7), 1), timeline: 1 };
    this.selected = steps.reduce(
      (top, step) => (top < 0 || step.time > steps[top].time ? step.index : top),
      -1,
    );
    this.resize();
  },

  resize() {
    for (const side of ["width", "height"]) {
      this.graph.drawing.setAttribute(side, Math.floor(this.graph[side] * this.zoom.graph));
    }
    const [names, scroller] = [find("#timeline .names"), find("#timeline .scroller")];
    names.style.cssText = `margin-top: ${TRACK.axis}px; grid-auto-rows: ${TRACK.height}px`;
    names.replaceChildren(...trackNames(this.view));
    scroller.replaceChildren(drawTimeline(this.view, scroller.clientWidth * this.zoom.timeline));
    this.select(this.selected);
  },

  select(index) {
    if (index < 0) return;
    this.selected = index;
    for (const element of findAll(".selected")) element.classList.remove("selected");
    for (const element of findAll(`[data-step="${index}"]`)) {
      element.classList.add("selected");
      reveal(element);
    }
    find("#details .scroller").replaceChildren(...drawDetails(this.view.steps[index], this.view));
  },

  zoomBy(panel, factor) {
    const [least, most] = panel === "graph" ? [0.05, 2] : [1, 256];
    this.zoom[panel] = Math.min(Math.max(this.zoom[panel] * factor, least), most);
    this.resize();
  },

  filter(text) {
    for (const row of findAll("#table tbody tr")) {
      const { title, backend, algorithm, tensor, shape } = this.view.steps[row.dataset.step];
      row.hidden = ![title, backend, algorithm, tensor, shape]
        .join("\n")
        .toLowerCase()
        .includes(text);
    }
  },

  /** Selects the row `offset` below the selected one, in the table's present order. */
  move(offset) {
    const rows = findAll("#table tbody tr:not([hidden])");
    const next = rows[rows.findIndex((row) => row.classList.contains("selected")) + offset];
    if (next) this.select(Number(next.dataset.step));
  },
};

function start() {
  const plan = JSON.parse(find("#plan").textContent);
  const graphs = [plan, ...plan.other_graphs];
  const chooser = find("#graphs");
  chooser.append(
    ...graphs.map((graph, index) => html("option", {}, graph.graph || `graph ${index}`)),
  );
  chooser.hidden = graphs.length === 1;
  chooser.addEventListener("change", () => page.show(graphs[chooser.selectedIndex]));
  document.addEventListener("click", ({ target }) => {
    const step = target.closest("[data-step]");
    if (step) page.select(Number(step.dataset.step));
    if (target.dataset.zoom) page.zoomBy(target.closest("section").id, Number(target.dataset.zoom));
  });
  find("#table input").addEventListener("input", ({ target }) =>
    page.filter(target.value.trim().toLowerCase()),
  );
  find("#table .scroller").addEventListener("keydown", (event) => {
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    event.preventDefault();
    page.move(event.key === "ArrowUp" ? -1 : 1);
  });
  window.addEventListener("resize", () => page.resize());
  page.show(plan);
}

start();
