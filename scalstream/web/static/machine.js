// The dashboard's panel on the machine judge.

import { element, number } from "./common.js";
import { caption } from "./panels.js";

const FIGURES = {
  recall: ["Finds", "of what people call relevant"],
  false_alarms: ["False alarms", "of what they do not"],
  precision: ["Confirmed", "of its yeses, by people"],
};

export function machinePanel([compared, { figures, sentences, warnings }]) {
  const basis = compared
    ? `Measured against people’s blind verdicts on ${number(compared)} texts of this window. The estimates allow for its errors.`
    : "No text of this window has verdicts from both people and the machine yet.";
  const figure = ([key, [name, meaning]]) =>
    element("figure", {}, element("figcaption", {}, ...caption(name, meaning, figures[key])));
  return [
    ...warnings.map((warning) => element("p", { class: "notice" }, warning)),
    ...(compared ? [element("div", { id: "machine-figures" }, ...Object.entries(FIGURES).map(figure))] : []),
    element("p", {}, basis),
    element("p", { class: "muted user-text" }, sentences.join(" ")),
  ];
}
