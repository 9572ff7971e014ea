import { element, note } from "./dom.js";
import { clock } from "./format.js";

const BOX = { width: 320, height: 130, left: 44, right: 316, top: 8, bottom: 112 };
const SHORTEST_SPAN_MS = 60000;
/** A line is broken where it has no sample for longer. */
const LONGEST_GAP_MS = 10000;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

/** A top for the axis whose half is a round number too. */
function roundUp(highest) {
  const power = 10 ** Math.floor(Math.log10(highest));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= highest);
}

function pathOf(samples, key, x, y) {
  let path = "";
  let last = Number.NEGATIVE_INFINITY;
  for (const sample of samples.filter((each) => each[key] !== null)) {
    const point = `${x(sample.unix_ms).toFixed(1)} ${y(sample[key]).toFixed(1)}`;
    path += sample.unix_ms - last > LONGEST_GAP_MS ? `M${point}h0` : `L${point}`;
    last = sample.unix_ms;
  }
  return path;
}

/** `series` are [key of a sample, name, class]. The axis reaches at least `least`. */
export function chart(samples, series, format, least) {
  if (samples.length === 0) {
    return note("No samples yet.");
  }
  const latest = samples.at(-1);
  const first = Math.min(samples[0].unix_ms, latest.unix_ms - SHORTEST_SPAN_MS);
  const values = series.flatMap(([key]) => samples.map((sample) => sample[key] ?? 0));
  const top = roundUp(Math.max(least, ...values));
  const x = (time) =>
    BOX.left + ((BOX.right - BOX.left) * (time - first)) / (latest.unix_ms - first);
  const y = (value) => BOX.bottom - ((BOX.bottom - BOX.top) * value) / top;
  const label = (text, atX, atY, anchor) =>
    shape("text", { x: atX, y: atY, "text-anchor": anchor }, text);

  const drawing = shape("svg", { viewBox: `0 0 ${BOX.width} ${BOX.height}`, "aria-hidden": true });
  for (const value of [0, top / 2, top]) {
    drawing.append(
      shape("path", { class: "rule", d: `M${BOX.left} ${y(value)}H${BOX.right}` }),
      label(format(value), BOX.left - 5, y(value) + 3, "end"),
    );
  }
  drawing.append(
    label(clock(first), BOX.left, BOX.height - 4, "start"),
    label(clock(latest.unix_ms), BOX.right, BOX.height - 4, "end"),
  );
  const legend = element("p", "legend");
  for (const [key, name, tone] of series) {
    drawing.append(shape("path", { class: `series ${tone}`, d: pathOf(samples, key, x, y) }));
    const now = latest[key] === null ? "–" : format(latest[key]);
    legend.append(element("span", `state ${tone}`, `${name} ${now}`));
  }
  return element("div", "", drawing, legend);
}
