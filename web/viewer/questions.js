// The questions that a run has for a person. An answer is stored at once, and nothing is run.

import { address, reload } from "../shared/address.js";
import { caution, fill, h } from "../shared/dom.js";
import { counted, facts, words } from "../shared/format.js";
import { pager } from "../shared/pager.js";
import { resumeCommand } from "./command.js";
import { nameField } from "./name.js";

const PAGE_SIZE = 20;
/** After a choice, marks that a text must follow it. */
const TEXT = " TEXT";

export async function questions(run, query) {
  const offset = Number(query.offset ?? 0);
  const load = () => run.get("questions", { offset, limit: PAGE_SIZE });
  const [first, name, status] = [await load(), nameField(), h("div", { role: "status" })];
  const drawStatus = ({ open, answered }) =>
    fill(
      status,
      h("h1", open ? counted(open, "open question") : "Nothing is waiting for a person"),
      answered > 0 &&
        h(
          "p.callout.finding",
          `${counted(answered, "answer is", "answers are")} stored. The run goes on, and may spend, with `,
          resumeCommand(run),
        ),
    );
  let answeredHere = 0;
  const send = async (question, answer) => {
    const by = name.read();
    const stored =
      by && (await run.post("answers", { question_id: question.question_id, answer, by }));
    if (stored) answeredHere++;
    // That the count cannot be had does not undo the answer.
    await load().then(drawStatus, () => {});
    return stored;
  };
  drawStatus(first);
  // An answered question leaves the list, and those after it move up.
  const onturn = (to) => {
    const next = to > offset ? to - answeredHere : to;
    if (next === offset) reload();
    else location.assign(address(run.name, "questions", { offset: next }));
  };
  return h(
    "div.narrow",
    status,
    first.open > 0 && h("div.filters", name.element),
    first.questions.map((question) => card(run, question, send)),
    pager({ offset, size: PAGE_SIZE, count: first.open, onturn }),
  );
}

function card(run, question, send) {
  const choices = question.choices.split(" | ");
  const decisions = [...new Set(choices.map((choice) => choice.replace(TEXT, "")))];
  const takingText = decisions.filter((it) => choices.includes(it + TEXT));
  const label = `Your text, for ${takingText.join(" or ")}`;
  const [box, problem] = [
    h("textarea", { rows: 2, "aria-label": label, placeholder: label }),
    h("div"),
  ];
  const answer = async (decision) => {
    try {
      const stored = await send(question, `${decision} ${box.value}`);
      if (stored)
        fill(
          form,
          h(
            "p.callout.finding",
            facts(`Stored: ${stored.decision}`, stored.text, `by ${stored.by}`),
          ),
        );
    } catch (error) {
      fill(problem, caution("Not stored.", error.message));
    }
  };
  const buttons = decisions.map((it) => h("button", { onclick: () => answer(it) }, words(it)));
  const form = h("div.answer", takingText.length > 0 && box, h("div", buttons), problem);
  const item = h(
    "a",
    { href: address(run.name, "item", { id: question.item_id }) },
    question.item_id,
  );
  return h(
    "section.side",
    h("header", h("h2", words(question.kind), ": ", item), h("small", question.variant)),
    h("pre", question.question),
    form,
  );
}
