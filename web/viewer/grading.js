// Grading a random sample, one output at a time, with nothing to tell whose it is.

import { address, reload } from "../shared/address.js";
import { caution, fill, h, select } from "../shared/dom.js";
import { number, text, words } from "../shared/format.js";
import { input } from "../shared/item.js";
import { shortcut } from "../shared/keys.js";
import { resumeCommand } from "./command.js";
import { nameField } from "./name.js";

const SIZES = ["100", "200", "500", "1000", "2000"];

/** The query has the `metric`, the sample's `size`, and the position `at` of an output to go back to. */
export async function grading(run, query) {
  const { metrics, metric, grades, output } = await run.get("sample", query);
  const here = (changes) => address(run.name, "grade", { ...query, at: undefined, ...changes });
  const menu = (label, key, names, chosen) =>
    select(label, names, chosen, (it) => location.assign(here({ [key]: it })));
  const [name, problem] = [nameField(), h("div")];
  const graded = grades.filter(Boolean).length;

  async function store(grade) {
    const [by, { at, fingerprint }] = [name.read(), output];
    if (!by) return;
    // A second key press must not grade the same output again.
    controls.inert = true;
    try {
      await run.post("grades", { metric: metric.name, at, fingerprint, grade, by });
      history.replaceState(null, "", here({}));
      reload();
    } catch (error) {
      controls.inert = false;
      fill(problem, caution("Not stored.", error.message));
    }
  }

  const controls = output && h("div.answer", metric.is_rate ? yesOrNo(store) : aNumber(store));
  const before = (output?.at ?? grades.length) - 1;
  return h(
    "div.narrow",
    h(
      "div.filters",
      name.element,
      metrics.length > 1 &&
        menu(
          "Grade for",
          "metric",
          metrics.map((it) => it.name),
          metric.name,
        ),
      menu("Sample of", "size", SIZES, query.size),
    ),
    h("progress", { max: grades.length, value: graded, "aria-label": "Graded" }),
    h(
      "nav.steps",
      h("span", { role: "status" }, `${number(graded)} of ${number(grades.length)} graded`),
      h(
        "a.button",
        { href: before >= 0 && here({ at: before }), ...shortcut("k", "ArrowLeft") },
        "Previous",
      ),
    ),
    output && [
      h("h1", metric.question ?? `${words(metric.name)}?`),
      output.input.title && h("p", h("b", text(output.input.title))),
      input(output),
      h(
        "section.side",
        h(
          "header",
          h("h2", `Output ${number(output.at + 1)}`),
          grades[output.at] && h("small", `graded ${grades[output.at]}`),
        ),
        h("pre.reply", output.text),
      ),
      controls,
      problem,
    ],
    !output && h("h1", "All are graded"),
    graded > 0 &&
      h(
        "p.note",
        "Each grade is stored at once. To correct the figures by them: ",
        resumeCommand(run),
      ),
  );
}

function yesOrNo(store) {
  const button = (grade) =>
    h("button", { ...shortcut(grade[0]), onclick: () => store(grade) }, words(grade));
  return h("div", button("yes"), button("no"));
}

function aNumber(store) {
  const box = h("input", {
    type: "number",
    step: "any",
    required: true,
    "aria-label": "Grade",
    "data-first": true,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    store(box.value);
  };
  return h("form", { onsubmit }, box, " ", h("button", "Store"));
}
