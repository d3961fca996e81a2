// The inbox's filter and its open alert. The address holds both, and the controls only show it.

import { element, number, part } from "./common.js";
import { STATES } from "./inbox-words.js";

const HOURS = { "1h": 1, "24h": 24, "7d": 7 * 24, "30d": 30 * 24 };
const FOR_THE_API = ["q", "watch", "priority", "since", "until", "campaign", "field"];
const NARROWING = ["q", "period", "since", "until", "campaign", "field"];

const given = () => new URLSearchParams(location.search);
export const chosen = (name) => given().get(name) || null;
/** A link to a campaign should show it even if it has been dealt with. */
export const chosenState = () => chosen("state") ?? (chosen("campaign") ? "any" : "open");
export const isNarrowed = () => NARROWING.some(chosen);

/** The present address with these changes. Null removes a part, and a list repeats it. */
export function addressWith(changes) {
  const query = given();
  for (const [name, value] of Object.entries(changes)) {
    query.delete(name);
    for (const each of [value].flat()) if (each) query.append(name, each);
  }
  return query.size ? `?${query}` : location.pathname;
}

export const withField = (name, value) => ({ field: [...new Set([...given().getAll("field"), `${name}=${value}`])], alert: null });

export function go(address, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("address"));
}

/** A link within the inbox. A plain click does not load the page anew. */
export function inboxLink(address, attributes, ...children) {
  const link = element("a", { href: address, ...attributes }, ...children);
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(link.href);
  });
  return link;
}

/** The filter as the API takes it. */
export function filterQuery() {
  const query = new URLSearchParams([...given()].filter(([name, value]) => value && FOR_THE_API.includes(name)));
  query.set("state", chosenState());
  const hours = HOURS[chosen("period")];
  if (hours) query.set("since", new Date(Date.now() - hours * 3_600_000).toISOString());
  return query;
}

export function drawFilter({ watches, fields }) {
  const names = [...new Set([...watches, chosen("watch")])].filter(Boolean);
  part("watch").replaceChildren(new Option("All watches", ""), ...names.map((name) => new Option(name, name)));
  part("field-name").replaceChildren(...fields.map((name) => new Option(name, name)));
  part("add-field").hidden = !fields.length;
  for (const name of ["q", "watch", "priority"]) part(name).value = chosen(name) ?? "";
  const isBetween = chosen("period") === "between" || chosen("since") || chosen("until");
  part("period").value = isBetween ? "between" : (chosen("period") ?? "");
  part("between").hidden = !isBetween;
  for (const name of ["since", "until"]) if (part(name) !== document.activeElement) part(name).value = localTime(chosen(name));
  const pairs = given().getAll("field");
  part("chips").replaceChildren(
    ...(chosen("campaign") ? [chip(`Campaign ${chosen("campaign")}`, { campaign: null })] : []),
    ...pairs.map((pair) => chip(pair.replace("=", ": "), { field: pairs.filter((other) => other !== pair) })),
  );
}

/** The counts know only the watch and the priority, so a narrower filter shows none. */
export function drawStates(counts) {
  if (!part("states").children.length) part("states").append(...[...Object.keys(STATES), "any"].map((state) => inboxLink("", { "data-state": state })));
  for (const link of part("states").children) {
    const { state } = link.dataset;
    const isChosen = state === chosenState();
    const count = counts?.[state] && !isNarrowed() ? ` ${number(counts[state])}` : "";
    Object.assign(link, { href: addressWith({ state, alert: null }), textContent: (STATES[state] ?? "All") + count });
    link.hidden = state === "withdrawn" && !counts?.withdrawn && !isChosen;
    link.ariaCurrent = isChosen ? "true" : null;
  }
}

function chip(text, changes) {
  const button = element("button", { type: "button", "aria-label": `Remove the filter ${text}` }, element("bdi", {}, text), " ×");
  button.addEventListener("click", () => change(changes));
  return button;
}

function localTime(time) {
  const moment = new Date(time ?? NaN);
  return Number.isNaN(+moment) ? "" : new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function change(changes) {
  go(addressWith({ q: part("q").value.trim(), ...changes, alert: null }));
}

part("filters").addEventListener("submit", (event) => event.preventDefault());
part("q").addEventListener("input", () => part("q").value || !chosen("q") || change({}));
part("q").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  change({});
  part("q").blur();
});
for (const name of ["watch", "priority"]) part(name).addEventListener("change", () => change({ [name]: part(name).value }));
part("period").addEventListener("change", () => change({ period: part("period").value, since: null, until: null }));
// The box holds minutes, and the last one counts whole.
for (const [name, extra] of [["since", 0], ["until", 59_999]]) {
  part(name).addEventListener("change", () => change({ [name]: new Date(+new Date(part(name).value) + extra).toJSON() }));
}
part("add-field").addEventListener("click", () => part("field-dialog").showModal());
part("field-cancel").addEventListener("click", () => part("field-dialog").close());
part("field-form").addEventListener("submit", () => change(withField(part("field-name").value, part("field-value").value)));
addEventListener("popstate", () => dispatchEvent(new Event("address")));
