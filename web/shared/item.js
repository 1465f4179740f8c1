// One item: its text, and a card for each variant with its result and the calls behind it.

import { address } from "./address.js";
import { comparison } from "./compare.js";
import { h } from "./dom.js";
import { number, spend, start, text, total, words } from "./format.js";
import { graph } from "./graph.js";
import { shortcut } from "./keys.js";
import { caption, chip, pair, sign, telling, tone, verdict } from "./marks.js";
import { highlight, searchWords } from "./search.js";
import { transcript } from "./transcript.js";

const LONGEST_INLINE = 80;
const LONGEST_TITLE = 200;

/** The query has the item's `id`, the list's filters with the position `at`, and what to `show`. */
export async function itemPage(source, query) {
  const { id, at, show, repeat: asked, a, b, what, ...filter } = query;
  const [found, around, earlier] = await Promise.all([
    source.item(id),
    at !== undefined && source.items({ ...filter, offset: Math.max(0, at - 1), limit: 3 }),
    filter.against && source.sibling(filter.against).item(id),
  ]);
  const { item, calls } = found;
  const repeat = Number(asked ?? telling(item.cells)?.repeat ?? 1);
  const here = (changes) => address(source.name, "item", { ...query, ...changes });
  const sides = [
    ...(earlier ? sidesOf(earlier, source.variants, repeat, ` in ${filter.against}`) : []),
    ...sidesOf(found, source.variants, repeat, ""),
  ].filter(({ variant }) => !earlier || !filter.variant || variant === filter.variant);

  const views = {
    Results: () => h("div.sides", sides.map(card)),
    ...(sides.length > 1 && { Diff: () => comparison(sides, query, here) }),
    ...(source.nodes.length > 1 && calls && { Graph: () => graph(source.nodes, spendsOf(calls)) }),
  };
  const shown = Object.keys(views).find((name) => name.toLowerCase() === show) ?? "Results";
  const tab = (name) => {
    const key = name.toLowerCase();
    const link = { href: here({ show: key }), ...shortcut(key[0]) };
    return h("a", { ...link, "aria-current": name === shown && "page" }, name);
  };
  const page = h(
    "div.item",
    steps(source, { ...filter, at }, around, here),
    h("h1", h("code", item.id), item.input.title && h("span", start(caption(item), LONGEST_TITLE))),
    input(item),
    h(
      "div.bar-of-tabs",
      h("nav.tabs", Object.keys(views).map(tab), source.moreOf?.(id)),
      repeats(item, repeat, here),
    ),
    !calls && h("p.note", "This page has no room for this item's prompts. svep view shows them."),
    views[shown](),
  );
  return highlight(page, searchWords(filter.q));
}

/** The way back to the list, and to the item before and after this one in it. */
function steps(source, list, around, here) {
  const at = Number(list.at);
  const step = (label, keys, by) => {
    const neighbour = around.items[Math.min(at, 1) + by];
    const href = neighbour && here({ id: neighbour.id, at: at + by, repeat: undefined });
    return h("a.button", { href, ...shortcut(...keys) }, label);
  };
  const back = { href: address(source.name, "items", list), ...shortcut("Escape") };
  return h(
    "nav.steps",
    h("a", back, "← Items"),
    around && [
      h("span", `${number(at + 1)} of ${number(around.matches)}`),
      step("Previous", ["k", "ArrowLeft"], -1),
      step("Next", ["j", "ArrowRight"], 1),
    ],
  );
}

/** What an item says: its long texts in full, and its other columns in a line. */
export function input({ id, input: columns, truth }) {
  const isInHeading = ([name, value]) =>
    (name === "title" && text(value).length <= LONGEST_TITLE) || (name !== "text" && value === id);
  const entries = Object.entries(columns).filter((entry) => !isInHeading(entry));
  if (truth) entries.push(["Truth", truth]);
  const isLong = ([name, value]) => name === "text" || text(value).length > LONGEST_INLINE;
  const long = ([name, value]) => labelled(name !== "text" && name, text(value, 2));
  const short = ([name, value]) => pair(name, text(value));
  const inline = entries.filter((entry) => !isLong(entry));
  return h("div.input", entries.filter(isLong).map(long), h("p", inline.map(short)));
}

function labelled(label, body) {
  return h("div.text", label && h("small", label), h("pre.scrolls", { tabindex: 0 }, body));
}

function repeats({ cells }, chosen, here) {
  const groups = Object.entries(Object.groupBy(cells, (cell) => cell.repeat));
  const link = ([repeat, own]) =>
    h(
      "a",
      { href: here({ repeat }), "aria-current": Number(repeat) === chosen && "page" },
      repeat,
      own.map(sign),
    );
  return (
    groups.length > 1 &&
    h("nav.tabs", { "aria-label": "Repeats" }, h("span", "Repeat"), groups.map(link))
  );
}

/** The variants, then whoever else made calls for the item, such as a judge. */
function sidesOf({ item, calls, blocks }, variants, repeat, suffix) {
  const names = new Set([...variants, ...(calls ?? []).map((call) => call.variant)]);
  const side = (variant) => {
    const isOwn = (it) =>
      it.variant === variant && (it.repeat === repeat || !variants.includes(variant));
    const [cell, own] = [item.cells.find(isOwn), (calls ?? []).filter(isOwn)];
    const isAside = !variants.includes(variant);
    return { variant, name: variant + suffix, cell, calls: own, blocks, isAside };
  };
  return [...names].map(side).filter(({ cell, calls: own }) => cell || own.length);
}

function card({ name, cell, calls, blocks, isAside }) {
  const spends = spendsOf(calls);
  const [usd, tokens, seconds] = ["cost_usd", "tokens", "seconds"].map((it) => total(spends, it));
  return h(
    `section.side.${cell ? tone(cell) : ""}.${isAside ? "aside" : ""}`,
    h("header", h("h2", name), cell && verdict(cell), h("small", spend({ usd, tokens, seconds }))),
    cell?.reason && h("pre.reason", cell.reason),
    cell?.checks.map((check) => h("div.check", chip(check), check.reason && h("p", check.reason))),
    cell && results(cell, calls),
    transcript(calls, blocks, { isOpen: !isAside }),
  );
}

/** A lone call's reply is in sight below, and is not shown a second time. */
function results({ results: all, differing }, calls) {
  const isBelow = (value) => calls.length === 1 && calls[0].reply.trim() === text(value).trim();
  const entries = Object.entries(all).filter(([, value]) => !isBelow(value));
  const entry = ([name, value]) =>
    h(
      "div",
      h("dt", words(name)),
      h("dd", h(differing.includes(name) ? "mark" : "span", text(value, 2))),
    );
  return entries.length > 0 && h("dl.results", entries.map(entry));
}

/** What each of the calls that a result rests on came to. */
function spendsOf(calls) {
  const spendOf = ({ node, prompt_tokens, output_tokens, cost_usd, latency_ms }) => {
    const tokens = prompt_tokens + (output_tokens ?? 0);
    return { node, calls: 1, tokens, cost_usd, seconds: latency_ms && latency_ms / 1000 };
  };
  return calls.filter((call) => call.used).map(spendOf);
}
