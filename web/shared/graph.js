// The pipeline as a graph, with what each node's calls came to.

import { h, svg } from "./dom.js";
import { counted, ending, facts, spend, total } from "./format.js";
import { BOX, layout } from "./layout.js";

const LONGEST_NAME = 24;
const ARROW_DOWN = "l-3 -5m3 5l3 -5";
const ARROW_LEFT = "l5 -3m-5 3l5 3";

/** `spends` have a `node`, `calls`, `tokens` and `cost_usd`. `linkOf` gives the address behind some. */
export function graph(nodes, spends, linkOf = () => null) {
  const byNode = Map.groupBy(spends, (it) => it.node);
  // A run from before graphs were kept has only the nodes that made calls. They stand in a column.
  const column = [...byNode.keys()].map((name, place, all) => ({ name, reads: [all[place - 1]] }));
  const { boxes, edges, returns, width, height } = layout(nodes.length ? nodes : column);
  const measure = total(spends, "cost_usd") ? "cost_usd" : "tokens";
  const whole = total(spends, measure);
  const draw = (stop) => {
    const own = byNode.get(stop.node.name) ?? [];
    return box(stop, own, whole && total(own, measure) / whole, linkOf(own));
  };
  const about = {
    viewBox: `-1 -1 ${width + 2} ${height + 2}`,
    style: `max-width:${width}px`,
    role: "group",
    "aria-label": "The pipeline",
  };
  const legend = [
    `A bar is a node's share of the ${measure === "tokens" ? "tokens" : "cost"}.`,
    returns.length > 0 && " A dashed line leads to a loop's next round.",
  ];
  const lines = nodes.length > 0 && [edges.map(edge), returns.map(wayBack)];
  return h("div.graph", h("p.note", legend), svg("svg", about, lines, boxes.map(draw)));
}

function edge(stops) {
  const bend = (to, place) => {
    const from = stops[place];
    const middle = (from.y + BOX.height + to.y) / 2;
    const onwards = to === stops.at(-1) ? ARROW_DOWN : `v${BOX.height}`;
    return `C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${to.y}${onwards}`;
  };
  const start = `M${stops[0].x} ${stops[0].y + BOX.height}`;
  return svg("path.edge", { d: start + stops.slice(1).map(bend).join("") });
}

function wayBack({ from, to, x }) {
  const [right, middle] = [BOX.width / 2, BOX.height / 2];
  const d = `M${from.x + right} ${from.y + middle}H${x}V${to.y + middle}H${to.x + right}`;
  return svg("path.edge.back", { d: d + ARROW_LEFT });
}

/** As many of the last parts of a dotted name as fit in a box. */
function shortName(name) {
  const ends = name.split(".").map((_, first, parts) => parts.slice(first).join("."));
  return ends.find((end) => end.length <= LONGEST_NAME) ?? ending(name, LONGEST_NAME);
}

function box({ node, x, y }, spends, share, href) {
  const spent = spend({ usd: total(spends, "cost_usd"), tokens: total(spends, "tokens") });
  const calls = spends.length > 0 && counted(total(spends, "calls"), "call");
  return svg(
    `a.node.${calls ? "calls" : ""}`,
    { href, transform: `translate(${x - BOX.width / 2} ${y})` },
    svg("title", facts(node.name, node.op, calls, spent)),
    svg("rect", { ...BOX, rx: 7 }),
    share > 0 &&
      svg("rect.share", { x: 10, y: BOX.height - 7, width: share * (BOX.width - 20), height: 3 }),
    svg("text.name", { x: 10, y: 19 }, shortName(node.name)),
    svg("text", { x: 10, y: 36 }, calls ? facts(calls, spent.split(" · ")[0]) : node.op),
  );
}
