// The run's graph, with what each node cost for one variant or for all.

import { address } from "../shared/address.js";
import { h, select } from "../shared/dom.js";
import { amount } from "../shared/format.js";
import { graph } from "../shared/graph.js";
import { sheet } from "./sheet.js";

export async function pipeline(run, { variant }) {
  const [{ nodes, spends: all }, { measures }] = await Promise.all([
    run.get("graph"),
    run.choices(),
  ]);
  const spends = all.filter((it) => it.variant === (variant ?? it.variant));
  const names = [...new Set(all.map((it) => it.variant))];
  const choose = (name) => location.assign(address(run.name, "graph", { variant: name }));
  const itemsOf = (phase, name) => {
    const sort = [`tokens_per_item.${phase}`, "tokens_per_item"].find((it) =>
      measures.some((m) => m.name === it),
    );
    return address(run.name, "items", {
      variant: run.variants.includes(name) ? name : undefined,
      sort,
    });
  };
  const figure = (name, part, unit) => ({
    name,
    isNumber: true,
    cell: (it) => amount(it[part], unit),
  });
  const columns = [
    { name: "Node", cell: (it) => h("a", { href: itemsOf(it.phase, it.variant) }, it.node) },
    { name: "Variant", cell: (it) => it.variant },
    figure("Calls", "calls"),
    figure("Tokens", "tokens"),
    figure("Cost", "cost_usd", "usd"),
  ];
  return h(
    "div",
    h("div.filters", select("Variant", [[undefined, "all"], ...names], variant, choose)),
    !nodes.length &&
      h("p.note", "This run has not kept how its nodes are joined. svep resume adds that."),
    h(
      "div.beside",
      nodes.length + spends.length > 0 &&
        graph(nodes, spends, ([first]) => first && itemsOf(first.phase, variant)),
      spends.length > 0 && sheet(columns, spends),
    ),
  );
}
