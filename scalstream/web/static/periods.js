// The dashboard's periods. They cost the daemon a fit each, so it asks on a change of mind, and then seldom.

import { api, element, part, say } from "./common.js";
import { periodPlot } from "./plot.js";

const STALE_MS = 60_000;
const FIGURES = ["prevalence", "recall", "precision"];
const FILES = {
  "period-report": (wanted) => ["periods/report", wanted, "report.html"],
  "period-table": (wanted) => ["periods/report", { ...wanted, format: "csv" }, "report.csv"],
  "period-sample": ({ by, against, ...days }) => ["periods/sample", { ...days, ...shownDays() }, "sample.csv"],
};

let watch = null;
let shown = null;
let asked = 0;
let askedAt = -Infinity;

const given = () => [...new FormData(part("period-form"))].filter(([, value]) => value.trim());
const wanted = () => ({ watch: watch.name, ...Object.fromEntries(given()) });
const address = (path, values) => `${path}?${new URLSearchParams(values)}`;
const shownDays = () => ({ from: shown.periods[0].first_day, to: shown.periods.at(-1).last_day });

/** Call it with each overview. */
export function showPeriods({ name, first_revision, revision, phase, stream_estimate }) {
  const stage = JSON.stringify([revision, phase, Boolean(stream_estimate?.prevalence)]);
  const isOther = name !== watch?.name || first_revision !== watch.first_revision;
  const isDue = isOther || stage !== watch.stage || performance.now() - askedAt > STALE_MS;
  watch = { name, first_revision, stage };
  if (isOther) draw(null, "Working out the periods…");
  // A date that is half typed is not yet a question.
  if (isOther || (isDue && !document.activeElement?.matches("#period-form input"))) load();
}

async function load() {
  const mine = ++asked;
  askedAt = Infinity;
  part("periods").setAttribute("aria-busy", true);
  const answer = await api(address("../pages/periods", wanted())).catch((error) => error);
  if (mine !== asked) return;
  askedAt = performance.now();
  part("periods").setAttribute("aria-busy", false);
  if (answer instanceof Error) return draw(null, "", answer);
  part("period-zone").placeholder = answer.time_zone;
  if (JSON.stringify(answer) !== JSON.stringify(shown)) draw(answer, answer.findings[0]);
}

function complain(error) {
  say("period-problem", error ? `That did not work: ${error.message}.` : "");
  part("period-problem").hidden = !error;
}

function draw(panel, headline, error) {
  shown = panel;
  complain(error);
  say("period-headline", headline);
  part("period-result").hidden = !panel?.periods.length;
  if (!panel?.periods.length) return;
  say("period-findings", panel.findings.slice(1).join(" "));
  say("period-basis", panel.basis);
  const columns = ["Period", ...panel.columns].map((name) => element("th", { scope: "col" }, name));
  part("period-rows").replaceChildren(
    element("thead", {}, element("tr", {}, ...columns)),
    element("tbody", {}, ...panel.rows.toReversed().flatMap(row)),
  );
  drawPlots();
}

function row({ name, cells, notes }) {
  const cell = ([value, beside]) => element("td", {}, value, " ", element("span", { class: "muted" }, beside));
  const figures = element("tr", notes.length ? { class: "noted" } : {}, element("th", { scope: "row" }, name), ...cells.map(cell));
  const noted = element("td", { class: "notes muted", colspan: cells.length + 1 }, notes.join(" "));
  return notes.length ? [figures, element("tr", {}, noted)] : figures;
}

function drawPlots() {
  for (const name of shown?.periods.length ? FIGURES : []) {
    const place = part(`period-${name}`);
    place.replaceChildren(periodPlot({ name, width: Math.round(place.clientWidth), periods: shown.periods }));
  }
}

/** A plain link could not carry the token. */
async function save({ currentTarget: button }) {
  if (button.getAttribute("aria-disabled") === "true") return;
  button.setAttribute("aria-disabled", true);
  const [path, values, download] = FILES[button.id](wanted());
  const file = await api(address(path, values)).catch((error) => error);
  button.setAttribute("aria-disabled", false);
  if (file instanceof Error) return complain(file);
  const href = URL.createObjectURL(file);
  element("a", { href, download }).click();
  URL.revokeObjectURL(href);
}

for (const id of Object.keys(FILES)) part(id).addEventListener("click", save);
part("period-form").addEventListener("change", load);
part("period-form").addEventListener("submit", (event) => event.preventDefault());
part("period-zones").append(...Intl.supportedValuesOf("timeZone").map((value) => element("option", { value })));
new ResizeObserver(drawPlots).observe(part("period-prevalence"));
