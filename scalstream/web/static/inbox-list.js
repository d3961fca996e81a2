// The inbox's rows, and which of them are selected.

import { api, element, number, part, say } from "./common.js";
import { addressWith, chosen, chosenState, drawStates, filterQuery, inboxLink, isNarrowed } from "./inbox-filter.js";
import { alertCount, badge, facts, timeView } from "./inbox-words.js";

const PAGE = 50;
const LARGEST_PAGE = 200;

export class AlertList {
  rows = [];
  /** The newest alert's time when the list was made. Later ones wait, so no row moves under the hand. */
  until = null;
  #query = null;
  #next = null;
  #selected = new Set();
  #lastClicked = null;
  #loads = 0;

  constructor() {
    part("select-all").addEventListener("change", ({ target }) => this.select(this.rows, target.checked));
  }

  get isGrouped() {
    return !chosen("campaign");
  }

  get hasMore() {
    return this.#next !== null;
  }

  get selection() {
    return this.rows.filter(({ id }) => this.#selected.has(id));
  }

  placeOf(id) {
    return this.rows.findIndex((row) => row.id === id);
  }

  /** From the top, under the address's filter. */
  async start() {
    const query = (this.#query = filterQuery());
    this.#query.set("grouped", this.isGrouped);
    this.until = this.#query.get("until");
    this.#selected.clear();
    try {
      await this.#load([], null, PAGE);
    } catch (error) {
      if (query !== this.#query) return;
      [this.rows, this.#next, this.#query] = [[], null, null];
      this.#draw(null);
      say("empty", "The alerts could not be listed.");
      throw error;
    }
  }

  refresh() {
    return this.#query ? this.#load([], null, Math.max(this.rows.length, PAGE)) : this.start();
  }

  async extend() {
    if (this.hasMore) await this.#load(this.rows, this.#next, this.rows.length + PAGE);
  }

  /** Say so if alerts that match have come since. An empty list takes them at once. */
  async lookForNew() {
    if (!this.rows.length) return this.start();
    const [query, loads] = [filterQuery(), this.#loads];
    query.set("since", new Date(+new Date(this.until) + 1).toISOString());
    query.set("limit", 1);
    const { alerts, counts } = await api(`inbox?${query}`);
    if (loads !== this.#loads) return;
    part("fresh").hidden = !alerts.length;
    drawStates(counts);
    for (const time of part("rows").querySelectorAll("time")) time.replaceWith(timeView(time.dateTime));
  }

  select(rows, isSelected) {
    for (const { id } of rows) this.#selected[isSelected ? "add" : "delete"](id);
    this.drawMarks();
  }

  toggle(row) {
    this.select([row], !this.#selected.has(row.id));
  }

  /** Which row is open, and which are selected. */
  drawMarks() {
    this.rows.forEach(({ id }, at) => {
      const item = part("rows").children[at];
      item.querySelector("input").checked = this.#selected.has(id);
      item.querySelector("a").ariaCurrent = id === chosen("alert") ? "true" : null;
    });
    const { selection } = this;
    const alerts = selection.reduce((sum, row) => sum + (this.isGrouped ? row.campaign_alerts : 1), 0);
    say("selected", selection.length ? `${alertCount(alerts)} selected` : "Select all");
    const isAll = selection.length === this.rows.length;
    Object.assign(part("select-all"), { checked: isAll && alerts > 0, indeterminate: !isAll && alerts > 0, disabled: !this.rows.length });
    part("bulk").hidden = !selection.length;
    part("bulk-campaign-row").hidden = this.isGrouped;
    if (!selection.length) part("bulk-campaign").checked = false;
    for (const button of part("bulk").querySelectorAll("[data-state]")) button.hidden = button.dataset.state === chosenState();
  }

  /** A page may come short, so it goes on until there are enough. A later call wins. */
  async #load(kept, cursor, wanted) {
    const [load, rows] = [++this.#loads, [...kept]];
    let page;
    do {
      const query = new URLSearchParams(this.#query);
      query.set("limit", Math.min(wanted - rows.length, LARGEST_PAGE));
      if (cursor) query.set("cursor", cursor);
      if (this.until) query.set("until", this.until);
      page = await api(`inbox?${query}`);
      if (load !== this.#loads) return;
      if (!this.until || new Date(page.newest) < new Date(this.until)) this.until = page.newest;
      rows.push(...page.alerts);
      cursor = page.next;
    } while (cursor && rows.length < wanted);
    [this.rows, this.#next] = [rows, cursor];
    this.#draw(page.counts);
  }

  #draw(counts) {
    part("rows").replaceChildren(...this.rows.map((row) => this.#rowView(row)));
    part("more").hidden = !this.hasMore;
    part("fresh").hidden = true;
    part("empty").hidden = this.rows.length > 0;
    const isPlain = chosenState() === "open" && !isNarrowed();
    say("empty", isPlain ? "No open alerts. New ones appear here as they come." : "No alert matches this filter.");
    drawStates(counts);
    this.drawMarks();
  }

  #rowView(row) {
    const box = element("input", { type: "checkbox", "aria-label": `Select ${row.document_id}` });
    box.addEventListener("click", ({ shiftKey }) => {
      const ends = [this.placeOf(row.id), shiftKey ? this.placeOf(this.#lastClicked) : -1].filter((at) => at >= 0);
      this.#lastClicked = row.id;
      this.select(this.rows.slice(Math.min(...ends), Math.max(...ends) + 1), box.checked);
    });
    const campaign = this.isGrouped && row.campaign_alerts > 1 ? [badge("campaign", `${number(row.campaign_alerts)} alike`)] : [];
    const link = inboxLink(
      addressWith({ alert: row.id }),
      {},
      element("div", { class: "excerpt user-text" }, row.text + (row.cut ? "…" : "")),
      element("div", { class: "facts" }, ...facts(row), ...campaign, timeView(row.time)),
    );
    return element("li", {}, element("label", { class: "acts" }, box), link);
  }
}
