// A watch's best matches in the reservoir: all of them to judge, and the dashboard's first few.

import { api, element, number, part } from "./common.js";
import { button, chance, emptyRow, ownName, query, tag, textRow, verdictName } from "./text-rows.js";

const PREVIEWED = 5;

/** `attempt` runs an action and shows its failure. Without it, nothing can be judged. */
export async function showMatches(place, watch, limit, attempt = null) {
  const searching = element("p", { class: "muted", role: "status" }, "Searching the sample…");
  place.replaceChildren(searching);
  try {
    const found = await api(`watches/matches${query({ watch, limit })}`);
    const rows = found.matches.map((match) => matchRow(match, watch, found.provisional, attempt));
    const list = element("ul", { class: "texts" }, ...(rows.length ? rows : [emptyRow("No documents have come yet.")]));
    // If a later search has taken its place, this changes nothing.
    searching.replaceWith(rows.length ? element("p", { class: "muted" }, scope(found)) : "", list);
  } catch (error) {
    searching.textContent = `The search failed: ${error.message}.`;
  }
}

function scope({ documents_searched: searched, documents_in_window: all }) {
  const sample = searched < all
    ? `From a sample of the window: ${number(searched)} of its ${number(all)} documents, so there may be better matches.`
    : `From the sample of the window, which just now holds all its ${number(all)} documents.`;
  return `${sample} Finding them here sends no alerts.`;
}

function matchRow(match, watch, provisional, attempt) {
  const { document_id, text, verdict, words, passage } = match;
  const facts = [
    element("bdi", {}, document_id),
    !provisional && !verdict && element("span", {}, `${chance(match.probability)} likely`),
    tag(match.would_alert ? "would alert" : "would not alert"),
    verdict && tag(`judged ${verdictName(verdict)}`, verdict === "relevant"),
  ];
  const judge = (given) => () => attempt(async () => {
    // With its text, a label answers no blind request.
    await api("labels", { labels: [{ watch, document_id, text, verdict: given, reviewer: await ownName() }] });
    const judged = matchRow({ ...match, verdict: given }, watch, provisional, attempt);
    row.replaceWith(judged);
    judged.tabIndex = -1;
    judged.focus({ preventScroll: true });
  });
  const actions = attempt && !verdict ? [button("Relevant", judge("relevant")), button("Not relevant", judge("not_relevant"))] : [];
  const row = textRow({ facts, text, words, passage, actions });
  return row;
}

let previewed = null;

/** For the dashboard, at each refresh. A search is slow, so it waits for something to change. */
export function previewMatches({ name, revision, alerts }, documentsSeen) {
  for (const link of document.querySelectorAll("a[data-view]")) link.href = `look-back${query({ watch: name })}#${link.dataset.view}`;
  const isNew = Object.values(alerts).reduce((sum, count) => sum + count, 0) < PREVIEWED;
  const state = JSON.stringify([name, revision, Math.floor(Math.log2(documentsSeen))]);
  // It does not vanish while someone may be reading it.
  if (state === previewed) return;
  previewed = state;
  part("matches").hidden = !isNew;
  if (isNew) showMatches(part("matches-found"), name, PREVIEWED);
}
