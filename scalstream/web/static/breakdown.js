// The dashboard's tables of segments, rules and weights.

import { element } from "./common.js";

/** "12% (8 to 17)" as a figure and its interval, which then wrap apart. */
function cell(text) {
  const [, value, ends] = text.match(/^(.*?)(?: \((.*)\))?$/);
  return element("td", {}, value, ...(ends ? [" ", element("span", { class: "muted" }, ends)] : []));
}

export function figureTable({ title, columns, rows, notes }) {
  const head = element("tr", {}, ...columns.map((name) => element("th", { scope: "col" }, name)));
  const row = ([name, ...figures]) =>
    element("tr", {}, element("th", { scope: "row" }, element("bdi", {}, name)), ...figures.map(cell));
  const table = element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows.map(row)));
  return [
    element("h4", {}, title),
    element("div", { class: "figure-table", role: "group", "aria-label": title, tabindex: 0, "data-key": title }, table),
    ...notes.map((note) => element("p", { class: "muted" }, note)),
  ];
}
