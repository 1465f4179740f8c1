"""The arguments that the peers of `svep run ask` take. Each prints how many answers it got."""

import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Sweep:
    url: str
    tickets: Path
    out: Path
    slots: int
    instruction: str
    models: list[str]


def from_arguments() -> Sweep:
    url, tickets, out, slots, instruction, *models = sys.argv[1:]
    return Sweep(url, Path(tickets), Path(out), int(slots), instruction, models)
