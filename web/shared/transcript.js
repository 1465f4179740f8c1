// A cell's calls: each prompt in its blocks, the tool turns and retries, and the whole reply.

import { fill, h } from "./dom.js";
import { counted, ending, facts, number, spend, start, text } from "./format.js";
import { mishap } from "./marks.js";

/** With more calls than this, each is opened by the reader. */
const MOST_OPEN = 3;
/** Laying out a block longer than this takes a moment, so it waits for a click. */
const LONGEST_BLOCK = 20_000;
const SPEAKERS = { system: "System", user: "User", assistant: "Assistant", tool: "Tool result" };

/** A reader who folds one prompt away gets the next item's folded too. */
let arePromptsOpen = true;

export function transcript(calls, blocks, { isOpen }) {
  const before = new Map();
  const entry = (call) => {
    const conversation = JSON.stringify([call.node, call.part, call.round, call.run]);
    const earlier = before.get(conversation);
    before.set(conversation, call);
    const body = () => exchange(call, earlier, blocks);
    if (calls.length === 1 && isOpen) return h("div.call", body());
    return folded("details.call", heading(call), body, isOpen && calls.length <= MOST_OPEN);
  };
  return calls.map(entry);
}

/** A prompt as one text, for comparing it with another. */
export function promptText({ messages }, blocks) {
  const piece = ([name, hash]) => (isAttached(name) ? `[${name} ${hash}]` : blocks[hash]);
  return messages
    .map((it) => `${SPEAKERS[it.speaker]}: ${it.blocks.map(piece).join("")}`)
    .join("\n\n");
}

/** Its body is built when it is first opened. */
function folded(selector, summary, body, open) {
  const content = h("div", open && body());
  const ontoggle = () => content.hasChildNodes() || fill(content, body());
  return h(selector, { open, ontoggle }, h("summary", summary), content);
}

function heading(call) {
  const counters = ["round", "run", "attempt", "turn"].filter((name) => call[name] > 1);
  const tools = call.tool_calls.map(({ name }) => `${name}(…)`).join(" ");
  return [
    h("b", call.node),
    h("span", facts(call.part, ...counters.map((name) => `${name} ${call[name]}`))),
    mishap(call),
    !call.used && h("span.chip", "not used"),
    h("small", tools || (parse(call.reply) ? start : ending)(call.reply, 70)),
  ];
}

function exchange(call, earlier, blocks) {
  const seconds = call.latency_ms && call.latency_ms / 1000;
  const about = spend({ usd: call.cost_usd, tokens: call.output_tokens, seconds });
  return [
    prompt(call, earlier, blocks),
    h("h3", "Reply", h("small", facts(call.model, about))),
    call.reply && reply(call.reply),
    call.tool_calls.map(toolCall),
    call.outcome !== "ok" &&
      h("pre.reason", call.error ?? `No reply is recorded (${call.outcome}).`),
  ];
}

/** A reply that is all JSON is set out for reading, with the text as it came one click away. */
function reply(whole) {
  const value = parse(whole);
  if (!value) return h("pre.reply", whole);
  const raw = folded("details.earlier", "As it came", () => h("pre", whole));
  return [h("pre.reply.json", text(value, 2)), raw];
}

/** The list or object that a text is, with its numbers kept as they were written. */
function parse(whole) {
  const exact = (_, value, about) =>
    typeof value === "number" && about ? JSON.rawJSON(about.source) : value;
  try {
    return /^\s*[[{]/.test(whole) && JSON.parse(whole, exact);
  } catch {
    return false;
  }
}

function prompt(call, earlier, blocks) {
  const repeated = sharedMessages(call, earlier);
  const messages = (from, to) => call.messages.slice(from, to).map((it) => message(it, blocks));
  const onclick = ({ currentTarget }) => {
    arePromptsOpen = !currentTarget.parentElement.open;
  };
  return h(
    "details.asked",
    { open: arePromptsOpen },
    h("summary", { onclick }, "Prompt", h("small", counted(call.prompt_tokens, "token"))),
    repeated > 0 &&
      folded("details.earlier", `${counted(repeated, "message")} as before`, () =>
        messages(0, repeated),
      ),
    repeated < call.messages.length && h("div.prompt.scrolls", { tabindex: 0 }, messages(repeated)),
  );
}

/** How many messages at the start of a prompt the conversation's last call has shown, its reply included. */
function sharedMessages({ messages }, earlier) {
  const isSame = (it, place) => JSON.stringify(it) === JSON.stringify(messages[place]);
  if (!earlier?.messages.every(isSame)) return 0;
  const count = earlier.messages.length;
  return count + Number(messages[count]?.speaker === "assistant");
}

function message({ speaker, blocks: cited, tool_calls = [] }, blocks) {
  const pieces = cited.map(([name, hash]) => block(name, blocks[hash]));
  return h("div.message", h("small", SPEAKERS[speaker]), pieces, tool_calls.map(toolCall));
}

function block(name, content) {
  const piece = (body) => h("div.block", h("small", { title: name }, name), body);
  if (name.startsWith("image/") && content.startsWith("data:image/")) {
    return piece(h("img", { src: content, alt: "An image in the prompt" }));
  }
  if (isAttached(name))
    return piece(h("em", `An attached file of ${number((content.length * 3) / 4000)} kB`));
  if (content.length > LONGEST_BLOCK)
    return piece(folded("details", counted(content.length, "character"), () => h("pre", content)));
  return content.trim() && piece(h("pre", content.replace(/^\n+|\s+$/g, "")));
}

function isAttached(name) {
  return name.startsWith("image/") || name === "application/pdf";
}

function toolCall({ name, arguments: given }) {
  return h("pre.tool", h("b", name), `(${given})`);
}
