// The rows and pager that lists of matches, examples and verdicts share.

import { ask, element, number, visitor } from "./common.js";
import { passageView } from "./explanation.js";

export const PAGE = 20;
const MOST_SHOWN = 420;
const NAME = "scalstream.reviewer";

export const query = (values) => `?${new URLSearchParams(values)}`;
export const verdictName = (verdict) => verdict.replace("_", " ");
export const tag = (text, isRelevant = false) => element("span", { class: isRelevant ? "badge relevant" : "badge" }, text);
export const emptyRow = (text) => element("li", { class: "muted" }, text);

export function chance(probability) {
  return probability < 0.01 ? "under 1%" : probability > 0.99 && probability < 1 ? "over 99%" : `${Math.round(100 * probability)}%`;
}

export function button(label, onClick, kind = "quiet admin") {
  const made = element("button", { type: "button", class: kind }, label);
  // The second click of a double one would land on whatever has taken the button's place.
  made.addEventListener("click", (event) => event.detail < 2 && onClick());
  return made;
}

/** A long text shows its `passage`, or else its start, until the reader asks for all. */
export function textRow({ facts, text, words = [], passage = startOf(text), actions = [] }) {
  const shown = element("div", {}, passageView(passage, words));
  const whole = button("Read all", () => {
    const opens = whole.textContent === "Read all";
    shown.replaceChildren(passageView(opens ? { text } : passage, words));
    whole.textContent = opens ? "Show less" : "Read all";
  }, "quiet");
  const controls = [(passage.cut_before || passage.cut_after) && whole, ...actions].filter(Boolean);
  const about = element("div", { class: "about muted" }, ...facts.filter(Boolean));
  return element("li", {}, about, shown, element("div", { class: "actions" }, ...controls));
}

function startOf(text) {
  const start = text.slice(0, MOST_SHOWN).replace(/\p{Surrogate}$/u, "");
  return { text: start, cut_after: start.length < text.length };
}

/** `turn` takes -1 or 1. */
export function pager({ first, shown, total, hasNext }, turn) {
  if (!shown) return [];
  const place = element("span", { class: "muted" }, `${number(first + 1)}–${number(first + shown)} of ${number(total)}`);
  const turns = [first > 0 && button("Previous", () => turn(-1), ""), hasNext && button("Next", () => turn(1), "")];
  return [place, ...turns.filter(Boolean)];
}

/** Redraw a list. If that takes the focused control away, the keyboard stays at its row. */
export function redraw(list, rows) {
  const place = [...list.children].findIndex((row) => row.contains(document.activeElement));
  list.replaceChildren(...rows);
  if (place >= 0) (rows[Math.min(place, rows.length - 1)].querySelector("button") ?? list).focus({ preventScroll: true });
}

/** The name that is kept with a verdict. */
export async function ownName() {
  const known = (await visitor).name ?? sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);
  if (known) return known;
  const hint = "It is kept with each verdict that you give or change.";
  const name = await ask({ title: "Who are you?", hint, label: "Your name", maxlength: 100, pattern: ".*\\S.*", optional: true });
  if (name === null) throw new Error("a verdict needs your name");
  localStorage.setItem(NAME, name);
  return name;
}
