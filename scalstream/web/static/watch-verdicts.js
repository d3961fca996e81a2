// A watch's verdicts, a page at a time, to read, correct and remove.

import { api, element, part } from "./common.js";
import { PAGE, button, emptyRow, ownName, pager, query, redraw, tag, textRow, verdictName } from "./text-rows.js";

const OTHER = { relevant: "not_relevant", not_relevant: "relevant" };
const REMOVAL = "Remove the verdict on this text? The model unlearns it, and a reviewer may be asked again.";

export function verdictsView(watch, attempt) {
  let filter = {};
  let starts = []; // the `before` of each page after the first, up to the one shown
  let asked = 0;

  async function show() {
    const mine = ++asked;
    const before = starts.length ? { before: starts.at(-1) } : {};
    const { verdicts, total, next } = await api(`watches/verdicts${query({ watch, limit: PAGE, ...filter, ...before })}`);
    if (mine !== asked) return;
    if (!verdicts.length && starts.pop()) return show();
    const none = Object.keys(filter).length ? "No verdict fits." : "This watch has no verdicts yet.";
    redraw(part("verdict-list"), verdicts.length ? verdicts.map(row) : [emptyRow(none)]);
    const page = { first: starts.length * PAGE, shown: verdicts.length, total, hasNext: next !== null };
    const here = starts;
    part("verdict-pages").replaceChildren(...pager(page, (by) => {
      starts = by > 0 ? [...here, next] : here.slice(0, -1);
      attempt(() => show().then(() => part("verdict-list").focus()));
    }));
  }

  function row({ id, document_id, text, verdict, given, awaits_answer }) {
    const amend = (body, method) => attempt(async () => {
      try {
        await api(`watches/verdicts/${id}${query({ watch })}`, { ...body, by: await ownName() }, method);
      } finally {
        await show();
      }
    });
    const facts = [
      tag(verdictName(verdict), verdict === "relevant"),
      element("bdi", {}, document_id),
      ...given.map((each) => whoGave(each, verdict)),
      awaits_answer && tag("awaits a reviewer"),
    ];
    const actions = [
      button(`Correct to ${verdictName(OTHER[verdict])}`, () => amend({ verdict: OTHER[verdict] }, "PATCH")),
      button("Remove", () => confirm(REMOVAL) && amend({}, "DELETE")),
    ];
    return textRow({ facts, text, actions });
  }

  function search(event) {
    event.preventDefault();
    const wanted = { search: part("verdict-search").value.trim(), verdict: part("verdict-kind").value };
    filter = Object.fromEntries(Object.entries(wanted).filter(([, value]) => value));
    starts = [];
    attempt(show);
  }

  part("verdict-filter").addEventListener("submit", search);
  part("verdict-kind").addEventListener("change", search);
  return show;
}

function whoGave({ verdict, reviewer, judged_at, asked, corrected_by }, standing) {
  const name = (given) => element("bdi", {}, given || "someone");
  const who = corrected_by === null ? [name(reviewer)] : [name(reviewer), ", corrected by ", name(corrected_by)];
  const dissent = verdict === standing ? "" : ` said ${verdictName(verdict)}`;
  const day = new Date(judged_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return element("span", {}, ...who, `${dissent}, ${day}, ${asked ? "asked blind" : "volunteered"}`);
}
