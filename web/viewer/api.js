// Asking the server. docs/api.md says what it answers.

import { address, known } from "../shared/address.js";
import { h } from "../shared/dom.js";

const token = new URLSearchParams(location.search).get("token");

export function get(path, query = {}) {
  return send(`${path}?${new URLSearchParams(known(query))}`, {});
}

export function post(path, body) {
  return send(path, { method: "POST", body: JSON.stringify(body) });
}

async function send(path, request) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`/api/${path}`, { ...request, headers }).catch(() => {
    throw new Error("The viewer does not answer. If it has ended, start svep view again.");
  });
  if (response.ok) return response.json();
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

/** A run with what the server says of it. It is a `source` for the views that the report shares. */
export async function openRun(name) {
  const asking = askingOf(name);
  const about = await get(`runs/${encodeURIComponent(name)}`);
  const rowsOf = (item) =>
    h("a", { href: address(name, "tables", { name: "cells", item }) }, "Rows");
  return {
    ...about,
    ...asking,
    sibling: askingOf,
    moreOf: (about.published_at && rowsOf) || undefined,
  };
}

function askingOf(name) {
  const path = (part) => `runs/${encodeURIComponent(name)}/${part}`;
  return {
    get: (part, query) => get(path(part), query),
    post: (part, body) => post(path(part), body),
    choices: () => get(path("choices")),
    items: (query) => get(path("items"), query),
    item: (id) => get(path("item"), { id }),
  };
}
