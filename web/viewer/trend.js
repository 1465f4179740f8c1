// One metric from run to run: a line for each variant, with each figure's 95% interval.

import { address } from "../shared/address.js";
import { h, svg } from "../shared/dom.js";
import { amount, ending } from "../shared/format.js";

const [TOP, BOTTOM] = [14, 200];
const COLOURS = 6;
const LABEL_PX = 96;
const MOMENT = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

/** `all` come oldest first. Across, places are in percent, so that the chart fits any width. */
export function trend(all, { metric, label, unit }) {
  const figuresOf = (run) => run.metrics.filter((it) => it.metric === metric);
  const runs = all.filter((run) => figuresOf(run).length);
  if (runs.length < 2) return null;
  const points = runs.flatMap((run, place) => {
    const own = figuresOf(run);
    const nudge = (order) =>
      (order - (own.length - 1) / 2) * Math.min(1, 40 / runs.length / own.length);
    return own.map((it, order) => ({ ...it, run, x: `${across(place, runs) + nudge(order)}%` }));
  });
  const marks = ticks(
    points.flatMap((it) => [it.ci_low ?? it.estimate, it.ci_high ?? it.estimate]),
  );
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * (value - marks[0])) / (marks.at(-1) - marks[0]);
  const level = (value) => [
    svg("line.grid", { x1: 0, x2: "100%", y1: y(value), y2: y(value) }),
    svg("text.end", { x: -8, y: y(value) + 4 }, amount(value, unit)),
  ];
  const every = Math.ceil((runs.length * LABEL_PX) / Math.min(innerWidth - 90, 1200));
  const date = (run, place) => {
    const line = (down, words) =>
      svg("text.middle", { x: `${across(place, runs)}%`, y: BOTTOM + down }, words);
    return (
      place % every === 0 && [
        line(20, ending(run.name, 14)),
        line(34, MOMENT.format(new Date(run.started_at))),
      ]
    );
  };
  const lines = [...Map.groupBy(points, (it) => `${it.run.pipeline}\n${it.variant}`).values()];
  const colour = (place) => ({ style: `color:var(--series-${place % COLOURS})` });
  const about = { height: BOTTOM + 42, role: "group", "aria-label": `${label} over time` };
  return h(
    "div.trend",
    svg(
      "svg.plot",
      about,
      marks.map(level),
      runs.map(date),
      lines.map((line, place) => svg("g", colour(place), series(line, y))),
    ),
    h(
      "p.legend",
      lines.map(([{ variant }], place) => h("span", colour(place), `● ${variant}`)),
    ),
  );
}

function across(place, runs) {
  return (100 * (place + 0.5)) / runs.length;
}

function series(points, y) {
  const link = (to, place) =>
    svg("line.link", {
      x1: points[place].x,
      y1: y(points[place].estimate),
      x2: to.x,
      y2: y(to.estimate),
    });
  const point = ({ x, run, variant, estimate, ci_low, ci_high, unit }) => {
    const range = ci_low !== null && ` (${amount(ci_low, unit)} to ${amount(ci_high, unit)})`;
    return svg(
      "a",
      { href: address(run.name, "") },
      svg("title", `${run.name}, ${variant}: ${amount(estimate, unit)}${range || ""}`),
      range && svg("line.range", { x1: x, x2: x, y1: y(ci_low), y2: y(ci_high) }),
      svg("circle", { cx: x, cy: y(estimate), r: 4 }),
    );
  };
  return [points.slice(1).map(link), points.map(point)];
}

/** A few round numbers that hold all the values. */
function ticks(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const reach = high - low || Math.abs(high) || 1;
  const power = 10 ** Math.floor(Math.log10(reach / 5));
  const step = [1, 2, 5, 10].map((it) => it * power).find((it) => 5 * it >= reach);
  const last = Math.max(Math.ceil(high / step - 1e-9), high > 0 ? -Infinity : 1);
  const first = Math.min(Math.floor(low / step + 1e-9), last - 1);
  return Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step);
}
