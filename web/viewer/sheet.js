// A table of the viewer's own, in the markup that the server gives the overview's tables.

import { h } from "../shared/dom.js";

/** A column is `{ name, cell(row), isNumber }`. */
export function sheet(columns, rows, kind = "wide") {
  const aligned = (tag, column) => (column.isNumber ? `${tag}.n` : tag);
  const cell = (row, column) =>
    h(aligned("td", column), { "data-label": column.name }, column.cell(row));
  return h(
    `div.sheet.${kind}`,
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          columns.map((column) => h(aligned("th", column), column.name)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            columns.map((column) => cell(row, column)),
          ),
        ),
      ),
    ),
  );
}
