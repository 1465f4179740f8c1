// The report's script. It lists each run's items where the page has room for them, and opens one
// in place of the page.

import { current, scrollToAddress } from "../shared/address.js";
import { failure, fill, h, keepingFocus, latestOnly } from "../shared/dom.js";
import { itemPage } from "../shared/item.js";
import { listenForKeys } from "../shared/keys.js";
import { focusRow, itemList } from "../shared/list.js";
import { unpack } from "./packed.js";

const PAGE_SIZE = 25;

const [page, opened] = [document.querySelector("main"), h("main", { hidden: true })];
const runs = new Map();

function turnTo(item) {
  keepingFocus(() => fill(opened, item));
  [page.hidden, opened.hidden] = [Boolean(item), !item];
}

function load({ run, view, query }) {
  const source = runs.get(run)?.source;
  if (source && view === "item") return itemPage(source, query);
  if (source && view === "items") return itemList(source, query, PAGE_SIZE);
}

function show(element, { run, view }) {
  turnTo(view === "item" && element);
  if (!element || view === "item") return scrollToAddress();
  const list = fill(runs.get(run).place, element);
  if (!focusRow(list)) list.closest("section").scrollIntoView();
}

const route = latestOnly(load, show, (error) => turnTo(failure(error)));

for (const place of document.querySelectorAll(".browser")) {
  const source = await unpack(place.dataset.run, place.dataset.items);
  runs.set(source.name, { source, place });
  fill(place, await itemList(source, {}, PAGE_SIZE));
}
page.after(opened);
listenForKeys();
addEventListener("hashchange", () => route(current()));
if (location.hash) route(current());
