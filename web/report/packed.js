// A run's items as the report carries them. It answers what the viewer asks its server.

import { sum, text } from "../shared/format.js";
import { searchWords } from "../shared/search.js";

/** `data` is JSON in pieces, each gzipped and in base 64. */
export async function unpack(name, data) {
  const pieces = await Promise.all(data.split(" ").map(decompressed));
  const run = await new Response(new Blob(pieces)).json();
  for (const [hash, [place, column]] of run.inputs)
    run.transcripts.blocks[hash] = run.items[place].input[column];
  return {
    name,
    variants: run.variants,
    nodes: run.nodes,
    choices: () => run.choices,
    items: ({ offset, limit, ...query }) => {
      const found = select(run, query);
      const items = found.slice(offset, offset + limit).map((place) => run.items[place]);
      return { total: run.items.length, matches: found.length, items };
    },
    item: (id) => {
      const place = run.items.findIndex((item) => item.id === id);
      if (place < 0)
        throw new Error(`This page does not hold the item ${id}. svep view has them all.`);
      const { calls, blocks } = run.transcripts;
      const own = Object.hasOwn(calls, id) ? calls[id] : [];
      return {
        item: run.items[place],
        calls: run.order.indexOf(place) < run.transcribed ? own : null,
        blocks,
      };
    },
  };
}

function decompressed(piece) {
  const bytes = Uint8Array.from(atob(piece), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).arrayBuffer();
}

/** The positions of the items that hold all the words, and have a cell with all the values. */
function select(run, { q, sort, ...values }) {
  const words = searchWords(q);
  const groups = Object.entries(values).map(([facet, value]) => {
    if (!run.groups[facet]) throw new Error(`This run has no filter called ${facet}.`);
    return new Set(Object.hasOwn(run.groups[facet], value) ? run.groups[facet][value] : []);
  });
  const isSelected = (place) => {
    const item = run.items[place];
    const hasValues = (_, cell) =>
      groups.every((group) => group.has(place * item.cells.length + cell));
    return item.cells.some(hasValues) && words.every((word) => searched(item).includes(word));
  };
  const found = (sort ? [...run.items.keys()] : run.order).filter(isSelected);
  return sort && sort !== "file" ? sorted(found, run.items, sort, values.variant) : found;
}

function searched(item) {
  const values = () =>
    [item.input, ...item.cells.map((cell) => cell.results)].flatMap(Object.values);
  const isText = (value) => typeof value === "string" || typeof value === "object";
  item.searched ??= [item.id, item.truth, ...values().filter(isText)]
    .map((it) => text(it))
    .join("\n")
    .toLowerCase();
  return item.searched;
}

/** By one variant's value of a metric, or by the sum of all. Items with none come last. */
function sorted(places, items, sort, variant) {
  const [metric, sign] = sort.startsWith("-") ? [sort.slice(1), 1] : [sort, -1];
  const key = (place) => {
    const { metrics } = items[place];
    const values = (variant ? [metrics[variant]] : Object.values(metrics)).map(
      (own) => own?.[metric],
    );
    const known = values.filter((value) => value !== undefined);
    return known.length ? sign * sum(known) : Number.MAX_VALUE;
  };
  const keys = new Map(places.map((place) => [place, key(place)]));
  return places.sort((a, b) => keys.get(a) - keys.get(b));
}
