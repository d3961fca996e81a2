// Sign-in through a proxy, on every page: the person's name, the way out, and why a page is closed.

import { allowedPages, element, visitor } from "./common.js";

const isHere = (path) => new URL(`..${path}`, import.meta.url).pathname === location.pathname;

function turnAway(title, reason, links) {
  const dialog = element(
    "dialog",
    { id: "turned-away", class: "card", "aria-labelledby": "turned-away-title" },
    element("h2", { id: "turned-away-title" }, title),
    element("p", { class: "muted" }, ...reason),
    element("nav", { "aria-label": "Ways on" }, ...links),
  );
  dialog.addEventListener("close", () => dialog.showModal());
  document.body.append(dialog);
  dialog.showModal();
}

async function draw({ name, refusal, closed_pages, sign_out_url }) {
  const link = (href, text) => element("a", { href }, text);
  const wayOut = () => (sign_out_url ? [link(sign_out_url, "Sign out")] : []);
  if (refusal) {
    const again = link(location.pathname + location.search, "Try again");
    return turnAway("Your sign-in was not accepted", [`The server says: ${refusal}.`], [again, ...wayOut()]);
  }
  if (!name) return;
  const who = () => element("bdi", { title: name }, name);
  document.querySelector(".bar").append(element("span", { id: "visitor" }, who(), ...wayOut()));
  if (!closed_pages.some(isHere)) return;
  const others = await allowedPages();
  // Sign-in ends on the first page, whatever the person's role.
  if (isHere("/") && others.length) return location.replace(others[0].address);
  const reason = ["You are signed in as ", who(), ", and none of your groups has a role for it."];
  turnAway("This page is closed to you", reason, [...others.map(({ address, title }) => link(address, title)), ...wayOut()]);
}

visitor.then(draw);
