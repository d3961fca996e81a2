// The dialog in which a watch is added, edited or removed.

import { api, number, part, say } from "./common.js";

const NEW_WATCH = { name: "", query: "", guidance: "", target: 0.9, examples: [], counterexamples: [] };
const SETTINGS = {
  name: "the name",
  query: "the threat’s line",
  guidance: "the guidance",
  target: "the recall target",
  max_alerts_per_day: "the most alerts a day",
  priority_alerts_per_day: "the alerts that people can read",
};

const form = part("editor-form");
const field = (name) => form.elements.namedItem(name);
const query = (values) => `?${new URLSearchParams(values)}`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
let editing = null;
let opened = null;
let removed = [];
let isAudited = false;
let outcome = null;
let sending = false;

/**
 * For a watch's status, or null to add one. Resolves to null if nothing was done, and otherwise
 * to `{ saved }`: the watch's name, or null if it was removed.
 */
export async function openEditor(status, removedWatches) {
  editing = status && (await settingsOf(status.name));
  [removed, isAudited, outcome] = [removedWatches, Boolean(status?.audit), null];
  const shown = editing ?? NEW_WATCH;
  form.reset();
  say("editor-title", editing ? "Edit the watch" : "Add a watch");
  for (const name of ["name", "query", "guidance"]) field(name).value = shown[name];
  field("name").disabled = Boolean(editing);
  field("target").value = shownTarget(shown.target);
  field("cap").value = shown.max_alerts_per_day ?? "";
  field("priority").value = shown.priority_alerts_per_day ?? "";
  field("priority").placeholder = shown.priority_share ? `${Number((100 * shown.priority_share).toFixed(6))}% of documents` : "all of them";
  part("redefine-row").hidden = part("remove").hidden = !editing;
  opened = entered();
  showConsequences();
  part("editor").showModal();
  return new Promise((resolve) => part("editor").addEventListener("close", () => resolve(outcome), { once: true }));
}

const settingsOf = async (watch) => (await api(`watches/settings${query({ watch })}`)).settings[0].watch;
const removedNamesake = () => !editing && removed.find(({ name }) => name === field("name").value.trim());

function showConsequences() {
  const [namesake, afresh] = [removedNamesake(), field("redefine").checked];
  const { examples, counterexamples } = editing ?? NEW_WATCH;
  say("example-count", examples.length && !afresh ? `(it has ${number(examples.length)})` : "(optional)");
  part("resume-row").hidden = !namesake;
  if (namesake) {
    const labels = counted(namesake.labels_received, "label");
    say("resume-text", `It means the same as the removed watch for “${namesake.query}”: carry on with its ${labels}`);
  }
  const seeds = examples.length + counterexamples.length;
  const ending = [
    "Its labels, plots and audits are set aside, and open requests are withdrawn.",
    seeds && `It loses its ${counted(seeds, "example")}.`,
    isAudited && "The running audit ends without a result.",
  ];
  say("afresh-notice", afresh ? ending.filter(Boolean).join(" ") : "");
  part("afresh-notice").hidden = !afresh;
  part("editor-problem").hidden = true;
}

function shownTarget(target) {
  if (target === "f1") return "";
  return `${Number((100 * target).toFixed(6))}${target <= 0.01 ? "%" : ""}`;
}

/** 90, 90% and 0.9 all mean 90%, as the config file has it. NaN for what is no target. */
function typedTarget(text) {
  if (["", "f1"].includes(text.trim().toLowerCase())) return "f1";
  const [, digits, sign] = text.replace(",", ".").match(/^\s*(\d*\.?\d+)\s*(%?)\s*$/) ?? [];
  const share = Number((sign || digits > 1 ? digits / 100 : Number(digits)).toFixed(8));
  return share > 0 && share < 1 ? share : NaN;
}

function entered() {
  return {
    name: field("name").value.trim(),
    query: field("query").value.trim(),
    guidance: field("guidance").value.trim(),
    target: typedTarget(field("target").value),
    max_alerts_per_day: Number(field("cap").value) || null,
    priority_alerts_per_day: Number(field("priority").value) || null,
  };
}

async function save() {
  const [settings, example] = [entered(), field("example").value.trim()];
  if (!settings.name && !editing) throw new Error("the name is blank");
  if (Number.isNaN(settings.target)) throw new Error("the recall target must be a percentage under 100, such as 90");
  await (editing ? change(settings, example) : add(settings, example));
  return { saved: editing?.name ?? settings.name };
}

function add(settings, example) {
  const resumed = field("resume").checked && removedNamesake();
  const watch = { ...settings, examples: example ? [example] : [], definition: resumed?.definition };
  return api(`watches${query({ afresh: !resumed })}`, watch);
}

/** Only what was changed here is sent, and only if nobody else has changed the same. */
async function change(settings, example) {
  const [watch, afresh] = [editing.name, field("redefine").checked];
  const changed = Object.keys(settings).filter((name) => settings[name] !== opened[name]);
  const pick = (from, names) => Object.fromEntries(names.map((name) => [name, from[name]]));
  const changes = { ...pick(settings, changed), if_still: pick(editing, [...changed, "definition"]) };
  if (changes.target === "f1") changes.confident = false;
  if (changes.priority_alerts_per_day) changes.priority_share = null;
  if (afresh && example) changes.examples = [example];
  try {
    editing = (await api(`watches${query({ watch, afresh })}`, changes, "PATCH")).watch;
  } catch (error) {
    throw error.status === 409 ? await withOthersChanges(error, changes.if_still) : error;
  }
  if (example && !afresh) await api(`watches/examples${query({ watch })}`, { text: example });
}

/** The refusal, with what someone else has saved. From here on, saving replaces that. */
async function withOthersChanges(refusal, expected) {
  editing = await settingsOf(editing.name);
  const theirs = Object.keys(expected)
    .filter((name) => editing[name] !== expected[name])
    .map((name) => (name === "definition" ? "redefined this watch" : `set ${SETTINGS[name]} to “${editing[name] ?? ""}”`));
  if (!theirs.length) return refusal;
  return new Error(`someone else has just ${theirs.join(", and ")}. Save again to apply your changes all the same`);
}

/** The dialog stays open, with all that was typed, unless the action succeeds. */
async function attempt(action) {
  if (sending) return;
  sending = true;
  try {
    outcome = await action();
    part("editor").close();
  } catch (error) {
    const problem = error.message.replace(/(^|; )(\w+): /g, (all, start, name) =>
      error.status === 422 && name in SETTINGS ? `${start}${SETTINGS[name]} ` : all,
    );
    say("editor-problem", `Not saved: ${problem}.`);
    part("editor-problem").hidden = false;
    part("editor-problem").scrollIntoView({ block: "nearest" });
  }
  sending = false;
}

async function remove() {
  await api(`watches${query({ watch: editing.name })}`, undefined, "DELETE");
  return { saved: null };
}

form.addEventListener("input", showConsequences);
field("redefine").addEventListener("change", () => part("afresh-notice").scrollIntoView({ block: "nearest" }));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(save);
});
part("cancel").addEventListener("click", () => part("editor").close());
part("remove").addEventListener("click", () => {
  const audit = isAudited ? " The running audit ends without a result." : "";
  if (confirm(`Remove “${editing.name}”? Its alerts stop, and its labels stay on record.${audit}`)) attempt(remove);
});
