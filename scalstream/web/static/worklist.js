// A reviewer's documents and verdicts. Verdicts are taken at once and sent in order in the
// background, so that the next document never waits for the server.

import { api } from "./common.js";

const LEASED = 5;
const RETRY_MS = 2000;
const STALE_MS = 120_000;
const MOST_UNDONE = 200;
const NEVER_ACCEPTED = [404, 409, 413, 422];

export class Worklist {
  /** The first is on screen. */
  requests = [];
  /** Answers that can be undone, oldest first. */
  history = [];
  unsent = [];
  progress = null;
  /** The error that keeps the server from being used just now. */
  problem = null;
  /** Why a verdict was turned away. */
  refusal = "";

  #reopened = new Set();
  #leasedAt = 0;
  #syncing = false;
  #timer = null;

  constructor(reviewer, watch, onChange) {
    Object.assign(this, { reviewer, watch, onChange });
  }

  answer(verdict) {
    const request = this.requests.shift();
    if (!request) return;
    this.history = [...this.history.slice(1 - MOST_UNDONE), { request, verdict }];
    this.#reopened.delete(request.id);
    // After a break the other leases may have passed to someone else.
    if (Date.now() - this.#leasedAt > STALE_MS) {
      this.requests = this.requests.filter(({ id }) => this.#reopened.has(id));
    }
    this.#send(request, verdict);
  }

  undo() {
    const last = this.history.pop();
    if (!last) return;
    this.requests.unshift(last.request);
    this.#reopened.add(last.request.id);
    this.#send(last.request, "retract");
  }

  #send(request, verdict) {
    // The id makes it safe to send again a label whose answer was lost.
    const id = crypto.getRandomValues(new BigUint64Array(2)).join("-");
    this.unsent.push({ id, request_id: request.id, verdict, reviewer: this.reviewer });
    this.refusal = "";
    this.onChange();
    this.sync();
  }

  async sync() {
    if (this.#syncing) return;
    this.#syncing = true;
    clearTimeout(this.#timer);
    try {
      do {
        while (this.unsent.length) await this.#sendFirst();
        await this.#lease();
        this.problem = null;
        this.onChange();
      } while (this.unsent.length);
    } catch (error) {
      this.problem = error;
      this.onChange();
    }
    this.#syncing = false;
    const starved = !this.requests.length && !this.progress?.finished;
    if (this.problem || starved) this.#timer = setTimeout(() => this.sync(), RETRY_MS);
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
    const wanted = { reviewer: this.reviewer, watch: this.watch, count: LEASED };
    const { requests, progress } = await api("review/leases", wanted);
    // What is on screen never changes under the reviewer's eyes.
    const kept = this.requests.filter(({ id }, at) => at === 0 || this.#reopened.has(id));
    const taken = new Set([...kept.map(({ id }) => id), ...this.unsent.map((l) => l.request_id)]);
    this.requests = [...kept, ...requests.filter(({ id }) => !taken.has(id))];
    this.progress = progress;
    this.#leasedAt = Date.now();
  }
}
