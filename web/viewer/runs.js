// All the runs: a metric over time, their list, and a choice of two to compare.

import { address } from "../shared/address.js";
import { caution, h, select } from "../shared/dom.js";
import { amount, counted, number, sum } from "../shared/format.js";
import { pair } from "../shared/marks.js";
import { get } from "./api.js";
import { sheet } from "./sheet.js";
import { trend } from "./trend.js";

/** The metric that is shown first: the first of these that there is. */
const TELLING = [
  (it) => it.metric === "accuracy",
  (it) => it.is_check,
  (it) => it.metric === "tokens_per_item",
];
const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** The query narrows them to a `pipeline` and to a text `q` in their names, and picks the `metric`. */
export async function runs(query) {
  const listed = await get("runs");
  const go = (changes) => location.assign(address(null, "runs", { ...query, ...changes }));
  const pipelines = [...new Set(listed.runs.map((run) => run.pipeline))];
  const shown = listed.runs.filter(
    ({ pipeline, name }) =>
      pipeline === (query.pipeline ?? pipeline) && name.includes(query.q ?? ""),
  );
  const metrics = [
    ...new Map(shown.flatMap((run) => run.metrics).map((it) => [it.metric, it])).values(),
  ];
  const metric =
    [(it) => it.metric === query.metric, ...TELLING].map((is) => metrics.find(is)).find(Boolean) ??
    metrics[0];
  const named = h("input", {
    type: "search",
    value: query.q,
    "data-key": "/",
    onchange: ({ target }) => go({ q: target.value || undefined }),
  });
  const choice = pairChoice();
  return h(
    "div",
    h("h1", counted(shown.length, "run")),
    listed.unreadable.map((reason) => caution("A run cannot be read.", reason)),
    h(
      "div.filters",
      h("label.field", h("span", "Name"), named),
      pipelines.length > 1 &&
        select("Pipeline", [[undefined, "any"], ...pipelines], query.pipeline, (pipeline) =>
          go({ pipeline }),
        ),
      metric &&
        select(
          "Metric",
          metrics.map((it) => [it.metric, it.label]),
          metric.metric,
          (name) => go({ metric: name }),
        ),
    ),
    metric && trend(shown.toReversed(), metric),
    shown.length > 1 &&
      h(
        "p.choice",
        choice.button,
        h("span.note", "Tick two runs to see what changed, item by item."),
      ),
    sheet(columns(metric, choice), shown),
  );
}

function columns(metric, choice) {
  const link = (run) => h("a", { href: address(run.name, ""), "data-row": true }, run.name);
  const figure = ({ variant, estimate, unit }) => pair(variant, amount(estimate, unit));
  const figures = (run) => run.metrics.filter((it) => it.metric === metric.metric).map(figure);
  return [
    { name: "Run", cell: (run) => [choice.box(run), link(run)] },
    { name: "Started", cell: (run) => MOMENT.format(new Date(run.started_at)) },
    { name: "Pipeline", cell: (run) => run.pipeline },
    { name: "State", cell: state },
    {
      name: "Cells",
      isNumber: true,
      cell: (run) => run.published_at && number(sum(Object.values(run.cells))),
    },
    ...(metric ? [{ name: metric.label, cell: figures }] : []),
  ];
}

function state(run) {
  const kind = { completed: "", running: "good" }[run.state] ?? "odd";
  return [
    h(`span.chip.${kind}`, run.state),
    run.cells.failed && h("span.chip.bad", `${number(run.cells.failed)} failed`),
  ];
}

/** Boxes of which the latest two stay ticked, and the button that compares those. */
function pairChoice() {
  const ticked = new Map();
  const button = h("a.button", "Compare");
  const onchange = (run, { target }) => {
    if (target.checked) ticked.set(run, target);
    else ticked.delete(run);
    if (ticked.size > 2) ticked.values().next().value.click();
    const [old, recent] = [...ticked.keys()].sort(
      (a, b) => new Date(a.started_at) - new Date(b.started_at),
    );
    if (recent) button.href = address(null, "diff", { old: old.name, new: recent.name });
    else button.removeAttribute("href");
  };
  const box = (run) =>
    h("input", {
      type: "checkbox",
      "aria-label": `Compare ${run.name}`,
      disabled: !run.metrics.length,
      onchange: (event) => onchange(run, event),
    });
  return { box, button };
}
