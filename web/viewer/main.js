// The viewer: from an address to a view, under the bar that leads to the others.

import { address, current, scrollToAddress } from "../shared/address.js";
import { failure, fill, h, keepingFocus, latestOnly } from "../shared/dom.js";
import { itemPage } from "../shared/item.js";
import { listenForKeys, shortcut } from "../shared/keys.js";
import { focusRow, itemList } from "../shared/list.js";
import { get, openRun } from "./api.js";
import { grading } from "./grading.js";
import { live } from "./live.js";
import { diff, overview } from "./overview.js";
import { pipeline } from "./pipeline.js";
import { questions } from "./questions.js";
import { runs } from "./runs.js";
import { tables } from "./tables.js";

const PAGE_SIZE = 50;

/** A run's views. One with a label has a tab, in a run that `has` something for it. */
const VIEWS = {
  live: { label: "Live", has: (run) => run.state !== "completed", draw: live },
  overview: { label: "Overview", has: (run) => run.published_at, draw: overview },
  items: {
    label: "Items",
    has: (run) => run.has_items,
    draw: (run, query) => itemList(run, query, PAGE_SIZE),
  },
  item: { under: "items", draw: itemPage },
  graph: { label: "Graph", has: (run) => run.has_items, draw: pipeline },
  questions: { label: "Questions", has: (run) => run.has_questions, draw: questions },
  grade: { label: "Grade", has: (run) => run.has_checks, draw: grading },
  tables: { label: "Tables", has: (run) => run.published_at, draw: tables },
};

const [top, main] = [document.querySelector(".top"), document.querySelector("main")];

async function load({ run: name, view, query }) {
  main.ariaBusy = true;
  if (!name) return { page: await (view === "diff" ? diff : runs)(query) };
  const run = await openRun(name);
  const usual = run.state === "running" || !run.published_at ? "live" : "overview";
  const shown = Object.hasOwn(VIEWS, view) ? view : usual;
  return { run, shown, page: await VIEWS[shown].draw(run, query).catch(failure) };
}

function show({ run, shown, page }) {
  document.title = [run?.name, shown, "svep"].filter(Boolean).join(" · ");
  const home = { href: address(null, "runs"), ...shortcut("0") };
  fill(
    top,
    h("a.home", home, h("b", "svep"), "Runs"),
    run && [h("span.run", run.name), tabs(run, shown)],
  );
  keepingFocus(() => fill(main, page));
  main.ariaBusy = false;
  if (!focusRow(main)) scrollToAddress();
  main.querySelector("[data-first]")?.focus();
}

function tabs(run, shown) {
  const tab = ([view, { label }], place) => {
    const isCurrent = view === (VIEWS[shown].under ?? shown);
    const link = { href: address(run.name, view), "aria-current": isCurrent && "page" };
    return h("a", { ...link, ...shortcut(place + 1) }, label);
  };
  const offered = Object.entries(VIEWS).filter(([, { has }]) => has?.(run));
  return h("nav.tabs", { "aria-label": "Views" }, offered.map(tab));
}

const route = latestOnly(load, show, (error) => show({ page: failure(error) }));

/** With only one run there is nothing to choose from. */
async function openOnlyRun() {
  const listed = await get("runs").catch(() => null);
  if (listed?.runs.length === 1) history.replaceState(null, "", address(listed.runs[0].name, ""));
}

if (!location.hash) await openOnlyRun();
listenForKeys();
addEventListener("hashchange", () => route(current()));
route(current());
