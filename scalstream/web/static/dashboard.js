// The dashboard: it asks for news every few seconds, and redraws the parts that changed.

import { figureTable } from "./breakdown.js";
import { api, element, isSignedIn, number, part, say, signOut } from "./common.js";
import { countFor, linkToWatch } from "./navigation.js";
import { openEditor } from "./editor.js";
import { machinePanel } from "./machine.js";
import { previewMatches } from "./matches.js";
import { alertRow, auditRow, badge, budget, caption, driftSentence, runningAudit } from "./panels.js";
import { showPeriods } from "./periods.js";
import { plot, tradeoffPlot } from "./plot.js";

const REFRESH_MS = 3000;
const REFUSAL_MS = 12_000;
const ALERTS = 8;
const MEANINGS = {
  prevalence: "of all documents are relevant",
  recall: "of relevant documents had an alert",
  precision: "of alerts are relevant",
};
const HIGH_MEANINGS = { recall: "of relevant documents are caught", precision: "of these alerts are relevant" };

const drawnFrom = new Map();
let current = null;
let asked = 0;
let timer = null;
let removed = [];
let refusalTimer = null;

const query = (values) => `?${new URLSearchParams(values)}`;
const addressOf = (watch) => `#${new URLSearchParams({ watch })}`;
const wantedWatch = () => new URLSearchParams(location.hash.slice(1)).get("watch") ?? "";
const isHeld = () => part("hold").getAttribute("aria-pressed") === "true";

/** Redraw only if `data` changed, and keep the keyboard's place. */
function fill(id, data, make) {
  const json = JSON.stringify(data);
  if (drawnFrom.get(id) === json) return;
  drawnFrom.set(id, json);
  const focused = part(id).contains(document.activeElement) && document.activeElement.dataset.key;
  part(id).replaceChildren(...[make(data)].flat());
  const controls = [...part(id).querySelectorAll("[data-key]")];
  controls.find(({ dataset }) => dataset.key === focused)?.focus({ preventScroll: true });
}

function complain(...problems) {
  say("problem", problems.filter(Boolean).join("\n"));
  part("problem").hidden = !part("problem").textContent;
}

/** Why an action failed. It is about one moment, so it does not stay. */
function showRefusal(text) {
  clearTimeout(refusalTimer);
  say("refusal-text", text);
  part("refusal").hidden = !text;
  if (text) refusalTimer = setTimeout(showRefusal, REFUSAL_MS, "");
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++asked;
  try {
    const overview = await api(`../pages/overview${query({ watch: wantedWatch() })}`);
    if (mine !== asked) return;
    draw(overview);
    if (current && !isHeld()) drawAlerts(current);
  } catch (error) {
    if (mine !== asked) return;
    complain(error.status !== 0 && `This page may be out of date, because ${error.message}. Trying again.`);
  }
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

/** Should this fail, the next overview says why. */
async function drawAlerts({ name, first_revision }) {
  const recent = await api(`alerts${query({ watch: name, limit: ALERTS })}`).catch(() => null);
  if (!recent || isHeld() || name !== current?.name || first_revision !== current.first_revision) return;
  const alerts = recent.alerts.filter((alert) => alert.watch_revision >= first_revision);
  fill("alerts", alerts, () => (alerts.length ? alerts.map(alertRow) : element("li", { class: "muted" }, "None yet.")));
}

function draw(overview) {
  const { selected, watches } = overview;
  if (selected?.status.name !== current?.name || selected?.status.first_revision !== current?.first_revision) {
    part("hold").setAttribute("aria-pressed", "false");
    fill("alerts", null, () => []);
  }
  current = selected?.status;
  removed = overview.removed;
  // Otherwise, once this watch was removed, the buttons would act on the next.
  if (current && !wantedWatch()) history.replaceState(null, "", addressOf(current.name));
  complain(...Object.entries(overview.problems).map(([where, why]) => `${where}: ${why}`));
  document.body.classList.toggle("may-edit", overview.may_edit);
  say("seen", `${number(overview.documents_seen)} documents seen`);
  linkToWatch(current?.name);
  countFor("Review", (current ?? overview).labels_pending);
  part("sign-out").hidden = !isSignedIn();
  part("side").hidden = false;
  part("none").hidden = Boolean(selected);
  part("detail").hidden = !selected;
  fill("watches", [watches, current?.name], () => watches.map(watchLink));
  if (selected) drawDetail(selected, overview);
  else drawAbsence(wantedWatch());
}

function drawAbsence(name) {
  const wasRemoved = removed.some((watch) => watch.name === name);
  const why = wasRemoved ? `“${name}” was removed. Its labels stay on record.` : `No watch is named “${name}”.`;
  say("none-title", name ? "No such watch" : "There are no watches");
  say("none-text", name ? why : "An admin can add one here, or in the config file.");
}

function watchLink({ name, phase, headline }) {
  const link = element(
    "a",
    { href: addressOf(name), "data-key": name, "aria-current": name === current?.name },
    element("span", { class: "heading" }, element("bdi", {}, name), badge(phase)),
    element("span", { class: "muted" }, headline),
  );
  return element("li", {}, link);
}

function drawDetail(selected, overview) {
  const { status, headline, figures, audits } = selected;
  const estimate = status.stream_estimate;
  for (const name of ["name", "query", "target"]) say(name, status[name]);
  say("covers", status.covers ?? "");
  say("headline", headline);
  say("pause", status.phase === "paused" ? "Resume" : "Pause");
  fill("phase", status.phase, badge);
  const withheld = estimate?.prevalence && estimate.withheld;
  const notes = [...status.notes, withheld, ...(estimate?.warnings ?? [])].filter(Boolean);
  fill("notes", notes, () => notes.map((note) => element("p", { class: "notice" }, sentence(note))));
  part("figures").hidden = part("legend").hidden = !estimate?.prevalence;
  for (const [name, meaning] of Object.entries(MEANINGS)) {
    fill(name, figures[name], (figure) => caption(name, meaning, figure));
    fill(`${name}-plot`, plotted(name, selected), plot);
  }
  previewMatches(status, overview.documents_seen);
  part("breakdown").hidden = !selected.breakdown.length;
  fill("breakdown-tables", selected.breakdown, (tables) => tables.flatMap(figureTable));
  part("tradeoff").hidden = !estimate?.tradeoff?.length;
  say("load", selected.load);
  part("high-figures").hidden = part("high-key").hidden = !selected.high_figures;
  for (const [name, meaning] of Object.entries(HIGH_MEANINGS)) {
    fill(`high-${name}`, selected.high_figures?.[name] ?? null, (figure) => caption(`High-priority ${name}`, meaning, figure));
  }
  fill("tradeoff-plot", traded(status), tradeoffPlot);
  showPeriods(status);
  part("machine").hidden = !selected.machine;
  if (selected.machine) fill("machine-panel", [status.machine.compared, selected.machine], machinePanel);
  part("start-audit").hidden = Boolean(status.audit);
  fill("running-audit", [status.audit, selected.audit_phase, audits.length], ([audit, phase, finished]) =>
    runningAudit(audit, phase, finished, onPress(() => cancelAudit(status))),
  );
  fill("audits", audits, () => audits.map((audit) => auditRow(audit, onPress(() => saveReport(audit)))));
  say("drift", driftSentence(status));
  const { labels_allowed, labels_requested, labels_per_week } = overview;
  const team = { allowed: Math.round(labels_allowed), spent: labels_requested, weekly: labels_per_week };
  fill("budget", [status, team], () => budget(status, team));
  say("alert-count", `${number(status.alerts.score + status.alerts.review)} in all.`);
  part("inbox-link").href = `inbox${query({ watch: status.name })}`;
}

const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

function plotted(name, { status, history, audits }) {
  // An audit's own recall and precision describe its classifier, not the alerts that were sent.
  const audited = { prevalence: "prevalence", recall: "live_recall" }[name];
  return {
    name,
    width: Math.round(part(`${name}-plot`).clientWidth),
    series: history.map((each) => ({ time: Date.parse(each.time), figure: each[name] })),
    // An audit describes the window as it was when the audit began.
    marks: audits.map(({ estimate }) => ({ time: Date.parse(estimate.window_end), figure: estimate[audited] })),
    goal: name === "recall" ? parseFloat(status.target) / 100 : NaN,
    driftedAt: Date.parse(status.drifted_at),
    most: name === "prevalence" ? null : 1,
  };
}

function traded({ stream_estimate: estimate, alert_share, high_share, high_alerts_left, target }) {
  const points = estimate?.tradeoff ?? [];
  const last = points.at(-1);
  const shares = { sent: alert_share, high: high_alerts_left !== null && high_share };
  return {
    width: Math.round(part("tradeoff-plot").clientWidth),
    points,
    marks: Object.entries(shares)
      .filter(([, share]) => share && last)
      .map(([kind, share]) => ({ kind, alerts: (share / last.alert_share) * last.alerts_per_day })),
    goal: parseFloat(target) / 100,
  };
}

/** A plain link could not carry the token. */
async function saveReport({ estimate, file_name }) {
  const href = URL.createObjectURL(await api(`audits/${encodeURIComponent(estimate.id)}/report`));
  element("a", { href, download: file_name }).click();
  URL.revokeObjectURL(href);
}

async function cancelAudit({ name, audit }) {
  if (!confirm("Cancel this audit? It ends without a result. The verdicts given so far are kept.")) return;
  await api(`audits${query({ watch: name, id: audit.id })}`, undefined, "DELETE");
}

/** A double click is one press, even if the button changes in between. */
function onPress(action) {
  let acting = false;
  return async (event) => {
    if (acting || event.detail > 1) return;
    acting = true;
    showRefusal("");
    try {
      await action();
    } catch (error) {
      showRefusal(`That did not work: ${error.message}.`);
    }
    await refresh();
    acting = false;
  };
}

async function edit(editing) {
  const outcome = await openEditor(editing, removed);
  if (outcome) history.replaceState(null, "", outcome.saved ? addressOf(outcome.saved) : location.pathname);
}

const ACTIONS = {
  add: () => edit(null),
  edit: () => edit(current),
  pause: () => api(`watches${query({ watch: current.name })}`, { paused: current.phase !== "paused" }, "PATCH"),
  hold: () => part("hold").setAttribute("aria-pressed", !isHeld()),
  "start-audit": () => api("audits", { watch: current.name }),
};

for (const [id, action] of Object.entries(ACTIONS)) part(id).addEventListener("click", onPress(action));
part("dismiss").addEventListener("click", () => showRefusal(""));
part("sign-out").addEventListener("click", signOut);
addEventListener("hashchange", async () => {
  showRefusal("");
  await refresh();
  part("name").focus();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
let resizing = null;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(refresh, 150);
});
refresh();
