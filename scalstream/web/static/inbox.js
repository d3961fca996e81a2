// The inbox: what an analyst's clicks and keys do.

import { api, ask, element, isSignedIn, part, say, signOut, visitor } from "./common.js";
import { AlertPane } from "./inbox-alert.js";
import { addressWith, chosen, chosenState, drawFilter, filterQuery, go } from "./inbox-filter.js";
import { AlertList } from "./inbox-list.js";
import { DEEDS, alertCount } from "./inbox-words.js";
import { linkToWatch } from "./navigation.js";

const NAME = "scalstream.reviewer";
const POLL_MS = 5000;
const OUTCOME_MS = 15_000;
const MOST_NAMED = 500;

const list = new AlertList();
const pane = new AlertPane((action) => once(() => undo({ action, alert: chosen("alert") })));
/** This tab's actions, the latest last. */
const done = [];
let choices = null;
let listedFilter = null;
let isBusy = false;
let outcomeTimer = null;

function report(error) {
  part("problem").hidden = !error;
  say("problem", error ? `${error.message[0].toUpperCase()}${error.message.slice(1)}.` : "");
}

/** One at a time: a second key or click would fall on an alert that nobody has read. */
async function once(work) {
  if (isBusy) return;
  isBusy = true;
  document.body.ariaBusy = "true";
  report(null);
  await work().catch(report);
  document.body.ariaBusy = null;
  isBusy = false;
}

async function followAddress() {
  choices ??= await api("../pages/inbox");
  document.body.classList.toggle("may-act", choices.may_act);
  part("sign-out").hidden = !isSignedIn();
  const filter = addressWith({ alert: null });
  const isNewFilter = filter !== listedFilter;
  listedFilter = filter;
  if (isNewFilter) {
    drawFilter(choices);
    linkToWatch(chosen("watch"));
  }
  try {
    if (isNewFilter) await list.start();
  } finally {
    await showAlert();
  }
}

async function showAlert() {
  const before = pane.alert?.id;
  list.drawMarks();
  if (!(await pane.show(chosen("alert")))) return;
  const { alert } = pane;
  const item = part("rows").children[list.placeOf(alert?.id ?? before)];
  item?.scrollIntoView({ block: "nearest" });
  if (!alert) return item?.querySelector("a").focus();
  const { size, isRow } = campaignOf(alert);
  part("whole-row").hidden = size < 2;
  say("whole-text", `For all ${alertCount(size)} of its campaign${chosenState() === alert.state ? ` that are ${alert.state}` : ""}`);
  if (alert.id === before) return;
  part("whole").checked = isRow && size > 1;
  // On a phone it takes the list's place.
  if (!part("list").offsetParent) scrollTo(0, 0);
  part("alert").focus({ preventScroll: true });
}

/** What an action on the alert's whole campaign would take in. */
function campaignOf(alert) {
  const row = list.rows[list.placeOf(alert.id)];
  const only = chosenState() === alert.state ? alert.state : null;
  const counts = only ? [alert.campaign_alerts[only]] : Object.values(alert.campaign_alerts);
  const size = row?.campaign_alerts ?? counts.reduce((sum, count) => sum + count);
  return { size, only, until: row ? list.until : null, isRow: Boolean(row) && list.isGrouped };
}

async function analystName(renaming = false) {
  if ((await visitor).name) return (await visitor).name;
  let name = sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);
  if (!name || renaming) {
    const hint = "It is kept with what you do, for your colleagues to see.";
    name = await ask({ title: "Who are you?", hint, label: "Your name", optional: true, value: name ?? "", maxlength: 100, pattern: ".*\\S.*" });
    for (const storage of name ? [sessionStorage, localStorage] : []) storage.setItem(NAME, name);
  }
  drawName();
  return name;
}

async function drawName() {
  const name = sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);
  Object.assign(part("analyst"), { textContent: name, hidden: !name || Boolean((await visitor).name) });
}

function ofSelection() {
  const campaigns = list.isGrouped || part("bulk-campaign").checked;
  const only = chosenState() === "any" ? null : chosenState();
  return { alerts: list.selection.map(({ id }) => id), campaigns, until: list.until, only };
}

function ofOpenAlert() {
  const { alert, note } = pane;
  if (!alert) return { alerts: [] };
  const { only, until } = campaignOf(alert);
  const campaigns = part("whole").checked && !part("whole-row").hidden;
  return { alerts: [alert.id], note, campaigns, until, only: campaigns ? only : alert.state };
}

/** Without a state, only the note is added. */
async function act(subject, state) {
  if (!subject.alerts.length || (!state && !subject.note)) return;
  if (subject.alerts.length > MOST_NAMED) throw new Error(`select at most ${MOST_NAMED} rows at a time`);
  const analyst = await analystName();
  if (!analyst) return;
  const opened = chosen("alert");
  const place = list.placeOf(opened);
  const following = list.rows.slice(place + 1).map(({ id }) => id);
  const result = await api("inbox/actions", { ...subject, state, analyst });
  if (result.action !== null) done.push({ action: result.action, alert: opened });
  if (subject.alerts.includes(opened) && subject.note === pane.note) pane.dropNote(opened);
  tell(outcomeOf(result, state));
  if (state) list.select(list.rows.filter(({ id }) => subject.alerts.includes(id)), false);
  await list.refresh();
  if (result.changed && place >= 0 && subject.alerts.includes(opened) && chosen("alert") === opened) {
    const isGone = list.placeOf(opened) < 0;
    const next = following.find((id) => list.placeOf(id) >= 0) ?? (isGone ? list.rows.at(-1)?.id : opened);
    history.replaceState(null, "", addressWith({ alert: next }));
  }
  await showAlert();
}

function outcomeOf({ changed, trained }, state) {
  if (!state) return "Note added.";
  if (!changed) return "Nothing changed: it has been dealt with already.";
  const lesson = trained && trained < changed ? ` The model learns from ${trained} of them.` : "";
  return `${DEEDS[state]} ${alertCount(changed)}.${lesson}`;
}

async function undo(entry) {
  const analyst = entry && (await analystName());
  if (!analyst) return;
  const forget = () => done.splice(0, done.length, ...done.filter(({ action }) => action !== entry.action));
  const { changed } = await api(`inbox/actions/${entry.action}/undo`, { analyst }).catch((error) => {
    if ([404, 409].includes(error.status)) forget();
    throw error;
  });
  forget();
  tell(changed ? `Undone: ${alertCount(changed)} put back.` : "Undone.");
  await list.refresh();
  if (entry.alert) history.replaceState(null, "", addressWith({ alert: entry.alert }));
  await showAlert();
}

function tell(outcome) {
  part("done").hidden = false;
  part("undo").hidden = !done.length;
  say("outcome", outcome);
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => (part("done").hidden = true), OUTCOME_MS);
}

async function noteSelection() {
  const question = { title: "Add a note", hint: "It goes on every selected alert.", label: "Note" };
  await act({ ...ofSelection(), note: await ask({ ...question, optional: true, maxlength: 2000, dir: "auto" }) });
}

async function move(step) {
  const place = list.placeOf(chosen("alert"));
  if (step > 0 && place === list.rows.length - 1) await list.extend();
  const row = list.rows[place < 0 ? 0 : place + step];
  if (row) go(addressWith({ alert: row.id }), place >= 0);
}

async function exportAlerts() {
  const href = URL.createObjectURL(await api(`inbox/export?${filterQuery()}`));
  element("a", { href, download: "alerts.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function back() {
  if (chosen("alert")) go(addressWith({ alert: null }));
}

const decide = (state) => once(() => act(list.selection.length ? ofSelection() : ofOpenAlert(), state));
const READING_KEYS = {
  j: () => move(1).catch(report),
  k: () => move(-1).catch(report),
  "/": () => part("q").focus(),
  "?": () => part("keys").showModal(),
  escape: () => (list.selection.length ? list.select(list.rows, false) : back()),
};
const ACTING_KEYS = {
  c: () => decide("confirmed"),
  d: () => decide("dismissed"),
  e: () => decide("closed"),
  r: () => decide("open"),
  u: () => once(() => undo(done.at(-1))),
  n: () => (list.selection.length ? once(noteSelection) : part("note").focus()),
  a: () => part("whole").click(),
  x: () => list.rows.filter(({ id }) => id === chosen("alert")).forEach((row) => list.toggle(row)),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !event.key || document.querySelector("dialog[open]")) return;
  const key = event.key.toLowerCase();
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (key === "escape") event.target.blur();
    return;
  }
  const press = READING_KEYS[key] ?? (choices?.may_act && !event.repeat && ACTING_KEYS[key]);
  if (!press) return;
  event.preventDefault();
  press();
});

for (const [group, subject] of [["bulk", ofSelection], ["decisions", ofOpenAlert]]) {
  for (const button of part(group).querySelectorAll("[data-state]")) {
    button.addEventListener("click", ({ detail }) => detail > 1 || once(() => act(subject(), button.dataset.state)));
  }
}
const CLICKS = {
  "bulk-note": () => once(noteSelection),
  undo: ACTING_KEYS.u,
  more: () => list.extend().catch(report),
  fresh: () => list.start().then(showAlert).catch(report),
  export: () => exportAlerts().catch(report),
  analyst: () => analystName(true),
  "show-keys": READING_KEYS["?"],
  "sign-out": signOut,
  back,
};
for (const [id, click] of Object.entries(CLICKS)) part(id).addEventListener("click", click);
part("note-form").addEventListener("submit", (event) => {
  event.preventDefault();
  once(() => act(ofOpenAlert()));
});

function onAddress() {
  report(null);
  return followAddress().catch(report);
}

function startAgain() {
  [choices, listedFilter] = [null, null];
  return onAddress();
}

addEventListener("address", onAddress);
addEventListener("reconnect", () => list.rows.length || startAgain());
drawName();
await startAgain();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  // The shared notice tells of a server that is away.
  if (!document.hidden && !isBusy) await list.lookForNew().catch(() => {});
}
