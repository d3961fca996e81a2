// Whether the server answers: the time limit on requests, and the notice that every page shares.

// A slow request proves nothing, so a small file is fetched whenever the server has been quiet.
// A silent server shows after QUIET_MS + CHECK_LIMIT_MS at the latest.
const QUIET_MS = 2500;
const CHECK_LIMIT_MS = 5000;
const REQUEST_LIMIT_MS = 45_000;
// What a proxy says in place of a server that is away.
const GATEWAY_ERRORS = [502, 503, 504];

const notice = Object.assign(document.createElement("p"), { id: "connection", className: "notice bad", hidden: true });
notice.setAttribute("role", "alert");
document.body.prepend(notice);

let unsaved = null;
let answers = 0;
let checking = false;
let timer = null;

/** Like `fetch`, but it fails if the server has not begun to answer within the limit. */
export async function request(address, options = {}, limit = REQUEST_LIMIT_MS) {
  const limiter = new AbortController();
  const deadline = setTimeout(() => limiter.abort(), limit);
  try {
    const response = await fetch(address, { ...options, signal: limiter.signal });
    const isOurs = response.headers.get("Content-Type")?.includes("json");
    if (GATEWAY_ERRORS.includes(response.status) && !isOurs) throw new Error("only a proxy answered");
    answers += 1;
    show(false);
    checkLater();
    return response;
  } finally {
    clearTimeout(deadline);
  }
}

export async function checkServer() {
  if (checking) return;
  checking = true;
  const before = answers;
  try {
    await (await request(new URL("icon.svg", import.meta.url), { cache: "no-store" }, CHECK_LIMIT_MS)).blob();
  } catch {
    if (answers === before) show(true);
  }
  checking = false;
  checkLater();
}

/** For a page that holds answers until the server has them. The notice gives their number. */
export function reportUnsaved(count) {
  unsaved = count;
  show(!notice.hidden);
}

function checkLater() {
  clearTimeout(timer);
  timer = setTimeout(() => document.hidden || checkServer(), QUIET_MS);
}

function show(isSilent) {
  const text = isSilent ? `The server does not answer. Trying again. ${consequence()}` : "";
  const isBack = !isSilent && !notice.hidden;
  notice.hidden = !isSilent;
  if (isBack) dispatchEvent(new Event("reconnect"));
  if (notice.textContent !== text) notice.textContent = text;
}

function consequence() {
  if (unsaved === null) return "This page may be out of date.";
  return unsaved ? `Answers not saved yet: ${unsaved}. Keep this tab open.` : "Every answer so far is saved.";
}

document.addEventListener("visibilitychange", () => document.hidden || checkServer());
checkLater();
