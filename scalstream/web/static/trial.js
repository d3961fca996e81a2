// The box that says whether a text would alert, and why.

import { api, element, part } from "./common.js";
import { explanationView } from "./explanation.js";
import { chance, query } from "./text-rows.js";

export function trialView(watch, attempt) {
  const form = part("trial");
  const inputs = new Map();

  function clear() {
    part("prediction").replaceChildren();
    part("reasons").replaceChildren();
  }

  function trial() {
    const given = [...inputs].filter(([, input]) => input.value !== "");
    return { text: part("trial-text").value, signals: Object.fromEntries(given.map(([name, input]) => [name, input.valueAsNumber])) };
  }

  /** The first answer tells which signals the ranker reads. */
  function offerSignals(contributions) {
    for (const { name } of contributions.filter(({ kind, name }) => kind === "signal" && !inputs.has(name))) {
      const id = `signal-${inputs.size}`;
      inputs.set(name, element("input", { id, type: "number", step: "any", placeholder: "not given" }));
      part("trial-signals").append(element("div", {}, element("label", { for: id }, name), inputs.get(name)));
    }
  }

  async function explain() {
    const asked = trial();
    if (!asked.text.trim()) throw new Error("the text is empty");
    const prediction = await api(`watches/explain${query({ watch })}`, asked);
    if (JSON.stringify(asked) !== JSON.stringify(trial())) return;
    part("prediction").replaceChildren(element("strong", {}, prediction.summary), figures(prediction));
    part("reasons").replaceChildren(explanationView(prediction.explanation));
    offerSignals(prediction.explanation.contributions);
  }

  form.addEventListener("input", clear);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(explain);
  });
  form.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey) && form.requestSubmit());
  return () => {};
}

function figures({ probability, threshold, provisional }) {
  const rough = provisional ? " Both are rough until the watch has more verdicts." : "";
  return `Its chance of being relevant is ${chance(probability)}. The threshold is ${chance(threshold)}.${rough}`;
}
