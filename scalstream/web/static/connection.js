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

/** Set once a proxy is known to have signed someone in. */
let signIn = null;
/** Where to sign in again, while that is needed. */
let wayBackIn = null;
let unsaved = null;
let answers = 0;
let checking = false;
let timer = null;

/** Like `fetch`, but it fails if the server has not begun to answer within the limit. */
export async function request(address, options = {}, limit = REQUEST_LIMIT_MS) {
  const limiter = new AbortController();
  const deadline = setTimeout(() => limiter.abort(), limit);
  try {
    const response = await fetch(address, { ...options, ...(signIn && withoutLoginPage(options)), signal: limiter.signal });
    const isOurs = response.headers.get("Content-Type")?.includes("json");
    wayBackIn = signIn && whereToSignIn(response, isOurs);
    if (wayBackIn) throw new Error("the sign-in has ended");
    if (GATEWAY_ERRORS.includes(response.status) && !isOurs) throw new Error("only a proxy answered");
    answers += 1;
    show(false);
    checkLater();
    return response;
  } finally {
    clearTimeout(deadline);
  }
}

/** From now on, a request that is turned away means that the sign-in has ended. */
export function expectSignIn(signOutAddress) {
  signIn = { signOutAddress };
}

/** Asked for JSON, a proxy refuses outright, and so disturbs no sign-in in another tab. */
const withoutLoginPage = ({ headers }) => ({ redirect: "manual", headers: { ...headers, Accept: "application/json" } });

function whereToSignIn({ type, status, headers }, isOurs) {
  if (type !== "opaqueredirect" && status !== 401 && (status !== 403 || isOurs)) return null;
  // If the proxy still passes on an identity that has expired, only signing out gets a new one.
  const isFromDaemon = headers.get("WWW-Authenticate") === "Bearer";
  return (isFromDaemon && signIn.signOutAddress) || location.href;
}

export async function checkServer() {
  if (checking) return;
  checking = true;
  const before = answers;
  try {
    const small = new URL(signIn ? "../api/pages/links" : "icon.svg", import.meta.url);
    await (await request(small, { cache: "no-store" }, CHECK_LIMIT_MS)).blob();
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
  const cause = wayBackIn ? "Your sign-in has ended." : "The server does not answer. Trying again.";
  const text = isSilent ? `${cause} ${consequence()}` : "";
  // In another tab, so that this one keeps its answers.
  const link = isSilent && wayBackIn ? { href: wayBackIn, target: "_blank", textContent: "Sign in again" } : null;
  const isBack = !isSilent && !notice.hidden;
  notice.hidden = !isSilent;
  if (isBack) dispatchEvent(new Event("reconnect"));
  if (notice.textContent === (link ? `${text} ${link.textContent}` : text)) return;
  notice.replaceChildren(text, ...(link ? [" ", Object.assign(document.createElement("a"), link)] : []));
}

function consequence() {
  if (unsaved === null) return "This page may be out of date.";
  return unsaved ? `Answers not saved yet: ${unsaved}. Keep this tab open.` : "Every answer so far is saved.";
}

document.addEventListener("visibilitychange", () => document.hidden || checkServer());
checkLater();
