// The table of all steps, and the details of one.

const COLUMNS = [
  { name: "#", width: "8%", key: (step) => step.index, show: String },
  { name: "Operators", width: "23%", key: (step) => step.title },
  { name: "Backend", width: "16%", key: (step) => step.backend, hasSwatch: true },
  { name: "Output", width: "23%", key: (step) => step.shape },
  { name: "Predicted", width: "15%", key: (step) => step.predicted, show: formatTime },
  { name: "Measured", width: "15%", key: (step) => step.measured, show: formatTime },
];

function cellOf(column, step) {
  const value = column.key(step);
  if (column.show) return html("td", { class: "number" }, column.show(value));
  return html(
    "td",
    { title: value },
    column.hasSwatch ? swatch(value, step.colour, step.kind) : value,
  );
}

/** A click on a heading sorts by it, times with the largest first; another click reverses that. */
function drawTable(steps) {
  const rows = steps.map((step) =>
    html(
      "tr",
      markOf(step),
      COLUMNS.map((column) => cellOf(column, step)),
    ),
  );
  const body = html("tbody", {}, rows);
  const collator = new Intl.Collator("en", { numeric: true });
  const headings = COLUMNS.map((column) => {
    const heading = html(
      "th",
      { class: column.show ? "number" : "", style: `width: ${column.width}` },
      html("button", {}, column.name),
    );
    heading.addEventListener("click", () => {
      const order = heading.getAttribute("aria-sort");
      const descends = order ? order === "ascending" : column.show === formatTime;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
      const compare = column.show ? (a, b) => (a ?? -1) - (b ?? -1) : collator.compare;
      const sorted = [...steps].sort(
        (a, b) => (descends ? -1 : 1) * compare(column.key(a), column.key(b)),
      );
      for (const step of sorted) body.append(rows[step.index]);
    });
    return heading;
  });
  headings[0].setAttribute("aria-sort", "ascending");
  return html("table", {}, html("thead", {}, html("tr", {}, headings)), body);
}

function factsOf(facts) {
  return facts
    .filter(([, value]) => value)
    .map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
}

function alternativesOf(step, colourOf) {
  const row = (option, kind) => {
    const notes = [
      option.threads > 0 ? `${option.threads} thread${option.threads > 1 ? "s" : ""}` : "",
      option.operators.join() === step.operators.join()
        ? ""
        : `operators ${option.operators.join(", ")}`,
    ];
    return html(
      "tr",
      { class: kind },
      html(
        "td",
        {},
        swatch(`${option.backend} ${option.algorithm}`, colourOf(option.backend)),
        html("small", {}, notes.filter(Boolean).join(", ")),
      ),
      html(
        "td",
        { class: "number" },
        formatTime(option.predicted),
        html("small", {}, option.source),
      ),
    );
  };
  return html(
    "table",
    {},
    html(
      "tbody",
      {},
      row(step, "chosen"),
      step.alternatives.map((other) => row(other, "other")),
    ),
  );
}

function drawDetails(step, { processors, colourOf }) {
  const facts = factsOf([
    ["Operators", step.operators.join(", ")],
    [step.kind === "copy" ? "Tensor" : "Output", step.tensor],
    ["Shape", step.shape && `${step.shape}, ${formatBytes(step.bytes)}`],
    ["From", step.from],
    ["To", step.to],
    ["Runs on", step.processors.map((processor) => processors[processor]).join(", ")],
    ["Predicted", `${formatTime(step.predicted)} (${step.source})`],
    ["Measured", step.measured !== undefined && formatTime(step.measured)],
  ]);
  const parts = [
    html("h3", {}, `${step.index}: ${step.title}`),
    html("p", {}, step.reason),
    html("dl", {}, facts.flat()),
  ];
  if (step.kind !== "copy")
    parts.push(html("h3", {}, "Alternatives"), alternativesOf(step, colourOf));
  if (step.refusals.length > 0) {
    const refusals = step.refusals.map(({ backend, reason }) =>
      html("li", {}, swatch(`${backend}: ${reason}`, colourOf(backend))),
    );
    parts.push(html("h3", {}, "Refused by"), html("ul", {}, refusals));
  }
  return parts;
}
