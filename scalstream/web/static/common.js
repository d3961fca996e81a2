// What every page shares: building elements from text, asking the user, and calling the API.

import { checkServer, expectSignIn, request } from "./connection.js";
import { orient } from "./direction.js";

const TOKEN = "scalstream.token";

/** An element. Children that are strings stay text, whatever markup they hold. */
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** The same, for the inside of a plot. */
export function svgElement(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  if (made.classList.contains("user-text")) orient(made);
  return made;
}

export const part = (id) => document.getElementById(id);
export const number = (count) => Math.round(count).toLocaleString("en");

/** Only on a change, or a screen reader would say it again. */
export function say(id, text) {
  if (part(id).textContent === text) return;
  part(id).textContent = text;
  if (part(id).classList.contains("user-text")) orient(part(id));
}

/** One line from the user, in a dialog. It stays until it is answered, or gives null if `optional`. */
export function ask({ title, hint, label, optional = false, ...inputAttributes }) {
  const input = element("input", { id: "answer", required: "", ...inputAttributes });
  const cancel = element("button", { type: "button", class: "quiet" }, "Cancel");
  const form = element(
    "form",
    { method: "dialog" },
    element("h2", { id: "question" }, title),
    element("p", { class: "muted" }, ...[hint].flat()),
    element("label", { for: "answer" }, label),
    input,
    element("button", { class: "primary" }, "Continue"),
    ...(optional ? [" ", cancel] : []),
  );
  const dialog = element("dialog", { class: "card", "aria-labelledby": "question" }, form);
  document.body.append(dialog);
  dialog.showModal();
  input.select();
  input.focus();
  return new Promise((resolve) => {
    const end = (answer) => {
      dialog.close();
      dialog.remove();
      resolve(answer);
    };
    cancel.addEventListener("click", () => end(null));
    dialog.addEventListener("close", () => dialog.isConnected && (optional ? end(null) : dialog.showModal()));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      end(input.value.trim());
    });
  });
}

/** `status` is 0 if the server did not answer, which the shared notice says already. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Call /api/v1/PATH, with POST if there is a body. Asks for a token for as long as one is needed. */
export async function api(path, body, method = body === undefined ? "GET" : "POST") {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const { status, answer } = await send(path, body, method, token);
    if (status < 400) return answer;
    const detail = describe(answer?.detail) ?? `the server answered ${status}`;
    const { name, refusal } = [401, 403].includes(status) ? await visitor : {};
    if (name || refusal) throw new ApiError(status, detail);
    if (status === 401) await replaceToken(token, token ? "That token was not accepted." : "");
    else if (status === 403 && token) await replaceToken(token, await refusalHint(detail));
    else throw new ApiError(status, detail);
  }
}

/** A last request, which outlives the page. */
export function sendOnLeaving(path, body) {
  send(path, body, "POST", sessionStorage.getItem(TOKEN), { keepalive: true }).catch(() => {});
}

/** The title and address of each page that this token may open. None if that cannot be told. */
export async function allowedPages() {
  const asked = send("../pages/links", undefined, "GET", sessionStorage.getItem(TOKEN));
  const { status, answer } = await asked.catch((error) => error);
  if (status !== 200) return [];
  return answer.map(({ title, path }) => ({ title, address: new URL(`..${path}`, import.meta.url) }));
}

async function refusalHint(detail) {
  const others = (await allowedPages()).filter(({ address }) => address.pathname !== location.pathname);
  const links = others.flatMap(({ title, address }) => [" or ", element("a", { href: address }, title)]);
  const refusal = `That token was refused: ${detail}.`;
  return links.length ? [`${refusal} Enter another, or go to `, ...links.slice(1), "."] : refusal;
}

async function send(path, body, method, token, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  try {
    // A relative address, so that the pages also work under a proxy's prefix.
    const address = new URL(`../api/v1/${path}`, import.meta.url);
    const response = await request(address, { method, headers, body: JSON.stringify(body), ...options });
    const isJson = response.headers.get("Content-Type")?.includes("json") && response.status !== 204;
    return { status: response.status, answer: await (isJson ? response.json() : response.blob()) };
  } catch {
    checkServer();
    throw new ApiError(0, "the server does not answer");
  }
}

function describe(detail) {
  if (!Array.isArray(detail)) return detail;
  return detail.map((fault) => `${fault.loc.slice(1).join(".")}: ${fault.msg}`).join("; ");
}

let tokenQuestion = null;

/** Calls that fail together share one dialog. */
async function replaceToken(refused, problem) {
  if (sessionStorage.getItem(TOKEN) !== refused) return;
  tokenQuestion ??= ask({
    title: "Sign in",
    hint: problem || "Enter the token that you were given. This tab keeps it until it is closed.",
    label: "Token",
    type: "password",
    pattern: "\\s*[!-~]+\\s*",
    autocomplete: "current-password",
  }).then((token) => {
    sessionStorage.setItem(TOKEN, token);
    tokenQuestion = null;
    dispatchEvent(new Event("signin"));
  });
  await tokenQuestion;
}

export const isSignedIn = () => sessionStorage.getItem(TOKEN) !== null;

export function signOut() {
  sessionStorage.removeItem(TOKEN);
  location.reload();
}

/** Take a value from an address such as /review#token=..., which never reaches the server. */
export function takeFromAddress(name) {
  const given = new URLSearchParams(location.hash.slice(1));
  const value = given.get(name);
  if (value === null) return null;
  given.delete(name);
  history.replaceState(null, "", given.size ? `#${given}` : location.pathname + location.search);
  return value;
}

function takeToken() {
  const token = takeFromAddress("token");
  if (token) sessionStorage.setItem(TOKEN, token);
  return token;
}

/** A page of scrolling must not pass lines under a bar that stays in view. */
export function keepScrollingClearOf(bar, side) {
  new ResizeObserver(() => {
    document.documentElement.style.setProperty(`scroll-padding-${side}`, `${bar.offsetHeight}px`);
  }).observe(bar);
}

keepScrollingClearOf(part("connection"), "top");
takeToken();

/** What the server knows of sign-in through a proxy: a `name`, a `refusal`, or neither. */
export const visitor = send("../pages/visitor", undefined, "GET", sessionStorage.getItem(TOKEN)).then(
  ({ status, answer }) => {
    if (answer?.name) expectSignIn(answer.sign_out_url);
    return status === 200 ? answer : {};
  },
  () => ({}),
);

addEventListener("hashchange", () => takeToken() && location.reload());
