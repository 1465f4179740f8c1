// How a cell turned out, in a sign and a word, so that colour is never the only cue.

import { h } from "./dom.js";
import { number, start, text } from "./format.js";

const SIGNS = { good: "✓", bad: "✗", odd: "!" };
const TONES = { true: "good", false: "bad", win: "good", loss: "bad" };

/** `good`, `bad`, `odd` for a cell with no result to grade, or "" if nothing is known. */
export function tone(cell) {
  return TONES[cell.correct] ?? (cell.status === "done" && !cell.unread ? "" : "odd");
}

/** Whether the cell is right, and the answer that was read from it or why there is none. */
export function verdict(cell) {
  const trouble = cell.status === "done" ? cell.unread && "unread" : cell.status;
  const said = trouble ? h("em", trouble) : cell.parsed && start(cell.parsed, 80);
  return (said || tone(cell)) && h(`span.verdict.${tone(cell)}`, sign(cell), said);
}

export function sign(cell) {
  const label = { good: "right", bad: "wrong", odd: "no result" }[tone(cell)];
  return (
    label && h(`b.sign.${tone(cell)}`, { role: "img", "aria-label": label }, SIGNS[tone(cell)])
  );
}

/** What a check or a judge said. */
export function chip({ name, value }) {
  const kind = TONES[value] ?? "";
  if (typeof value === "boolean") return h(`span.chip.${kind}`, `${SIGNS[kind]} ${name}`);
  const shown = typeof value === "number" ? number(value) : text(value);
  return h(`span.chip.${kind}`, `${name}: ${shown || "unknown"}`);
}

/** How a call ended, unless that was well. */
export function mishap({ outcome }) {
  return outcome !== "ok" && h("span.chip.bad", outcome.replaceAll("_", " "));
}

/** A value after its name, marked if it differs from the baseline's. */
export function pair(name, value, differs = false) {
  return h("span.pair", `${name} `, h(differs ? "mark" : "b", value), " ");
}

/** Of a variant's repeats, the one that is most worth a look. */
export function telling(cells) {
  const troubled = cells.find((cell) => ["bad", "odd"].includes(tone(cell)));
  return troubled ?? cells.find((cell) => cell.differing.length) ?? cells[0];
}

/** An item's title, or else its text, or else all its columns. */
export function caption({ input }) {
  const pairs = () => Object.entries(input).map(([name, value]) => `${name}: ${text(value)}`);
  return text(input.title) || text(input.text) || pairs().join("\n");
}
