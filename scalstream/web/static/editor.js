// The dialog in which a watch is added, edited or removed.

import { api, number, part, say } from "./common.js";

const NEW_WATCH = { name: "", query: "", guidance: "", target: 0.9, max_alerts_per_day: null, examples: [] };

const form = part("editor-form");
const field = (name) => form.elements.namedItem(name);
let editing = null;
let opened = null;
let savedName = null;

/** For a watch's settings, or null to add one. Resolves to the saved watch's name, if any. */
export function openEditor(watch) {
  const shown = watch ?? NEW_WATCH;
  [editing, savedName] = [watch, null];
  form.reset();
  say("editor-title", watch ? "Edit the watch" : "Add a watch");
  say("example-count", shown.examples.length ? `(it has ${number(shown.examples.length)})` : "(optional)");
  for (const name of ["name", "query", "guidance"]) field(name).value = shown[name];
  field("name").disabled = Boolean(watch);
  field("target").value = shown.target === "f1" ? "" : Number((100 * shown.target).toFixed(6));
  field("cap").value = shown.max_alerts_per_day ?? "";
  field("priority").value = shown.priority_alerts_per_day ?? "";
  part("redefine-row").hidden = part("remove").hidden = !watch;
  part("editor-problem").hidden = true;
  opened = entered();
  part("editor").showModal();
  return new Promise((resolve) => part("editor").addEventListener("close", () => resolve(savedName), { once: true }));
}

function entered() {
  const [target, cap] = [field("target").value, field("cap").value];
  return {
    name: field("name").value.trim(),
    query: field("query").value.trim(),
    guidance: field("guidance").value.trim(),
    target: target ? Number((target / 100).toFixed(8)) : "f1",
    max_alerts_per_day: cap ? Number(cap) : null,
    priority_alerts_per_day: Number(field("priority").value) || null,
  };
}

const address = () => `watches?${new URLSearchParams({ watch: editing.name })}`;

async function save() {
  // Only what was changed here is sent, so that someone else's edit of another setting survives.
  const changed = Object.entries(entered()).filter(([name, value]) => !editing || value !== opened[name]);
  const settings = Object.fromEntries(changed);
  const example = field("example").value.trim();
  if (example) settings.examples = [...(editing?.examples ?? []), example];
  if (settings.target === "f1") settings.confident = false;
  if (field("redefine").checked) settings.definition = editing.definition + 1;
  const { watch } = await (editing ? api(address(), settings, "PATCH") : api("watches", settings));
  savedName = watch.name;
}

/** The dialog stays open, with all that was typed, unless the action succeeds. */
async function attempt(action) {
  try {
    await action();
    part("editor").close();
  } catch (error) {
    say("editor-problem", `Not saved: ${error.message}.`);
    part("editor-problem").hidden = false;
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(save);
});
part("cancel").addEventListener("click", () => part("editor").close());
part("remove").addEventListener("click", () => {
  const question = `Remove “${editing.name}”? Its alerts stop, and its labels stay on record.`;
  if (confirm(question)) attempt(() => api(address(), undefined, "DELETE"));
});
