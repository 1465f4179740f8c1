// Numbers and texts as a reader wants them.

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const dollars = new Intl.NumberFormat("en", {
  style: "currency",
  currency: "USD",
  maximumSignificantDigits: 2,
  maximumFractionDigits: 2,
  roundingPriority: "morePrecision",
});

export function number(value) {
  return (Math.abs(value) >= 100 ? grouped : significant).format(value);
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

/** One decimal, or as many as keep a rare thing from being rounded to none or to all. */
function percent(value) {
  const isNearAnEnd = Math.min(value, Math.abs(100 - value)) < 0.1;
  return Number(value.toFixed(isNearAnEnd ? 4 : 1));
}

/** A value in one of a metric's units. */
export function amount(value, unit) {
  if (value === null) return "unknown";
  if (unit === "rate") return `${percent(100 * value)}%`;
  if (unit === "usd") return value >= 0.1 ? `$${value.toFixed(2)}` : dollars.format(value);
  if (unit === "seconds") return value < 1 ? `${number(1000 * value)} ms` : `${number(value)} s`;
  return number(value);
}

/** Those of a cost, a count of tokens and a time that are known and above zero. */
export function spend({ usd, tokens, seconds }) {
  return facts(
    usd && amount(usd, "usd"),
    tokens && counted(Math.round(tokens), "token"),
    seconds && amount(seconds, "seconds"),
  );
}

export function facts(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/** The sum of some values, which is unknown if any of them is. */
export function sum(values) {
  return values.some((value) => value == null) ? null : values.reduce((a, b) => a + b, 0);
}

/** The sum of one part of some rows. */
export function total(rows, part) {
  return sum(rows.map((row) => row[part]));
}

/** Any value of a table as text. Lists and objects are indented if there is room. */
export function text(value, indent = 0) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "object") return value === null ? "" : JSON.stringify(value, null, indent);
  return String(value ?? "");
}

/** The start of a text, on one line. */
export function start(whole, most) {
  const letters = Array.from(oneLine(whole.slice(0, 8 * most)));
  return letters.length > most ? `${letters.slice(0, most).join("")}…` : letters.join("");
}

/** The end of a text, on one line. A reply's answer comes last. */
export function ending(whole, most) {
  const letters = Array.from(oneLine(whole.slice(-8 * most)));
  return letters.length > most ? `…${letters.slice(-most).join("")}` : letters.join("");
}

function oneLine(whole) {
  return whole.replace(/\s+/g, " ").trim();
}

/** A name in words: `split_rate` is `Split rate`. */
export function words(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}
