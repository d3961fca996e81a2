// A watch's examples and counterexamples. Each change names one text, so two admins lose nothing.

import { api, element, part } from "./common.js";
import { PAGE, button, emptyRow, pager, query, redraw, tag, textRow } from "./text-rows.js";

const OTHER = { example: "counterexample", counterexample: "example" };

export function examplesView(watch, attempt) {
  const path = `watches/examples${query({ watch })}`;
  let first = 0;

  async function show() {
    const [{ watch: settings }] = (await api(`watches/settings${query({ watch })}`)).settings;
    const all = Object.keys(OTHER).flatMap((kind) => settings[`${kind}s`].map((text) => ({ text, kind })).reverse());
    while (first && first >= all.length) first -= PAGE;
    const rows = all.slice(first, first + PAGE).map(row);
    redraw(part("example-list"), rows.length ? rows : [emptyRow("This watch has no examples.")]);
    const page = { first, shown: rows.length, total: all.length, hasNext: first + PAGE < all.length };
    part("example-pages").replaceChildren(...pager(page, turn));
  }

  function turn(by) {
    first = Math.max(first + by * PAGE, 0);
    attempt(() => show().then(() => part("example-list").focus()));
  }

  /** A text that someone else has removed is as good as removed. */
  const remove = (example) => api(path, example, "DELETE").catch((error) => error.status === 404 || Promise.reject(error));
  const change = (action) => attempt(() => action().then(show));

  function add(text, kind) {
    return text.trim() ? api(path, { text, kind }) : Promise.reject(new Error("the text is empty"));
  }

  function row(example) {
    const { text, kind } = example;
    const actions = [
      button("Edit", () => edit(example, made)),
      button(`Make it ${kind === "example" ? "a" : "an"} ${OTHER[kind]}`, () => change(() => add(text, OTHER[kind]))),
      button("Remove", () => confirm(`Remove this ${kind}?`) && change(() => remove(example))),
    ];
    const made = textRow({ facts: [tag(kind, kind === "example")], text, actions });
    return made;
  }

  function edit(example, shown) {
    const box = element("textarea", { rows: 4, dir: "auto", "aria-label": `The ${example.kind}’s text` }, example.text);
    const save = button("Save", () => change(async () => {
      // The new text first, so that a failure loses neither.
      await add(box.value, example.kind);
      if (box.value !== example.text) await remove(example);
    }));
    const cancel = button("Cancel", () => {
      editor.replaceWith(shown);
      shown.querySelector("button").focus();
    });
    const editor = element("li", {}, box, element("div", { class: "actions" }, save, cancel));
    shown.replaceWith(editor);
    box.focus();
  }

  part("new-example").addEventListener("submit", (event) => {
    event.preventDefault();
    change(async () => {
      await add(part("example-text").value, event.submitter.value);
      part("new-example").reset();
    });
  });
  return show;
}
