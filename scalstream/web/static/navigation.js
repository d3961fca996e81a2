// The links in every page's bar: to each page that this token may open, about the same watch.

import { allowedPages, element, number } from "./common.js";
import "./visitor.js";

const links = element("nav", { id: "pages", "aria-label": "Pages", hidden: "" });
document.querySelector(".bar .brand").after(links);

let pages = [];
let watch = null;
const counts = new Map();

/** From now on the links lead to this watch, or with null to all. */
export function linkToWatch(name) {
  watch = name;
  draw();
}

/** A number beside a page's link, such as the documents that wait there. */
export function countFor(title, count) {
  counts.set(title, count);
  draw();
}

function draw() {
  links.hidden = pages.length < 2;
  pages.forEach(({ title, address }, at) => {
    const link = links.children[at];
    const isHere = address.pathname === location.pathname;
    // The dashboard keeps its watch after the #.
    const mark = title === "Dashboard" ? "#" : "?";
    link.href = watch ? `${address}${mark}${new URLSearchParams({ watch })}` : address;
    const text = counts.has(title) ? `${title} (${number(counts.get(title))})` : title;
    if (link.textContent !== text) link.textContent = text;
    if (isHere) link.setAttribute("aria-current", "page");
  });
}

async function load() {
  pages = await allowedPages();
  links.replaceChildren(...pages.map(() => element("a")));
  draw();
}

addEventListener("signin", load);
addEventListener("reconnect", () => pages.length || load());
load();
