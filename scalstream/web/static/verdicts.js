// The verdicts of a finished review, each with a way to judge its document again.

import { api, element, part } from "./common.js";

export const VERDICT_WORDS = { relevant: "relevant", not_relevant: "not relevant", skip: "skipped" };
const ORDER = Object.keys(VERDICT_WORDS);
const MOST_CHARACTERS = 300;

let isWanted = false;

/** Fetched afresh each time that it comes into view. */
export async function showVerdicts(wanted, onChosen) {
  if (wanted === isWanted) return;
  isWanted = wanted;
  part("verdicts").hidden = true;
  if (!wanted) return;
  try {
    const judged = await api("../pages/verdicts");
    judged.sort((a, b) => ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict));
    part("verdict-rows").replaceChildren(...judged.map((each, at) => row(each, at, onChosen)));
    part("verdicts").hidden = !isWanted || !judged.length;
  } catch {
    // The page has said what is wrong, and its next drawing tries again.
    isWanted = false;
  }
}

function row({ request, verdict }, at, onChosen) {
  const id = `judged-${at}`;
  const letters = [...request.text.trim().replace(/\n\s+/g, "\n")];
  const start = letters.slice(0, MOST_CHARACTERS).join("") + (letters.length > MOST_CHARACTERS ? "…" : "");
  const button = element("button", { class: "quiet", "aria-describedby": id }, "Judge again");
  button.addEventListener("click", () => onChosen(request, verdict));
  const words = element("span", { class: "badge" }, VERDICT_WORDS[verdict]);
  return element("li", {}, words, element("p", { id, class: "user-text" }, start), button);
}
