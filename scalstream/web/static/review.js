// The review page: it draws a worklist, and turns keys and buttons into verdicts.

import { ask, element, keepScrollingClearOf, number, part, say, takeFromAddress, visitor } from "./common.js";
import { reportUnsaved } from "./connection.js";
import { linkToWatch } from "./navigation.js";
import { VERDICT_WORDS, showVerdicts } from "./verdicts.js";
import { Worklist } from "./worklist.js";

const NAME = "scalstream.reviewer";
const KEYS = { r: "relevant", n: "not_relevant", s: "skip", u: "undo" };
// The browser needs a language to pick the right forms of Han characters.
const SCRIPTS = {
  ja: /[\p{sc=Hiragana}\p{sc=Katakana}]/u,
  ko: /\p{sc=Hangul}/u,
  zh: /\p{sc=Han}/u,
  th: /\p{sc=Thai}/u,
};

let shown = null;
let question = "";
let lastAction = "";

function draw() {
  const [request] = work.requests;
  part("document").hidden = part("brief").hidden = !request;
  part("idle").hidden = Boolean(request);
  if (request && request.id !== shown?.id) drawDocument(request);
  if (!request) drawIdle();
  shown = request;
  for (const action of Object.values(KEYS)) {
    part(action).disabled = action === "undo" ? !work.history.length : !request || Boolean(work.lost);
  }
  part("lost").hidden = !work.lost;
  say("reviewer", work.reviewer);
  linkToWatch(work.denial ? null : work.watch);
  showVerdicts(!request && !work.unsent.length && Boolean(work.progress?.finished), revisit);
  say("last", lastAction);
  drawProgress();
  drawProblem();
}

function drawDocument({ watch, guidance, document_id, text, fields }) {
  // Watches are blended, so a reviewer must notice when the question is another one.
  part("changed").hidden = !question || question === watch + guidance;
  question = watch + guidance;
  say("watch", watch === guidance ? "" : watch);
  say("guidance", guidance);
  say("document-id", document_id);
  say("text", text.trim());
  part("text").lang = Object.keys(SCRIPTS).find((code) => SCRIPTS[code].test(text)) ?? "";
  part("fields").replaceChildren(
    ...Object.entries(fields).flatMap(([name, value]) => [
      element("dt", { class: "user-text" }, name),
      element("dd", { class: "user-text" }, typeof value === "string" ? value : JSON.stringify(value)),
    ]),
  );
  drawCut();
  // Left on a button, the focus would turn the space bar from scrolling into a verdict.
  part("document").focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Long guidance is cut to leave room for the document, and says so. */
function drawCut() {
  const isWhole = part("brief").classList.contains("whole");
  const isCut = part("question-text").scrollHeight > part("question-text").clientHeight + 1;
  part("brief").classList.toggle("cut", isCut);
  part("more").hidden = !isCut && !isWhole;
  part("more").setAttribute("aria-expanded", isWhole);
  say("more", isWhole ? "Show less" : "Show all the guidance");
}

/** The title and the note of a page without a document. */
function idleWords() {
  const { denial, progress } = work;
  if (denial?.status === 404) return ["No such watch", `No watch is named “${work.watch}”. It may have been removed.`];
  if (denial) return ["Nothing can be reviewed here", `The server says: ${denial.message}.`];
  if (work.problem) return ["Waiting for the server", ""];
  if (work.isAway) return ["Set aside while you were away", "Press a key or touch the page to carry on."];
  if (!progress || work.unsent.length) return ["One moment…", ""];
  const note = progress.note || "New documents appear here by themselves.";
  return [progress.finished ? "All done" : "Nothing to review just now", note];
}

function drawIdle() {
  const [title, note] = idleWords();
  say("idle-title", title);
  say("idle-note", note);
}

function drawProgress() {
  part("tally").hidden = !work.progress;
  if (!work.progress) return;
  const { answered, waiting, expected, finished } = work.progress;
  part("meter").hidden = expected === null;
  if (expected === null) return say("count", `${number(answered)} done · ${number(waiting)} waiting`);
  Object.assign(part("meter"), { max: expected, value: answered });
  say("count", `${number(answered)} of ${finished ? "" : "about "}${number(expected)}`);
}

function drawProblem() {
  reportUnsaved(work.unsent.length);
  const unsaved = work.unsent.length ? ` Answers not saved yet: ${work.unsent.length}. Keep this tab open.` : "";
  // The shared notice tells of a server that does not answer at all.
  const text = work.problem?.status
    ? `Trying again, because ${work.problem.message}.${unsaved}`
    : work.refusal && `An answer was not saved: ${work.refusal}.`;
  part("problem").hidden = !text;
  say("problem", text);
}

function act(action) {
  if (part(action).disabled) return;
  if (action === "undo") {
    lastAction = `Undone. It was marked ${VERDICT_WORDS[work.history.at(-1).verdict]}.`;
    work.undo();
  } else {
    lastAction = `Previous document: ${VERDICT_WORDS[action]}`;
    work.answer(action);
  }
}

function revisit(request, verdict) {
  lastAction = `It is marked ${VERDICT_WORDS[verdict]}.`;
  work.revisit(request);
}

function onKey(event) {
  if (event.repeat || event.altKey || document.querySelector("dialog")) return;
  // On a keyboard without Latin letters, the key's place stands in for its letter.
  const latin = /^[ -~]$/.test(event.key);
  const letter = (latin ? event.key : event.code.replace(/^Key/, "")).toLowerCase();
  const modified = event.ctrlKey || event.metaKey;
  const action = modified ? letter === "z" && !event.shiftKey && "undo" : KEYS[letter];
  if (!action) return;
  event.preventDefault();
  act(action);
}

async function askName(value = "") {
  const name = await ask({
    title: "Who is reviewing?",
    hint: "Your name is kept with each verdict, and keeps others from being handed your documents.",
    label: "Your name",
    maxlength: 100,
    pattern: ".*\\S.*",
    autocomplete: "username",
    value,
    optional: Boolean(value),
  });
  if (name === null) return value;
  localStorage.setItem(NAME, name);
  sessionStorage.setItem(NAME, name);
  return name;
}

const named = takeFromAddress("reviewer");
if (named) sessionStorage.setItem(NAME, named);
const signedInAs = (await visitor).name;
const isTurnedAway = Boolean((await visitor).refusal);
const reviewer = signedInAs ?? sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME) ?? (isTurnedAway ? "" : await askName());
const work = new Worklist(reviewer, new URLSearchParams(location.search).get("watch") || null, draw);

part("reviewer").hidden = Boolean(signedInAs) || isTurnedAway;
part("reviewer").addEventListener("click", async () => {
  work.rename(await askName(work.reviewer));
  part("document").focus({ preventScroll: true });
});
Object.assign(part("all-watches"), { href: location.pathname, hidden: !work.watch });
part("move-on").addEventListener("click", () => work.moveOn());
part("more").addEventListener("click", () => {
  part("brief").classList.toggle("whole");
  drawCut();
});
new ResizeObserver(drawCut).observe(part("question-text"));
keepScrollingClearOf(document.querySelector("footer"), "bottom");
for (const action of Object.values(KEYS)) {
  // The second half of a double click would judge a document that nobody has read.
  part(action).addEventListener("click", ({ detail }) => (detail < 2 || action === "undo") && act(action));
}
addEventListener("keydown", onKey);
for (const kind of ["keydown", "pointerdown", "pointermove", "wheel"]) {
  addEventListener(kind, () => work.touch(), { capture: true, passive: true });
}
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  work.touch();
  work.sync();
});
addEventListener("pagehide", () => work.leave());
addEventListener("beforeunload", (event) => work.unsent.length && event.preventDefault());
draw();
work.sync();
