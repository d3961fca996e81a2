// How the inbox words an alert's facts, in the list and when it is open.

import { element, number } from "./common.js";

export const STATES = { open: "Open", confirmed: "Confirmed", dismissed: "Dismissed", closed: "Closed", withdrawn: "Withdrawn" };
export const DEEDS = { ...STATES, open: "Reopened" };
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

export const alertCount = (count) => `${number(count)} ${count === 1 ? "alert" : "alerts"}`;
export const fullTime = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
export const badge = (kind, ...children) => element("span", { class: `badge ${kind}` }, ...children);

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [unit, length] = UNITS.find(([, each]) => seconds >= each) ?? [];
  return unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / length), unit) : "just now";
}

export const timeView = (time) => element("time", { datetime: time, title: fullTime(time) }, ago(time));

export function facts(alert) {
  const by = alert.analyst ? [" by ", element("bdi", {}, alert.analyst)] : [];
  return [
    badge(alert.priority, alert.priority === "high" ? "High" : "Low"),
    ...(alert.state === "open" && !alert.analyst ? [] : [badge(alert.state, DEEDS[alert.state], ...by)]),
    element("bdi", {}, alert.watch),
    element("span", {}, likelihood(alert)),
  ];
}

function likelihood({ trigger, provisional, probability }) {
  if (trigger === "review") return "found by a reviewer";
  if (provisional || probability === null) return "provisional";
  const percent = Math.round(100 * probability);
  return `${percent < 1 ? "under 1" : percent > 99 ? "over 99" : percent}% likely${trigger === "machine" ? ", raised by the machine" : ""}`;
}
