// The controls above the items: words, a menu for each facet, and the order.

import { known } from "./address.js";
import { h, select } from "./dom.js";
import { words } from "./format.js";

const TYPING_MS = 150;
/** The facets that are always in sight. The others are one click away. */
const MAIN = /^(variant|outcome|change|check\..*|prefer\..*)$/;
const LABELS = { change: "Against the baseline", parsed: "Read as" };

/** `change` is given the parts of the query that the reader has changed. */
export function filters({ facets, measures }, query, change) {
  const menu = (name) => facetMenu(name, facets[name], query[name], change);
  const names = Object.keys(facets).filter((name) => facets[name].length > 1 || name in query);
  const isMain = (name) => MAIN.test(name) || name in query;
  const others = names.filter((name) => !isMain(name));
  const isOffered = (name) => name in facets || ["q", "sort", "at"].includes(name);
  const extras = known(query).filter(([name]) => !isOffered(name));
  const clear = () => change(Object.fromEntries(Object.keys(query).map((it) => [it, undefined])));
  return h(
    "div.filters",
    { role: "search" },
    searchBox(query.q, change),
    names.filter(isMain).map(menu),
    select("Order", orders(measures), query.sort, (sort) => change({ sort })),
    extras.map(([name, value]) => h("span.chip", `${name}: ${value}`)),
    h("button.quiet", { onclick: clear }, "Clear"),
    others.length > 0 && h("details", h("summary", "More filters"), h("div", others.map(menu))),
  );
}

function searchBox(typed, change) {
  let timer;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    const send = () =>
      target.isConnected && change({ q: target.value || undefined }, { isTyping: true });
    timer = setTimeout(send, TYPING_MS);
  };
  const placeholder = 'An id, words, or "a phrase"';
  const box = h("input", { type: "search", value: typed, placeholder, "data-key": "/", oninput });
  return h("label.field.words", h("span", "Search"), box);
}

function facetMenu(name, values, chosen, change) {
  const offered = chosen === undefined || values.includes(chosen) ? values : [...values, chosen];
  const options = [[undefined, "any"], ...offered.map((value) => [value, value || "(none)"])];
  const menu = select(label(name), options, chosen, (value) => change({ [name]: value }));
  menu.classList.toggle("active", chosen !== undefined);
  return menu;
}

function label(facet) {
  const [, kind, name] = facet.match(/^(\w+)\.(.*)$/s) ?? [];
  if (!kind) return LABELS[facet] ?? words(facet);
  return { baseline: `The baseline's ${name}`, result: `Result: ${name}` }[kind] ?? words(name);
}

function orders(measures) {
  const both = ({ name, label }) => [
    [name, `${label}, highest first`],
    [`-${name}`, `${label}, lowest first`],
  ];
  return [
    [undefined, "Disagreements first"],
    ["file", "As in the input"],
    ...measures.flatMap(both),
  ];
}
