"""What a user's Python check costs for each answer, its worker processes included."""

import json
from collections.abc import Iterator
from pathlib import Path

from . import BENCHES
from .bench import Bench
from .figures import Figure
from .process import Usage, expect

TICKETS = 20_000
INSPECT_TICKETS = 1_000
CHECK = f"--check=short=python:{BENCHES / 'peers' / 'check.py'}:is_short"


def python_check(bench: Bench) -> Iterator[Figure]:
    """Neither side calls a model. A run of one ticket is taken off as Inspect AI's start-up."""
    many, fewer = bench.scaled(TICKETS), bench.scaled(INSPECT_TICKETS)

    def ours(out: Path, *check: str) -> Usage:
        ask = ["ask", "--tickets", str(bench.tickets(many)), "--set=prompt={{ text }}"]
        usage = bench.sweep(out, *ask, "--variant=echo=builtin:echo", *check)
        expect("cells", json.loads(usage.stdout)["cells"], {"done": many})
        return usage

    def theirs(out: Path, tickets: int, checks: bool) -> Usage:
        usage = bench.peer("inspect_check.py", bench.tickets(tickets), out, str(checks))
        expect("samples that Inspect AI ran", int(usage.stdout), tickets)
        return usage

    runs = bench.side_by_side(
        lambda out: ours(out, CHECK),
        ours,
        lambda out: theirs(out, fewer + 1, checks=True),
        lambda out: theirs(out, fewer + 1, checks=False),
        lambda out: theirs(out, 1, checks=True),
    )
    checked, plain, scored, unscored, start_up = (1000 * usage.cpu_s for usage in runs)
    work, peer = f"A Python check on {many:,} answers", f"Inspect AI on {fewer:,}"
    whole = (peer, (scored - start_up) / fewer)
    yield Figure(work, "CPU per answer, ms", checked / many, whole, at_least=10)
    added = (peer, (scored - unscored) / fewer)
    yield Figure(work, "of that the check's, ms", (checked - plain) / many, added)
