// Any of the run's tables, a page at a time.

import { address } from "../shared/address.js";
import { h, select } from "../shared/dom.js";
import { counted, start, text } from "../shared/format.js";
import { pager } from "../shared/pager.js";
import { sheet } from "./sheet.js";

const PAGE_SIZE = 50;
const LONGEST = 70;

/** The query has the table's `name`, an `offset`, and perhaps the one `item` whose rows are wanted. */
export async function tables(run, query) {
  const { name = run.tables[0], item, offset = 0 } = query;
  const { columns, rows, matches } = await run.get("table", {
    name,
    item,
    offset,
    limit: PAGE_SIZE,
  });
  const here = (changes) =>
    address(run.name, "tables", { ...query, offset: undefined, ...changes });
  const column = (title) => ({
    name: title,
    isNumber: rows.some((row) => typeof row[title] === "number"),
    cell: ({ [title]: value }) =>
      title === "item_id" && run.has_items
        ? h("a", { href: address(run.name, "item", { id: value }) }, value)
        : shown(value),
  });
  const isNarrowed = item !== undefined && columns.includes("item_id");
  return h(
    "div",
    h(
      "div.filters",
      select("Table", run.tables, name, (chosen) => location.assign(here({ name: chosen }))),
      isNarrowed && h("a.button", { href: here({ item: undefined }) }, "Of all items"),
    ),
    h("p.count", counted(matches, "row"), isNarrowed && ` of the item ${item}`),
    sheet(columns.map(column), rows, "wide.raw"),
    pager({
      offset: Number(offset),
      size: PAGE_SIZE,
      count: matches,
      onturn: (to) => location.assign(here({ offset: to })),
    }),
  );
}

function shown(value) {
  if (typeof value === "number" && !Number.isInteger(value))
    return String(Number(value.toPrecision(6)));
  const whole = text(value, 2);
  return whole.length > LONGEST
    ? h("details", h("summary", start(whole, LONGEST)), h("pre", whole))
    : whole;
}
