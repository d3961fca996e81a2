// The page that looks into one watch: /look-back?watch=NAME#VIEW.

import { api, isSignedIn, part, say, signOut } from "./common.js";
import { examplesView } from "./examples.js";
import { showMatches } from "./matches.js";
import { linkToWatch } from "./navigation.js";
import { PAGE, query } from "./text-rows.js";
import { trialView } from "./trial.js";
import { verdictsView } from "./watch-verdicts.js";

const watch = new URLSearchParams(location.search).get("watch");

async function attempt(action) {
  let problem = "";
  try {
    await action();
  } catch (error) {
    problem = `That did not work: ${error.message}.`;
  }
  say("problem", problem);
  part("problem").hidden = !problem;
}

async function start() {
  if (watch === null) throw new Error("the address names no watch; choose one on the dashboard");
  const [status] = (await api(`watches${query({ watch })}`)).watches;
  const { may_edit } = await api(`../pages/overview${query({ watch })}`);
  document.body.classList.toggle("may-edit", may_edit);
  document.title = `${watch} · scalstream`;
  say("name", watch);
  say("query", status.query);
  linkToWatch(watch);
  part("sign-out").hidden = !isSignedIn();
  part("watch").hidden = false;

  const views = {
    matches: () => showMatches(part("matches-found"), watch, PAGE, attempt),
    try: trialView(watch, attempt),
    examples: examplesView(watch, attempt),
    verdicts: verdictsView(watch, attempt),
  };
  part("search-again").addEventListener("click", () => attempt(views.matches));
  addEventListener("hashchange", () => attempt(() => open(views)));
  await open(views);
}

function open(views) {
  const names = Object.keys(views);
  const chosen = names.find((name) => `#${name}` === location.hash) ?? names[0];
  for (const name of names) part(`${name}-view`).hidden = name !== chosen;
  for (const link of part("views").children) link.setAttribute("aria-current", link.hash === `#${chosen}`);
  return views[chosen]();
}

part("sign-out").addEventListener("click", signOut);
attempt(start);
