// Shows why a watch scores a text as it does. The page must also link explanation.css.

import { element } from "./common.js";

const SLIGHT = 0.25; // in log odds
const STRONG = 1.5;

/** An `Explanation` of the API as one element, with headings of this level. */
export function explanationView({ words, passage, contributions, similar }, heading = "h3") {
  const section = (title, ...children) => element("section", {}, element(heading, { class: "eyebrow" }, title), ...children);
  const sections = [
    section("Telling words", words.length ? wordList(words) : element("p", { class: "muted" }, "No word stands out.")),
    passage && words.length && section("Telling passage", passageView(passage, words)),
    contributions.length > 1 && section("What counts", contributionTable(contributions)),
    section(
      "Like these, which people called relevant",
      similar.length
        ? element("ul", { class: "similar" }, ...similar.map((other) => similarRow(other, words)))
        : element("p", { class: "muted" }, "No example or confirmed text is like it."),
    ),
  ];
  return element("div", { class: "explanation" }, ...sections.filter(Boolean));
}

/** A `Passage` of the API, with these `words` marked. */
export function passageView({ text, cut_before, cut_after }, words) {
  const pieces = markedWords(text.trim(), words);
  return element("blockquote", { class: "passage user-text" }, cut_before ? "… " : "", ...pieces, cut_after ? "\u00a0…" : "");
}

/** Strings and marks, to be the children of an element. `words` are as the API gives them. */
export function markedWords(text, words) {
  if (!words.length) return [text];
  return text.split(anyOf(words)).map((piece, at) => (at % 2 ? element("mark", {}, piece) : piece));
}

/** Whole words only, in the scripts that put spaces between them. */
export function anyOf(words) {
  const letter = "[\\p{sc=Latin}\\p{sc=Cyrillic}\\p{sc=Greek}\\p{sc=Arabic}\\p{sc=Hebrew}\\p{N}]";
  const longestFirst = words.map((word) => word.text).sort((a, b) => b.length - a.length);
  const patterns = longestFirst.map((word) => {
    const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    return new RegExp(letter, "u").test(word) ? `(?<!${letter})${literal}(?!${letter})` : literal;
  });
  return new RegExp(`(${patterns.join("|")})`, "iu");
}

function wordList(words) {
  return element("ul", { class: "telling-words" }, ...words.map(({ text }) => element("li", { class: "badge user-text" }, text)));
}

function contributionTable(contributions) {
  const most = Math.max(STRONG, ...contributions.map(({ weight }) => Math.abs(weight)));
  const rows = contributions.map((each) => {
    const bar = element("meter", { max: most, value: Math.abs(each.weight), class: each.weight < 0 ? "lowers" : "raises", "aria-hidden": "true" });
    const name = element("th", { scope: "row", class: "user-text" }, nameOf(each));
    return element("tr", {}, name, element("td", {}, effectOf(each.weight)), element("td", {}, bar));
  });
  return element("table", { class: "contributions" }, element("tbody", {}, ...rows));
}

function nameOf({ kind, name, value, weight }) {
  if (kind !== "signal") return kind === "words" ? "Its words" : "Its meaning";
  if (weight === null) return name;
  return value === null ? `${name} has no value` : `${name} is ${value.toLocaleString("en", { maximumSignificantDigits: 4 })}`;
}

function effectOf(weight) {
  if (weight === null) return "its value is not known";
  if (Math.abs(weight) < SLIGHT) return "little effect";
  return `${Math.abs(weight) >= STRONG ? "strongly " : ""}${weight > 0 ? "for" : "against"}`;
}

function similarRow({ source, document_id, similarity, passage }, words) {
  const origin = source === "example" ? ["An example"] : ["Confirmed: ", element("bdi", {}, document_id)];
  const facts = element("div", { class: "muted" }, ...origin, ` · ${Math.round(100 * similarity)}% alike`);
  return element("li", {}, facts, passageView(passage, words));
}
