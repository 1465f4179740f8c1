"""Results, their targets, and the Markdown tables that show them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from .process import Usage


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Figure:
    """A measure of svep, beside a peer's or a limit."""

    HEADER: ClassVar = ("Work", "Measure", "svep", "Against", "Ratio", "Target", "Met")

    work: str
    measure: str
    svep: float
    against: tuple[str, float] | None = None
    at_least: float | None = None
    """The ratio to reach. A ratio above 1 is in svep's favour."""
    under: float | None = None
    over: float | None = None
    """Limits on svep's own figure."""
    more_is_better: bool = False

    def cells(self) -> list[str]:
        against = ratio = target = ""
        met = None
        if self.against:
            name, theirs = self.against
            better, worse = (self.svep, theirs) if self.more_is_better else (theirs, self.svep)
            lead = better / worse if worse else math.inf
            against, ratio = f"{name}: {number(theirs)}", f"{number(lead)}x" if worse else ""
            if self.at_least:
                target, met = f"{self.at_least:g}x", lead >= self.at_least
        if self.under:
            target, met = f"under {self.under:,g}", self.svep < self.under
        if self.over:
            target, met = f"over {self.over:,g}", self.svep > self.over
        verdict = {None: "", True: "yes", False: "**no**"}[met]
        return [self.work, self.measure, number(self.svep), against, ratio, target, verdict]


@dataclass(frozen=True)
class Timing:
    """A command that has no peer."""

    HEADER: ClassVar = ("Command", "Input", "Wall, s", "CPU, s", "Peak, MB")

    command: str
    size: str
    usage: Usage

    def cells(self) -> list[str]:
        used = self.usage.wall_s, self.usage.cpu_s, self.usage.peak_mb
        return [self.command, self.size, *map(number, used)]


def markdown(results: Sequence[Figure | Timing]) -> str:
    tables = []
    for kind in (Figure, Timing):
        if rows := [result.cells() for result in results if isinstance(result, kind)]:
            lines = [kind.HEADER, ["---"] * len(kind.HEADER), *rows]
            tables.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join(tables)
