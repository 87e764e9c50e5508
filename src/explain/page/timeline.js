// A track for each processor: the plan as simulated, above the plan with measured times.

const TRACK = { axis: 20, height: 17 };

/**
 * Steps are timed one by one, so their measured places come from replaying the plan: each starts
 * when its inputs and its processors are ready.
 */
function replay(steps) {
  const free = [];
  const spans = [];
  for (const step of steps) {
    const start = largest([
      ...step.sources.map((from) => spans[from].end),
      ...step.processors.map((processor) => free[processor] ?? 0),
    ]);
    spans.push({ start, end: start + (step.measured ?? 0) });
    for (const processor of step.processors) free[processor] = spans.at(-1).end;
  }
  return spans;
}

/** The multiples of 1, 2 or 5 times a power of ten that cut `span` into about `count` parts. */
function ticksOf(span, count) {
  const decade = 10 ** Math.floor(Math.log10(span / count));
  const pitch = decade * [1, 2, 5, 10].find((factor) => factor * decade >= span / count);
  return Array.from({ length: Math.ceil(span / pitch - 0.4) }, (_, index) => index * pitch);
}

function versionsOf(steps) {
  const predicted = { name: "predicted", spans: steps };
  const isMeasured = steps.some((step) => step.measured !== undefined);
  return isMeasured ? [predicted, { name: "measured", spans: replay(steps) }] : [predicted];
}

function trackNames({ steps, processors }) {
  const versions = versionsOf(steps);
  return processors.flatMap((processor) =>
    versions.flatMap(({ name }, row) => [
      html("b", {}, row === 0 ? processor : ""),
      html("span", {}, name),
    ]),
  );
}

function drawTimeline({ steps, processors }, width) {
  const versions = versionsOf(steps);
  const span = largest(versions.flatMap(({ spans }) => spans.map(({ end }) => end))) || 1;
  const height = TRACK.axis + processors.length * versions.length * TRACK.height;
  const scale = (us) => (us / span) * (width - 2);

  const axis = ticksOf(span, Math.max(width / 130, 1)).flatMap((us) => [
    svg("line", { x1: scale(us), x2: scale(us), y1: 4, y2: height }),
    svg("text", { x: scale(us) + 4, y: 13, class: "faint" }, us > 0 ? formatTime(us) : "0"),
  ]);
  const bars = versions.flatMap(({ name, spans }, row) =>
    steps.flatMap((step) => {
      const { start, end } = spans[step.index];
      return step.processors.map((processor) =>
        svg(
          "rect",
          {
            ...markOf(step, name),
            x: scale(start),
            y: TRACK.axis + (processor * versions.length + row) * TRACK.height + 1,
            width: Math.max(scale(end - start), 1),
            height: TRACK.height - 2,
          },
          svg("title", {}, `${step.index}: ${step.title}, ${name} ${formatTime(end - start)}`),
        ),
      );
    }),
  );
  return svg("svg", { width, height }, axis, bars);
}
