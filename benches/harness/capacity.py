"""Time to the answer with no `--concurrency`, beside Inspect AI with none either."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .bench import Bench
from .figures import Figure
from .process import Usage, expect
from .server import INSTRUCTION, MODELS, Served, Server, serving

PEER = "Inspect AI"
MODEL = MODELS[0]
HOSTED_PACE = ("--median-ms=2000", "--sigma=0.5")
REQUESTS_PER_MINUTE = 1800
SERVER_SLOTS = 4


@dataclass(frozen=True)
class Swept:
    wall_s: float
    served: Served


def svep_sweep(bench: Bench, server: Server, calls: int, out: Path) -> Usage:
    prompt = f"--set=prompt={INSTRUCTION}{{{{ text }}}}"
    variant = f"--variant={MODEL}=openai:{MODEL}@{server.url}"
    usage = bench.sweep(out, "ask", "--tickets", bench.tickets(calls), prompt, variant)
    expect("cells", json.loads(usage.stdout)["cells"], {"done": calls})
    return usage


def inspect_sweep(bench: Bench, server: Server, calls: int, out: Path) -> Usage:
    tickets = bench.tickets(calls)
    usage = bench.peer("inspect_eval.py", server.url, tickets, out, 0, INSTRUCTION, MODEL)
    expect(f"answers that {PEER} got", int(usage.stdout), calls)
    return usage


def both(bench: Bench, calls: int, *options: str) -> list[Swept]:
    """One run of each, since the time is the server's and not the machine's."""
    swept = []
    for sweep in (svep_sweep, inspect_sweep):
        with serving(*options) as server, bench.folder() as out:
            swept.append(Swept(sweep(bench, server, calls, out).wall_s, server.served()))
    return swept


def unlimited(bench: Bench) -> Iterator[Figure]:
    for calls in map(bench.scaled, (2000, 8000)):
        ours, theirs = both(bench, calls, *HOSTED_PACE)
        work = f"No limit, {calls:,} calls of 2 s"
        yield Figure(work, "wall, s", ours.wall_s, (PEER, theirs.wall_s), at_least=2)


def rate_limit(bench: Bench) -> Iterator[Figure]:
    def used(swept: Swept) -> float:
        return 100 * swept.served.warm_per_minute / REQUESTS_PER_MINUTE

    def refused(swept: Swept) -> float:
        return 100 * swept.served.refused / (swept.served.refused + swept.served.calls)

    calls = bench.scaled(2000)
    for told, options in [("in headers", ["--headers"]), ("not stated", [])]:
        ours, theirs = both(bench, calls, *HOSTED_PACE, f"--rpm={REQUESTS_PER_MINUTE}", *options)
        work = f"{REQUESTS_PER_MINUTE:,} a minute, {told}, {calls:,} calls of 2 s"
        against = (PEER, used(theirs))
        yield Figure(work, "limit used, %", used(ours), against, over=90, more_is_better=True)
        yield Figure(work, "refused, %", refused(ours), (PEER, refused(theirs)), under=5)
        yield Figure(work, "wall, s", ours.wall_s, (PEER, theirs.wall_s))


def queue(bench: Bench) -> Iterator[Figure]:
    def busy(swept: Swept) -> float:
        return 100 * swept.served.working_s / (SERVER_SLOTS * swept.wall_s)

    calls = bench.scaled(400)
    ours, theirs = both(bench, calls, "--median-ms=500", "--sigma=0.5", f"--slots={SERVER_SLOTS}")
    work = f"{SERVER_SLOTS} slots and a queue, {calls:,} calls of 0.5 s"
    against = (PEER, busy(theirs))
    yield Figure(work, "slots busy, %", busy(ours), against, over=90, more_is_better=True)
    against = (PEER, theirs.served.peak)
    yield Figure(work, "most in flight", ours.served.peak, against, under=4 * SERVER_SLOTS + 1)
