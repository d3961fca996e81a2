// One alert, opened whole.

import { api, element, number, part, say } from "./common.js";
import { explanationView, markedWords } from "./explanation.js";
import { addressWith, inboxLink, withField } from "./inbox-filter.js";
import { DEEDS, STATES, alertCount, facts, fullTime, timeView } from "./inbox-words.js";

const LONGEST_FILTERED = 200;

export class AlertPane {
  /** Null unless the alert that was last asked for is on the screen. */
  alert = null;
  #asked = 0;
  #notes = new Map();
  #undo;

  /** `undo` takes the number of an action in the alert's history. */
  constructor(undo) {
    this.#undo = undo;
    part("note").addEventListener("input", () => this.#notes.set(part("note").dataset.alert, part("note").value));
  }

  get note() {
    return this.#notes.get(this.alert?.id)?.trim() ?? "";
  }

  dropNote(id) {
    this.#notes.delete(id);
  }

  /** With null it closes. False if another was asked for meanwhile. */
  async show(id) {
    const asked = ++this.#asked;
    const path = `inbox/alerts/${encodeURIComponent(id)}`;
    const isNew = id !== this.alert?.id;
    if (isNew) this.alert = null;
    let alert = null;
    try {
      if (id) alert = await api(path);
    } finally {
      if (asked === this.#asked) this.#draw(alert, isNew);
    }
    if (alert && isNew && asked === this.#asked) this.#explain(alert, path);
    return asked === this.#asked;
  }

  #draw(alert, isNew) {
    this.alert = alert;
    part("alert").hidden = !alert;
    document.body.classList.toggle("reading", alert !== null);
    if (!alert) return;
    say("alert-title", alert.document_id);
    part("alert-facts").replaceChildren(...facts(alert), element("time", { datetime: alert.time }, fullTime(alert.time)));
    for (const button of part("decisions").children) button.hidden = button.dataset.state === alert.state;
    part("alert-fields").replaceChildren(...campaignView(alert), ...Object.entries(alert.fields).flatMap(fieldView));
    const raised = element("li", { class: "muted" }, "Raised ", timeView(alert.time));
    part("history").replaceChildren(raised, ...alert.history.map((past) => this.#pastView(past)));
    part("note").dataset.alert = alert.id;
    part("note").value = this.#notes.get(alert.id) ?? "";
    if (!isNew) return;
    drawText(alert.text, []);
    part("why").replaceChildren(element("p", { class: "muted" }, "Working it out…"));
    part("alert").scrollTop = 0;
  }

  async #explain({ id, text }, path) {
    const muted = (words) => element("p", { class: "muted user-text" }, words);
    const found = await api(`${path}/explanation`).catch((error) => error);
    if (id !== this.alert?.id) return;
    if (found instanceof Error) return part("why").replaceChildren(muted(`That cannot be told: ${found.message}.`));
    part("why").replaceChildren(found ? explanationView(found, "h4") : muted("The watch has no model yet."));
    if (found) drawText(text, found.words);
  }

  #pastView({ action, time, analyst, state, note, alerts, undone_at, undone_by }) {
    const others = alerts > 1 ? `, with ${number(alerts - 1)} more` : "";
    const deed = analyst ? [`${DEEDS[state] ?? "Note"} by `, element("bdi", {}, analyst), others] : ["Withdrawn, since the reviewer’s verdict no longer stands"];
    const item = element("li", {}, element(undone_at ? "s" : "span", {}, ...deed), element("span", { class: "muted" }, " · ", timeView(time)));
    if (undone_at) item.append(element("span", { class: "muted" }, " · undone by ", element("bdi", {}, undone_by)));
    else if (analyst) {
      const button = element("button", { class: "quiet acts" }, "Undo this");
      button.addEventListener("click", () => this.#undo(action));
      item.append(button);
    }
    if (note) item.append(element("blockquote", { class: "passage user-text" }, note));
    return item;
  }
}

function drawText(text, words) {
  const pieces = markedWords(text, words);
  part("alert-text").replaceChildren(element("div", { class: "user-text" }, ...pieces));
}

function campaignView({ campaign_alerts: counts, campaign_id: campaign, watch }) {
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  if (total < 2) return [];
  const states = Object.keys(STATES).filter((state) => counts[state]);
  const link = inboxLink(`?${new URLSearchParams({ campaign, watch })}`, {}, alertCount(total));
  return [element("dt", {}, "Campaign"), element("dd", {}, link, `: ${states.map((state) => `${number(counts[state])} ${state}`).join(", ")}`)];
}

function fieldView([name, value]) {
  const shown = (Array.isArray(value) ? value : [value]).map((each) => {
    const text = typeof each === "string" ? each : JSON.stringify(each);
    const line = element("div", {}, safeLink(text) ?? element("span", { class: "user-text" }, text));
    if (typeof each !== "object" && text.length <= LONGEST_FILTERED) {
      line.append(" · ", inboxLink(addressWith(withField(name, text)), { "aria-label": `Filter by this ${name}` }, "Filter"));
    }
    return line;
  });
  return [element("dt", {}, name), element("dd", {}, ...shown)];
}

/** It shows where it really leads, and tells that site nothing of this one. */
function safeLink(text) {
  if (!/^https?:\/\/\S+$/i.test(text) || !URL.canParse(text)) return null;
  const { href, username, password } = new URL(text);
  if (username || password) return null; // they serve to pass one host off as another
  return element("a", { href, class: "user-text", target: "_blank", rel: "noopener noreferrer" }, href);
}
