// Builds the page's elements. Names come from the model, so strings only ever become text nodes.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** The attributes that colour an element as `step`, and make a click on it select that step. */
function markOf(step, kind = "") {
  return {
    "data-step": step.index,
    class: `${step.kind} ${kind}`,
    style: `--colour: ${step.colour}`,
  };
}

function swatch(label, colour, kind = "") {
  return html("span", { class: `swatch ${kind}`, style: `--colour: ${colour}` }, label);
}

function formatTime(us) {
  if (us === undefined) return "–";
  const [value, unit] = us >= 1e6 ? [us / 1e6, "s"] : us >= 1e3 ? [us / 1e3, "ms"] : [us, "µs"];
  return `${value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : 2)} ${unit}`;
}

function formatBytes(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20
    ? `${(bytes / 1024).toFixed(1)} KiB`
    : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

function shorten(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

function largest(values) {
  return values.reduce((most, value) => Math.max(most, value), 0);
}
