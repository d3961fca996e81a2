// A reviewer's documents and verdicts. Verdicts are taken at once and sent in order in the
// background, so that the next document never waits for the server.

import { api, sendOnLeaving } from "./common.js";

const LEASED = 5;
const RETRY_MS = 2000;
const RENEW_MS = 10_000;
// After this long on one document, the ones behind it are left to lapse.
const STALE_MS = 60_000;
// A tab that nobody touches must not keep a document from the team for ever.
const ABSENT_MS = 3_600_000;
const MOST_UNDONE = 200;
const NEVER_ACCEPTED = [404, 409, 413, 422];
const SHOWING = "scalstream.showing";

const newId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

export class Worklist {
  /** The first is on screen. */
  requests = [];
  /** Answers that can be undone, oldest first. */
  history = [];
  unsent = [];
  progress = null;
  /** The error that keeps the server from being used just now. */
  problem = null;
  /** The error with which the server refuses any documents, as for an unknown watch. */
  denial = null;
  /** Why a verdict was turned away. */
  refusal = "";
  /** The id of the request on screen, if it has gone to someone else. */
  lost = null;
  /** Nobody is at this tab, so it has given back its documents. */
  isAway = false;

  #tab = newId();
  #otherTabs = new BroadcastChannel("scalstream.review");
  /** The name under which the server holds this tab's leases. */
  #leasedAs = null;
  /** The request to ask for first when nothing is on screen, as after a reload. */
  #resumeAt = sessionStorage.getItem(SHOWING);
  #reopened = new Set();
  #leasedAt = 0;
  #answeredAt = Date.now();
  #touchedAt = Date.now();
  #syncing = false;
  #syncAgain = false;
  #timer = null;

  constructor(reviewer, watch, onChange) {
    Object.assign(this, { reviewer, watch, onChange });
    sessionStorage.removeItem(SHOWING);
    // Another tab of this browser is in view, and has nothing to judge.
    this.#otherTabs.addEventListener("message", () => {
      if (!document.hidden || !this.requests.length) return;
      this.#stepAside();
      this.sync();
    });
  }

  answer(verdict) {
    const request = this.requests.shift();
    if (!request) return;
    this.history = [...this.history.slice(1 - MOST_UNDONE), { request, verdict }];
    this.#reopened.delete(request.id);
    this.#answeredAt = Date.now();
    // While the server was out of reach, the other leases may have passed to someone else.
    if (Date.now() - this.#leasedAt > STALE_MS) {
      this.requests = this.requests.filter(({ id }) => this.#reopened.has(id));
    }
    this.#send(request, verdict);
  }

  undo() {
    const last = this.history.pop();
    if (!last) return;
    this.#putFirst(last.request);
    this.#send(last.request, "retract");
  }

  /** Show a document that has been judged. Its verdict stands until another is given. */
  revisit(request) {
    this.#putFirst(request);
    this.onChange();
  }

  /** Leave a document that was lost. */
  moveOn() {
    this.requests = this.requests.filter(({ id }) => id !== this.lost);
    this.lost = null;
    this.onChange();
    this.sync();
  }

  rename(reviewer) {
    if (reviewer === this.reviewer) return;
    // Only its own reviewer can undo a verdict.
    Object.assign(this, { reviewer, history: [] });
    this.onChange();
    this.sync();
  }

  /** Someone is at this tab. */
  touch() {
    this.#touchedAt = Date.now();
    if (!this.isAway) return;
    this.isAway = false;
    this.sync();
  }

  /** The page is closing or reloading. */
  leave() {
    if (this.requests.length) sessionStorage.setItem(SHOWING, this.requests[0].id);
    if (this.#leasedAs) sendOnLeaving("review/leases", this.#release());
  }

  async sync() {
    this.#syncAgain = true;
    if (this.#syncing) return;
    this.#syncing = true;
    clearTimeout(this.#timer);
    try {
      while (this.#syncAgain) {
        this.#syncAgain = false;
        if (Date.now() - this.#touchedAt > ABSENT_MS) this.#stepAside();
        while (this.unsent.length) await this.#sendFirst();
        if (this.#leasedAs && (this.isAway || this.#leasedAs !== this.reviewer)) {
          await api("review/leases", this.#release());
          this.#leasedAs = null;
        }
        if (!this.isAway) await this.#lease();
        this.problem = null;
        this.onChange();
      }
    } catch (error) {
      this.problem = error;
      this.onChange();
    }
    this.#syncing = false;
    const starved = !this.requests.length && !this.progress?.finished && !this.denial && !this.isAway;
    if (starved && !this.problem && !document.hidden) this.#otherTabs.postMessage("starved");
    this.#timer = setTimeout(() => this.sync(), this.problem || starved ? RETRY_MS : RENEW_MS);
  }

  #stepAside() {
    this.#resumeAt = this.requests[0]?.id ?? this.#resumeAt;
    Object.assign(this, { isAway: true, requests: [], lost: null });
    this.#reopened.clear();
  }

  #release() {
    return { reviewer: this.#leasedAs, count: 0, tab: { id: this.#tab } };
  }

  #putFirst(request) {
    this.requests = [request, ...this.requests.filter(({ id }) => id !== request.id && id !== this.lost)];
    this.lost = null;
    this.#reopened.add(request.id);
  }

  #send(request, verdict) {
    // The id makes it safe to send again a label whose answer was lost.
    this.unsent.push({ id: newId(), request_id: request.id, verdict, reviewer: this.reviewer });
    this.refusal = "";
    this.onChange();
    this.sync();
  }

  async #sendFirst() {
    const [label] = this.unsent;
    try {
      await api("labels", { labels: [label] });
    } catch (error) {
      if (!NEVER_ACCEPTED.includes(error.status)) throw error;
      this.refusal = error.message;
      this.history = this.history.filter(({ request }) => request.id !== label.request_id);
    }
    this.unsent.shift();
  }

  async #lease() {
    const { reviewer, watch } = this;
    const showing = this.requests[0]?.id ?? this.#resumeAt;
    const count = this.requests.length && Date.now() - this.#answeredAt > STALE_MS ? 1 : LEASED;
    let lease;
    try {
      lease = await api("review/leases", { reviewer, watch, count, tab: { id: this.#tab, showing } });
    } catch (error) {
      if (!NEVER_ACCEPTED.includes(error.status)) throw error;
      Object.assign(this, { denial: error, requests: [], progress: null, lost: null });
      return;
    }
    this.#leasedAs = reviewer;
    this.#leasedAt = Date.now();
    if (this.isAway) return;
    // What is on screen never changes under the reviewer's eyes.
    const kept = this.requests.filter(({ id }, at) => at === 0 || this.#reopened.has(id));
    const taken = new Set([...kept.map(({ id }) => id), ...this.unsent.map((l) => l.request_id)]);
    const isLost = kept[0]?.id === showing && !this.#reopened.has(showing) && lease.requests[0]?.id !== showing;
    this.requests = [...kept, ...lease.requests.filter(({ id }) => !taken.has(id))];
    Object.assign(this, { denial: null, progress: lease.progress, lost: isLost ? showing : null });
    this.#resumeAt = null;
  }
}
