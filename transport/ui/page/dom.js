// All that the page shows is built here, from elements and text nodes. No text becomes markup.

export const byId = (id) => document.getElementById(id);

/** `children` are elements and texts; null ones are left out. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

/** Leaves the place alone if nothing has changed, so that a selection in it survives. */
export function show(id, content) {
  const place = byId(id);
  if (!place.firstChild?.isEqualNode(content)) {
    place.replaceChildren(content);
  }
}

export const note = (text) => element("p", "faint", text);

const TONES = {
  good: ["up", "ready", "running", "split"],
  bad: ["down", "failed", "unavailable", "restarting"],
  faint: ["asleep"],
};

export function state(name) {
  const tone = Object.keys(TONES).find((each) => TONES[each].includes(name)) ?? "warn";
  return element("span", `state ${tone}`, name);
}

export function meter(value, max) {
  return Object.assign(element("meter", ""), { max: Math.max(max, value) || 1, value });
}

/**
 * `columns` are [title, cell of a row, class]. A row's `last_error` goes below it.
 */
export function table(rows, columns, { empty, isChosen = () => false }) {
  if (rows.length === 0) {
    return note(empty);
  }
  const titles = columns.map(([title, , kind = ""]) => element("th", kind, title));
  const made = element("table", "", element("tr", "", ...titles));
  for (const row of rows) {
    const cells = columns.map(([, cell, kind = ""]) => element("td", kind, cell(row) ?? "–"));
    made.append(element("tr", isChosen(row) ? "chosen" : "", ...cells));
    if (row.last_error) {
      const remark = element("td", "remark prose bad", row.last_error);
      remark.colSpan = columns.length;
      made.append(element("tr", "", remark));
    }
  }
  return made;
}
