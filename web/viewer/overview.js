// The two views that the server writes: a run's overview, and the difference between two runs.

import { address } from "../shared/address.js";
import { h } from "../shared/dom.js";
import { get } from "./api.js";

/** The only markup that the viewer takes in. The server escapes it as it does the report. */
function written(html) {
  const element = h("div");
  element.innerHTML = html;
  return element;
}

export async function overview(run) {
  return written((await run.get("overview")).html);
}

export async function diff({ old, new: recent }) {
  const { html } = await get("diff", { old, new: recent });
  const link = (name) => h("a", { href: address(name, "") }, name);
  const swapped = address(null, "diff", { old: recent, new: old });
  return h(
    "div.narrow",
    h("h1", "From ", link(old), " to ", link(recent)),
    h("p.note", h("a", { href: swapped }, "Swap them")),
    written(html),
  );
}
