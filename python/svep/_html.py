"""How a run shows itself in a notebook. All text is escaped in `tag`, the only maker of markup."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

from ._run import Run

Row = dict[str, Any]

TOKEN_COLUMNS = (
    "variant",
    "phase",
    "calls",
    "counted_tokens",
    "output_tokens",
    "share",
    "cost_usd",
)
UNKNOWN = "\N{EN DASH}"


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, *children: str) -> Markup:
    inner = "".join(child if isinstance(child, Markup) else escape(child) for child in children)
    return Markup(f"<{name}>{inner}</{name}>")


def overview(run: Run) -> str:
    # The classes keep a notebook from reading users' dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(sections(run))}</div>'


def sections(run: Run) -> Iterator[Markup]:
    manifest, tables = run.manifest, run.tables
    yield tag("p", tag("strong", manifest["pipeline"]), " in ", tag("code", str(run.dir)))
    if cells := ", ".join(f"{count:,} {status}" for status, count in manifest["cells"].items()):
        yield tag("p", f"Cells: {cells}.")
    if not manifest["completed"]:
        yield tag("p", tag("strong", "This run is partial. "), "svep.resume continues it.")
    if stand_ins := [variant["name"] for variant in manifest["variants"] if variant["stand_in"]]:
        yield tag("p", f"No language model was called for: {', '.join(stand_ins)}.")

    def rows(name: str) -> list[Row]:
        return run.table(name).to_pylist() if name in tables else []

    variants = [variant["name"] for variant in manifest["variants"]]
    if summary := rows("summary"):
        yield by_variant("Summary, with 95% intervals", summary, "estimate", variants)
    if differences := rows("differences"):
        yield by_variant("Differences from the baseline", differences, "difference", variants[1:])
    if tokens := rows("tokens"):
        lines = ([shown(row[column]) for column in TOKEN_COLUMNS] for row in tokens)
        yield table("Tokens by phase", TOKEN_COLUMNS, lines)
    yield tag("p", f"Tables: {', '.join(tables) or 'none yet'}.")


def by_variant(caption: str, rows: list[Row], column: str, variants: list[str]) -> Markup:
    """A line per metric, and a column per variant."""
    metrics: dict[str, dict[str, str]] = {}
    for row in rows:
        interval = f" ({shown(row['ci_low'])} to {shown(row['ci_high'])})"
        figure = shown(row[column]) + (interval if row["ci_low"] is not None else "")
        metrics.setdefault(row["metric"], {})[row["variant"]] = figure
    lines = ([name, *(of.get(v, UNKNOWN) for v in variants)] for name, of in metrics.items())
    return table(caption, ["metric", *variants], lines)


def table(caption: str, header: Sequence[str], lines: Iterable[Sequence[str]]) -> Markup:
    def line(kind: str, cells: Sequence[str]) -> Markup:
        return tag("tr", *(tag(kind, cell) for cell in cells))

    head, body = tag("thead", line("th", header)), tag("tbody", *(line("td", c) for c in lines))
    return tag("table", tag("caption", caption), head, body)


def shown(value: object) -> str:
    match value:
        case None:
            return UNKNOWN
        case float() if abs(value) < 1000:
            return f"{value:.4g}"
        case int() | float():
            return f"{value:,.0f}"
        case _:
            return str(value)
