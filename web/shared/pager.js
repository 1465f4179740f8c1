// Going from page to page of a long list.

import { h } from "./dom.js";
import { number } from "./format.js";
import { shortcut } from "./keys.js";

/** The buttons under a list of `count` rows, or nothing if they fit on one page. */
export function pager({ offset, size, count, onturn }) {
  if (count <= size) return null;
  const end = Math.min(offset + size, count);
  const button = (label, key, to, disabled) =>
    h("button", { ...shortcut(key), disabled, onclick: () => onturn(to) }, label);
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    button("Previous", "p", Math.max(0, offset - size), offset === 0),
    h("span", `${number(offset + 1)} to ${number(end)} of ${number(count)}`),
    button("Next", "n", end, end === count),
  );
}
