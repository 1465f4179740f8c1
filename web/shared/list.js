// A run's items, a page at a time, with the variants side by side.
//
// A `source` is a run as the report or the viewer has it: `name`, `variants`, `nodes`, and the
// functions `choices()`, `items(query)` and `item(id)`, which answer as the API of those names does.

import { address, known } from "./address.js";
import { caution, fill, h, keepingFocus, latestOnly } from "./dom.js";
import { filters } from "./filters.js";
import { amount, counted, ending, number, start, text } from "./format.js";
import { caption, chip, pair, sign, telling, tone, verdict } from "./marks.js";
import { pager } from "./pager.js";
import { excerpt, highlight, searchWords } from "./search.js";

const FIRST_FIELDS = 4;

/** In the query, `at` is the position of the row that the reader was last at. */
export async function itemList(source, first, size) {
  const choices = await source.choices();
  const [controls, status, rows] = [h("div"), h("p.count", { role: "status" }), h("div")];
  const element = h("div.list", controls, status, rows);
  let query = first;

  const load = ({ at, ...asked }) => source.items({ ...asked, offset: pageOf(at), limit: size });
  const pageOf = (at = 0) => at - (at % size);
  const update = latestOnly(load, draw, (error) => {
    fill(status);
    fill(rows, caution("These items cannot be listed.", error.message));
  });

  async function change(changes, { isTyping } = {}) {
    query = Object.fromEntries(known({ ...query, at: undefined, ...changes }));
    history[isTyping ? "replaceState" : "pushState"](
      null,
      "",
      address(source.name, "items", query),
    );
    if (!isTyping) drawControls();
    element.ariaBusy = true;
    await update(query);
    element.ariaBusy = false;
    focusRow(element);
  }

  function drawControls() {
    // The search box changes the query without a redraw, so `q` is named for Clear to find it.
    keepingFocus(() => fill(controls, filters(choices, { q: undefined, ...query }, change)));
  }

  function draw({ total, matches, items }) {
    const offset = pageOf(query.at);
    const measure = choices.measures.find(({ name }) => name === query.sort?.replace(/^-/, ""));
    const words = searchWords(query.q);
    const entry = (item, place) => {
      const at = String(offset + place);
      const link = {
        href: address(source.name, "item", { ...query, id: item.id, at }),
        "data-row": true,
        "aria-current": at === query.at && "true",
        onclick: () =>
          history.replaceState(null, "", address(source.name, "items", { ...query, at })),
      };
      return h("li", h("a.row", link, row(item, source.variants, measure, words)));
    };
    const all = counted(total, "item");
    fill(
      status,
      matches === total
        ? all
        : `${number(matches)} of ${all} ${matches === 1 ? "matches" : "match"}`,
    );
    fill(
      rows,
      highlight(h("ol.rows", items.map(entry)), words),
      pager({ offset, size, count: matches, onturn: (at) => change({ at: String(at) }) }),
    );
  }

  drawControls();
  await update(query);
  return element;
}

/** Goes to the row that the reader was last at, and says whether there is one. */
export function focusRow(list) {
  const last = list.querySelector(".row[aria-current]");
  last?.focus({ preventScroll: true });
  last?.scrollIntoView({ block: "center" });
  return Boolean(last);
}

function row(item, variants, measure, words) {
  const byVariant = Object.groupBy(item.cells, (cell) => cell.variant);
  const shown = { fields: tellingFields(item), letters: variants.length > 2 ? 70 : 160, words };
  const figure = (variant) => {
    const value = item.metrics[variant]?.[measure?.name];
    return value !== undefined && amount(value, measure.unit);
  };
  return [
    h(
      "div.subject",
      h("code", item.id),
      h("p", excerpt(text(item.input.text), words, 150) ?? start(caption(item), 220)),
      item.truth !== null && h("span.truth", "Truth: ", h("b", ending(item.truth, 60))),
    ),
    h(
      "div.outputs",
      variants.map((name) => output(name, byVariant[name] ?? [], figure(name), shown)),
    ),
  ];
}

/** Of a pipeline's results, those that the variants differ in, and then its first. */
function tellingFields({ cells }) {
  const differing = new Set(cells.flatMap((cell) => cell.differing));
  const all = [...new Set(cells.flatMap((cell) => Object.keys(cell.results)))];
  return all.filter((name, place) => place < FIRST_FIELDS || differing.has(name));
}

function output(variant, repeats, figure, shown) {
  const cell = telling(repeats);
  if (!cell) return h("div.output", h("small", variant));
  return h(
    `div.output.${tone(cell)}`,
    h(
      "small",
      h("span", variant),
      repeats.length > 1 && repeats.slice(0, 12).map(sign),
      figure && h("b", figure),
    ),
    verdict(cell),
    h("p", cell.reason ? start(cell.reason, 120) : summary(cell, shown)),
    cell.checks.length > 0 && h("div.chips", cell.checks.map(chip)),
  );
}

/** The end of a lone result, or each of several by name. */
function summary({ results, parsed, differing }, { fields, letters, words }) {
  if (fields.length === 1) {
    const whole = text(results[fields[0]]);
    return whole.trim() !== parsed && (excerpt(whole, words, letters) ?? ending(whole, letters));
  }
  const known = fields.filter((name) => name in results);
  return known.map((name) => pair(name, start(text(results[name]), 40), differing.includes(name)));
}
