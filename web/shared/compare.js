// Two variants' texts for one item, with what differs marked in each.

import { diff } from "./diff.js";
import { h, select } from "./dom.js";
import { text } from "./format.js";
import { promptText } from "./transcript.js";

const TEXTS = {
  results: ({ cell }) => {
    const entries = Object.entries(cell?.results ?? {});
    const line = ([name, value]) => (entries.length > 1 ? `${name}: ` : "") + text(value, 2);
    return entries.map(line).join("\n");
  },
  replies: ({ calls }) => calls.map((call) => call.reply).join("\n\n"),
  prompts: ({ calls, blocks }) => {
    const openings = calls.filter((call) => call.turn === 1 && call.attempt === 1);
    return openings.map((call) => promptText(call, blocks)).join("\n\n");
  },
};

/** The query names the sides `a` and `b`, and `what` to compare. `here` gives its address with changes. */
export function comparison(sides, query, here) {
  const find = (name, otherwise) => sides.find((side) => side.name === name) ?? otherwise;
  const a = find(query.a, sides[0]);
  const b = find(query.b, sides.find((it) => it !== a && it.variant === query.variant) ?? sides[1]);
  const what = Object.hasOwn(TEXTS, query.what) ? query.what : "results";
  const menu = (label, key, names, chosen) =>
    select(label, names, chosen, (name) => location.assign(here({ [key]: name })));
  const names = sides.map((side) => side.name);
  const stretches = diff(TEXTS[what](a), TEXTS[what](b));
  const column = ({ name }, own) => {
    const stretch = ([kind, words]) => (kind === "same" ? words : kind === own && h(own, words));
    return h("section.side", h("header", h("h2", name)), h("pre", stretches.map(stretch)));
  };
  return h(
    "div.comparison",
    h(
      "div.filters",
      menu("Compare", "what", Object.keys(TEXTS), what),
      menu("Of", "a", names, a.name),
      menu("With", "b", names, b.name),
    ),
    stretches.every(([kind]) => kind === "same") && h("p.note", `Their ${what} are the same.`),
    h("div.sides", column(a, "del"), column(b, "ins")),
  );
}
