// A run under way: how far it has come, what it has cost, and its latest replies.

import { address, reload } from "../shared/address.js";
import { caution, fill, h } from "../shared/dom.js";
import { amount, counted, facts, number, sum, words } from "../shared/format.js";
import { mishap } from "../shared/marks.js";
import { resumeCommand } from "./command.js";
import { sheet } from "./sheet.js";

const POLL_MS = 1000;
/** The pace is that of so many of the latest looks. */
const LOOKS = 30;
const OUTCOMES = ["done", "stopped", "failed", "skipped"];

export async function live(run) {
  const element = h("div.live");
  let looks = [];

  async function look() {
    const now = await run.get("live");
    // Its state and tables change when it ends, which the bar at the top must show too.
    if (run.state === "running" && !now.is_running) return reload();
    if (now.is_running) run.state = "running";
    const finished = sum(run.variants.map((name) => count(now.variants[name], OUTCOMES)));
    looks = now.is_behind ? [] : [...looks.slice(-LOOKS), { finished, at: Date.now() }];
    // Redrawing under a reader's keyboard or selection would take it away.
    const isInUse = element.contains(document.activeElement) || !getSelection().isCollapsed;
    if (!isInUse) fill(element, page(run, now, finished, looks));
    setTimeout(again, now.is_behind ? 0 : POLL_MS);
  }

  function again() {
    if (element.isConnected)
      look().catch((error) => element.prepend(caution("No longer live.", error.message)));
  }

  await look();
  return element;
}

function count(tally, statuses) {
  return sum(statuses.map((status) => tally?.cells[status] ?? 0));
}

function page(run, now, finished, looks) {
  const tallies = Object.entries(now.variants).map(([name, tally]) => ({ name, ...tally }));
  const planned = now.planned_cells ?? (sum(Object.values(run.cells)) || null);
  const total = (part) => sum(tallies.map((tally) => tally[part] ?? 0));
  const isPriced = tallies.some((tally) => tally.cost_usd !== null);
  const unpriced =
    total("unpriced") > 0 && `${counted(total("unpriced"), "reply", "replies")} of unknown cost`;
  const tile = (label, value, detail) =>
    h("div", h("span", label), h("b", value), h("small", detail));
  return [
    h("h1", state(run, now)),
    !now.is_running && next(run),
    planned &&
      h("progress", {
        max: planned,
        value: Math.min(finished, planned),
        "aria-label": "Cells finished",
      }),
    h(
      "div.tiles",
      tile(
        "Cells finished",
        number(finished),
        facts(planned && `of ${number(planned)}`, now.is_running && timeLeft(looks, planned)),
      ),
      tile("Cost so far", isPriced ? amount(total("cost_usd"), "usd") : "unknown", unpriced),
      tile(
        "Tokens so far",
        number(total("tokens")),
        `in ${counted(total("replies"), "reply", "replies")}`,
      ),
    ),
    sheet(variantColumns(tallies), tallies),
    now.latest.length > 0 && [h("h2", "The latest replies"), sheet(replyColumns(run), now.latest)],
  ];
}

function state(run, now) {
  if (now.is_behind) return "Reading the journal…";
  if (now.is_running) return "Running";
  return run.state === "completed" ? "Finished" : "Not running";
}

function next(run) {
  const questions = h("a", { href: address(run.name, "questions") }, "It waits for a person.");
  if (run.state === "waiting" && run.has_questions) return h("p.callout.finding", questions);
  if (run.state === "completed")
    return h(
      "p.callout.finding",
      h("a", { href: address(run.name, "overview") }, "See what it found"),
    );
  return h(
    "p.callout.caution",
    "The run is unfinished. This continues it, and pays only for missing calls: ",
    resumeCommand(run),
  );
}

function timeLeft(looks, planned) {
  const [first, last] = [looks[0], looks.at(-1)];
  if (!planned || !first || last.finished === first.finished) return null;
  const seconds =
    ((planned - last.finished) * (last.at - first.at)) / (last.finished - first.finished) / 1000;
  return `about ${seconds < 90 ? `${Math.ceil(seconds)} s` : `${number(Math.round(seconds / 60))} min`} left`;
}

function variantColumns(tallies) {
  const figure = (name, value) => ({ name, isNumber: true, cell: (tally) => number(value(tally)) });
  const statuses = [...OUTCOMES, "waiting"].filter(
    (it) => it === "done" || tallies.some((tally) => tally.cells[it]),
  );
  return [
    { name: "Variant", cell: (tally) => tally.name },
    ...statuses.map((status) => figure(words(status), (tally) => count(tally, [status]))),
    figure("Replies", (tally) => tally.replies),
    figure("Errors", (tally) => tally.errors),
    figure("Tokens", (tally) => tally.tokens),
    { name: "Cost", isNumber: true, cell: (tally) => amount(tally.cost_usd, "usd") },
  ];
}

function replyColumns(run) {
  return [
    {
      name: "Item",
      cell: ({ item_id: id }) =>
        h("a", { href: address(run.name, "item", { id }), "data-row": true }, id),
    },
    { name: "Variant", cell: (reply) => reply.variant },
    { name: "The end of the reply", cell: (reply) => [mishap(reply), reply.ending] },
  ];
}
