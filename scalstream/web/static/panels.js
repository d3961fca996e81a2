// The dashboard's smaller parts. Each function turns data into elements, or into a sentence.

import { element, number } from "./common.js";
import { anyOf, markedWords } from "./explanation.js";

const PURPOSES = { stream: "Estimates", search: "Searching", audit: "Audits", check: "Second opinions", probe: "Probes" };
const CAUSES = { schedule: "on schedule", demand: "on request", drift: "after a drift signal" };
const MOST_SHOWN = 400;
const MOMENT = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });

const moment = (time) => MOMENT.format(new Date(time));
const muted = (...children) => element("span", { class: "muted" }, ...children);
const meter = (label, value, max) => element("progress", { "aria-label": label, value, max: max || 1 });

export const badge = (phase) => element("span", { class: `badge ${phase}` }, phase);

export function caption(name, meaning, figure) {
  const value = figure
    ? [element("strong", {}, figure.value), " ", muted(figure.ends)]
    : [element("strong", { class: "muted" }, "unknown")];
  return [element("span", { class: "eyebrow" }, name), element("span", {}, ...value), muted(meaning)];
}

export function runningAudit(audit, phase, finished, cancel) {
  const none = "None has finished yet. An audit checks the estimates with a sample of its own.";
  if (!audit) return finished ? [] : element("p", { class: "muted" }, none);
  const end = audit.expected_end ? ` It should end around ${moment(audit.expected_end)}.` : "";
  const button = element("button", { class: "quiet admin", "data-key": audit.id }, "Cancel the audit");
  button.addEventListener("click", cancel);
  return [
    element("p", { class: "tight" }, phase),
    element("div", { class: "heading" }, element("span", {}, `${audit.rounds_done} of ${audit.rounds} rounds done`), button),
    meter("The audit's rounds", audit.rounds_done, audit.rounds),
    element(
      "p",
      { class: "muted" },
      `Began ${moment(audit.started_at)}, ${CAUSES[audit.cause]}, on ${number(audit.documents)} documents.${end}`,
    ),
    ...audit.warnings.map((warning) => element("p", { class: "notice" }, warning)),
  ];
}

export function auditRow({ estimate, headline }, save) {
  const when = moment(estimate.time);
  const button = element("button", { class: "quiet", "data-key": estimate.id }, "Save report");
  button.addEventListener("click", save);
  const differs = estimate.audit?.disagrees_with_stream;
  const verdict = differs ? [element("span", { class: "badge learning" }, "differs from the estimate")] : [];
  return element("li", {}, element("div", { class: "heading" }, muted(when), ...verdict, button), headline);
}

export function driftSentence({ drift_signals, drifted_at }) {
  if (!drift_signals) return "No sign of drift so far.";
  const last = drifted_at ? `, the last on ${moment(drifted_at)}` : "";
  return `Drift signals: ${number(drift_signals)}${last}. Relevant documents turned up where the model did not expect them.`;
}

export function budget(status, { allowed, spent, weekly }) {
  const pace = weekly ? `, at ${number(weekly)} a week` : ", audits aside";
  const list = (title, entries) =>
    element(
      "div",
      {},
      element("h4", { class: "eyebrow" }, title),
      element(
        "dl",
        {},
        ...entries.flatMap(([name, count]) => [element("dt", {}, name), element("dd", {}, number(count))]),
      ),
    );
  return [
    element("p", { class: "tight" }, `All watches: ${number(spent)} spent, ${number(allowed)} allowed so far${pace}.`),
    meter("The budget spent", spent, allowed),
    element(
      "div",
      { class: "pair" },
      list(
        "This watch spent",
        Object.entries(PURPOSES)
          .filter(([purpose]) => purpose in status.labels_requested)
          .map(([purpose, name]) => [name, status.labels_requested[purpose]]),
      ),
      list("Its labels", [
        ["Received", status.labels_received],
        ["Waiting", status.labels_pending],
        ["Expired", status.labels_expired],
        ["Found relevant", status.relevant_found],
      ]),
    ),
  ];
}

export function alertRow({ id, watch, time, document_id, group_id, campaign_id, score, probability, priority, provisional, trigger, text, words }) {
  const tags = [
    priority === "low" && "low priority",
    campaign_id !== group_id && "campaign",
    provisional && "provisional",
    trigger === "review" && "found by a reviewer",
    trigger === "machine" && "raised by the machine",
  ];
  const chance = probability < 0.01 ? "under 1" : Math.round(100 * probability);
  const facts = element(
    "div",
    { class: "facts muted" },
    element("span", {}, moment(time)),
    element("a", { href: `inbox?${new URLSearchParams({ watch, alert: id })}`, "data-key": id }, element("bdi", {}, document_id)),
    element("span", {}, probability === null ? `score ${score.toFixed(2)}` : `${chance}% likely`),
    ...tags.filter(Boolean).map((tag) => element("span", { class: "badge" }, tag)),
  );
  const shown = marked(text, words);
  return element("li", {}, facts, element("div", { class: "user-text" }, ...shown));
}

/** The text with these words marked. A long one is cut to the stretch around the strongest. */
function marked(text, words) {
  const flat = text.replace(/\s+/g, " ").trim();
  const strongest = words.length && flat.length > MOST_SHOWN ? flat.search(anyOf(words.slice(0, 1))) : 0;
  const start = Math.max(Math.min(strongest - MOST_SHOWN / 4, flat.length - MOST_SHOWN), 0);
  const end = start + MOST_SHOWN;
  const excerpt = `${start ? "…" : ""}${flat.slice(start, end)}${end < flat.length ? "…" : ""}`;
  return markedWords(excerpt, words);
}
