// Where the nodes of a graph stand: in layers from the top down, each under those that it reads.

export const BOX = { width: 190, height: 50 };
const GAP = { x: 18, y: 24 };
/** The room for an edge that passes through a layer. */
const LANE = 6;

/** `nodes` come each after those that it reads. Gives each a box, and each edge its points. */
export function layout(nodes) {
  const [layers, stops, edges] = [[], new Map(), []];
  const add = (stop) => {
    layers[stop.layer] ??= [];
    layers[stop.layer].push(stop);
    return stop;
  };
  for (const node of nodes) {
    const read = node.reads.map((name) => stops.get(name)).filter(Boolean);
    const above = new Set(read.flatMap((stop) => [...stop.above]));
    const layer = Math.max(-1, ...read.map((stop) => stop.layer)) + 1;
    // An edge that a longer path implies would only add clutter.
    const paths = read
      .filter((stop) => !above.has(stop))
      .map((from) => {
        const path = [from];
        while (path.at(-1).layer < layer - 1) {
          path.push(add({ layer: path.at(-1).layer + 1, width: LANE, from: [path.at(-1)] }));
        }
        return path;
      });
    const from = paths.map((path) => path.at(-1));
    const stop = add({ node, layer, width: BOX.width, from, above: above.union(new Set(read)) });
    stops.set(node.name, stop);
    edges.push(...paths.map((path) => [...path, stop]));
  }
  layers.forEach(place);
  const all = layers.flat();
  const left = Math.min(...all.map((stop) => stop.x - stop.width / 2));
  for (const stop of all) stop.x -= left;
  const returns = waysBack(stops, all);
  const width = Math.max(...all.map(rightEdge), ...returns.map(({ x }) => x));
  const height = layers.length * (BOX.height + GAP.y) - GAP.y;
  return { boxes: [...stops.values()], edges, returns, width, height };
}

function rightEdge(stop) {
  return stop.x + stop.width / 2;
}

/** From each loop's end to its start, at an `x` to the right of all between them. Inner ones come first. */
function waysBack(stops, all) {
  const ways = [];
  for (const from of stops.values()) {
    const to = stops.get(from.node.repeats);
    if (!to) continue;
    const isBetween = ({ y }) => to.y <= y && y <= from.y;
    const inner = ways.filter((way) => isBetween(way.from)).map(({ x }) => x);
    ways.push({ from, to, x: Math.max(...all.filter(isBetween).map(rightEdge), ...inner) + GAP.x });
  }
  return ways;
}

/** Puts a layer's stops in a row, in the order of what they come from and centred under it. */
function place(stops, layer) {
  const mean = (values) => values.reduce((a, b) => a + b, 0) / (values.length || 1);
  const wanted = (stop) => mean(stop.from.map(({ x }) => x));
  stops.sort((a, b) => wanted(a) - wanted(b));
  let edge = -Infinity;
  for (const stop of stops) {
    stop.x = Math.max(wanted(stop), edge + stop.width / 2);
    stop.y = layer * (BOX.height + GAP.y);
    edge = stop.x + stop.width / 2 + GAP.x;
  }
  const drift = mean(stops.map((stop) => stop.x - wanted(stop)));
  for (const stop of stops) stop.x -= drift;
}
