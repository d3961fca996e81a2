// One figure against time or against alerts, with its interval as a band. A missing estimate is a gap, never a zero.

import { element, svgElement } from "./common.js";

const HEIGHT = 150;
const LABEL_WIDTH = 64;
const [LEFT, RIGHT, TOP, BOTTOM] = [42, 8, 8, 24];
const [MINUTE, DAY] = [60_000, 86_400_000];
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 2 });
const CALENDAR_DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;
const path = (kind, d) => svgElement("path", { class: kind, d });
const label = (x, y, anchor, text) => svgElement("text", { x, y, "text-anchor": anchor }, text);

export function plot({ name, width, series, marks, goal, driftedAt, most }) {
  const known = series.filter(({ figure }) => figure);
  if (!known.length || !width) return element("p", { class: "muted" }, "Nothing to plot yet.");
  const [start, end] = [known[0].time, Math.max(series.at(-1).time, ...marks.map(({ time }) => time))];
  const audits = marks.filter(({ time, figure }) => figure && time >= start);
  const ticks = roundTicks(most ?? ceiling(known, audits));
  const x = (time) => (LEFT + (width - LEFT - RIGHT) * (end > start ? (time - start) / (end - start) : 1)).toFixed(1);
  const y = (share) => (TOP + (HEIGHT - TOP - BOTTOM) * (1 - Math.min(share / ticks.at(-1), 1))).toFixed(1);
  const across = (share) => `M${LEFT} ${y(share)}H${width - RIGHT}`;
  const trace = (run, which) => run.map(({ time, figure }) => `${x(time)} ${y(figure[which])}`).join("L");
  const clock = timeFormat(end - start);
  const [first, last] = [known[0], known.at(-1)].map((at) => `${percent(at.figure.value)} at ${clock(at.time)}`);
  return svgElement(
    "svg",
    { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `The ${name}, from ${first} to ${last}` },
    ...ticks.flatMap((tick) => [path("grid", across(tick)), label(LEFT - 6, +y(tick) + 4, "end", percent(tick))]),
    label(LEFT, HEIGHT - 6, "start", clock(start)),
    label(width - RIGHT, HEIGHT - 6, "end", clock(end)),
    ...runs(series).flatMap((run) => [
      path("band", `M${trace(run, "high")}L${trace(run.toReversed(), "low")}Z`),
      // The step of no length makes a lone point show as a dot.
      path("line", `M${trace(run, "value")}h0`),
    ]),
    goal ? path("goal", across(goal)) : "",
    driftedAt >= start && driftedAt <= end ? path("drift", `M${x(driftedAt)} ${TOP}V${y(0)}`) : "",
    ...audits.flatMap(({ time, figure }) => [
      path("mark", `M${x(time)} ${y(figure.low)}V${y(figure.high)}`),
      svgElement("circle", { class: "mark", cx: x(time), cy: y(figure.value), r: 3 }),
    ]),
  );
}

/** Recall against alerts a day, on a log scale. `marks` are how many are sent lately. */
export function tradeoffPlot({ width, points, marks, goal }) {
  if (!points.length || !width) return element("p", { class: "muted" }, "Nothing to plot yet.");
  const [fewest, most] = [points[0], points.at(-1)].map((point) => Math.log10(point.alerts_per_day));
  const place = (alerts) => Math.min(Math.max((Math.log10(alerts) - fewest) / (most - fewest || 1), 0), 1);
  const x = (alerts) => (LEFT + (width - LEFT - 3 * RIGHT) * place(alerts)).toFixed(1);
  const y = (share) => (TOP + (HEIGHT - TOP - BOTTOM) * (1 - share)).toFixed(1);
  const across = (share) => `M${LEFT} ${y(share)}H${width - 3 * RIGHT}`;
  const trace = (run, which) => run.map((point) => `${x(point.alerts_per_day)} ${y(point.recall[which])}`).join("L");
  const powers = Array.from({ length: Math.floor(most) - Math.ceil(fewest) + 1 }, (_, at) => 10 ** (Math.ceil(fewest) + at));
  const everyNth = Math.ceil((LABEL_WIDTH * (most - fewest)) / (width - LEFT)) || 1;
  const labelled = powers.filter((_, at) => at % everyNth === 0);
  const spoken = points.map((point) => `${COMPACT.format(point.alerts_per_day)}: ${percent(point.recall.value)}`);
  return svgElement(
    "svg",
    { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `Recall by alerts a day. ${spoken.join(", ")}` },
    ...roundTicks(1).flatMap((tick) => [path("grid", across(tick)), label(LEFT - 6, +y(tick) + 4, "end", percent(tick))]),
    ...labelled.map((alerts) => label(x(alerts), HEIGHT - 6, "middle", `${COMPACT.format(alerts)}/day`)),
    path("band", `M${trace(points, "high")}L${trace(points.toReversed(), "low")}Z`),
    path("line", `M${trace(points, "value")}h0`),
    goal ? path("goal", across(goal)) : "",
    ...marks.map(({ kind, alerts }) => path(kind, `M${x(alerts)} ${TOP}V${y(0)}`)),
  );
}

/** One figure in each period, with its interval as a bar. */
export function periodPlot({ name, width, periods }) {
  const known = periods.filter((period) => period[name]);
  if (!known.length || !width) return element("p", { class: "muted" }, "Nothing to plot yet.");
  const [start, end] = [periods[0].start, periods.at(-1).end].map(Date.parse);
  const ticks = roundTicks(name === "prevalence" ? Math.max(...known.map((period) => period[name].high)) || 0.01 : 1);
  const x = (time) => (LEFT + ((width - LEFT - RIGHT) * (time - start)) / (end - start)).toFixed(1);
  const y = (share) => (TOP + (HEIGHT - TOP - BOTTOM) * (1 - share / ticks.at(-1))).toFixed(1);
  const day = (date) => CALENDAR_DAY.format(Date.parse(date));
  return svgElement(
    "svg",
    { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `The ${name} in each period, as in the table` },
    ...ticks.flatMap((tick) => [path("grid", `M${LEFT} ${y(tick)}H${width - RIGHT}`), label(LEFT - 6, +y(tick) + 4, "end", percent(tick))]),
    label(LEFT, HEIGHT - 6, "start", day(periods[0].first_day)),
    label(width - RIGHT, HEIGHT - 6, "end", day(periods.at(-1).last_day)),
    ...periods.flatMap(({ marks }) => marks.map(({ time }) => path("edit", `M${x(Date.parse(time))} ${TOP}V${y(0)}`))),
    ...known.flatMap(({ [name]: figure, ...period }) => {
      const cx = x((Date.parse(period.start) + Date.parse(period.end)) / 2);
      return [path("mark", `M${cx} ${y(figure.low)}V${y(figure.high)}`), svgElement("circle", { class: "mark", cx, cy: y(figure.value), r: 3 })];
    }),
  );
}

function runs(series) {
  const found = [[]];
  for (const point of series) point.figure ? found.at(-1).push(point) : found.push([]);
  return found.filter((run) => run.length);
}

/** The first, vague intervals may run off the top: they would flatten all that follows. */
function ceiling(known, audits) {
  const later = [...known.slice(known.length >> 2), ...audits];
  return Math.max(...later.map(({ figure }) => figure.high), ...known.map(({ figure }) => figure.value)) || 0.01;
}

function roundTicks(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = power * [1, 2, 2.5, 5, 10].find((times) => power * times * 4 >= most * 0.999);
  return Array.from({ length: Math.ceil(most / step - 1e-9) + 1 }, (_, at) => at * step);
}

function timeFormat(span) {
  const day = span > DAY / 2 ? { day: "numeric", month: "short" } : {};
  const hour = span < 3 * DAY ? { hour: "2-digit", minute: "2-digit" } : {};
  const second = span < 2 * MINUTE ? { second: "2-digit" } : {};
  return new Intl.DateTimeFormat("en-GB", { ...day, ...hour, ...second }).format;
}
