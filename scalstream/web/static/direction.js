// Which way users' text runs. A browser goes by the first letter, which is wrong for an Arabic post
// that opens with a brand's name, so each paragraph goes by its words instead.

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;
// Addresses and handles are in Latin letters whatever the language.
const ADDRESS = /:\/\/|@|^www\./;
// Under a half, since right-to-left text borrows Latin words far more often than the reverse.
const LEAST_SHARE = 0.4;

function directionOf(text) {
  const words = text.split(/\s+/).filter((word) => /\p{L}/u.test(word) && !ADDRESS.test(word));
  if (!words.length) return null;
  return words.filter((word) => RIGHT_TO_LEFT.test(word)).length >= LEAST_SHARE * words.length ? "rtl" : "ltr";
}

/** Paragraphs in a row that run the same way. One without words goes with its neighbour. */
function runsOf(text) {
  const runs = [];
  for (const paragraph of text.match(/[^\n]*\n|[^\n]+/g)) {
    const direction = directionOf(paragraph);
    const last = runs.at(-1);
    if (last && (!direction || !last.direction || direction === last.direction)) {
      Object.assign(last, { text: last.text + paragraph, direction: last.direction ?? direction });
    } else runs.push({ text: paragraph, direction });
  }
  return runs;
}

/** Set the direction of an element that holds users' text. */
export function orient(node) {
  const text = node.textContent;
  if (!RIGHT_TO_LEFT.test(text)) return node.removeAttribute("data-direction");
  node.dataset.direction = directionOf(text) ?? "ltr";
  // Marked-up text, such as a highlighted passage, is left in one piece.
  const runs = node.childElementCount ? [] : runsOf(text);
  if (runs.length < 2) return;
  node.replaceChildren(
    ...runs.map((run) => {
      const block = Object.assign(document.createElement("span"), { className: "paragraphs", textContent: run.text });
      block.dataset.direction = run.direction;
      return block;
    }),
  );
}
