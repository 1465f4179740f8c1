"""The path of a call: its CPU, and how well slots are kept busy when latency has a heavy tail."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from . import inputs
from .bench import Bench
from .figures import Figure
from .process import Usage, expect
from .server import INSTRUCTION, MODELS, SLOTS, Served, Server, serving

TICKETS = 10_000
INSPECT_TICKETS = 500
ESTIMATE_TICKETS = 2_500
HEAVY_TAIL = "--median-ms=50"
CPU_PER_CALL = "CPU per call, ms"


class Tickets(NamedTuple):
    number: int
    length: int = inputs.TICKET_BYTES

    @property
    def calls(self) -> int:
        return self.number * len(MODELS)

    @property
    def label(self) -> str:
        return f"`ask`, {self.number:,} tickets of {self.length / 1000:g} kB x {len(MODELS)} models"


def peer_sweep(bench: Bench, script: str, server: Server, tickets: Tickets, out: Path) -> Usage:
    usage = bench.peer(
        script, server.url, bench.tickets(*tickets), out, SLOTS, INSTRUCTION, *MODELS
    )
    expect(f"answers that {script} got", int(usage.stdout), tickets.calls)
    return usage


def svep_sweep(bench: Bench, server: Server, tickets: Tickets, out: Path) -> Usage:
    usage = bench.sweep(out, *server.ask(bench.tickets(*tickets)))
    expect("cells", json.loads(usage.stdout)["cells"], {"done": tickets.calls})
    return usage


def ask(bench: Bench) -> Iterator[Figure]:
    return beside_aiohttp(bench, Tickets(bench.scaled(TICKETS)))


def beside_aiohttp(bench: Bench, tickets: Tickets) -> Iterator[Figure]:
    """CPU per call first, then wall time and memory."""
    with serving() as server:
        ours, theirs = bench.side_by_side(
            lambda out: svep_sweep(bench, server, tickets, out),
            lambda out: peer_sweep(bench, "aiohttp_pool.py", server, tickets, out),
        )
        expect("calls served", server.served().calls, 2 * bench.runs * tickets.calls)
    work, per_call = tickets.label, 1000 / tickets.calls
    against = ("aiohttp", theirs.cpu_s * per_call)
    yield Figure(work, CPU_PER_CALL, ours.cpu_s * per_call, against, at_least=2)
    yield Figure(work, "wall, s", ours.wall_s, ("aiohttp", theirs.wall_s))
    yield Figure(work, "peak memory, MB", ours.peak_mb, ("aiohttp", theirs.peak_mb))


def inspect(bench: Bench) -> Iterator[Figure]:
    """Inspect AI gets fewer tickets, so a run of one ticket is taken off as its start-up."""
    tickets, fewer = Tickets(bench.scaled(TICKETS)), bench.scaled(INSPECT_TICKETS)
    with serving() as server:
        ours, theirs, start_up = bench.side_by_side(
            lambda out: svep_sweep(bench, server, tickets, out),
            lambda out: peer_sweep(bench, "inspect_eval.py", server, Tickets(fewer + 1), out),
            lambda out: peer_sweep(bench, "inspect_eval.py", server, Tickets(1), out),
        )
    to_ms = 1000 / len(MODELS)
    their_cpu = (theirs.cpu_s - start_up.cpu_s) / fewer * to_ms
    against = (f"Inspect AI on {fewer:,} tickets", their_cpu)
    our_cpu = ours.cpu_s / tickets.number * to_ms
    yield Figure(tickets.label, CPU_PER_CALL, our_cpu, against, at_least=150)


def slot_use(bench: Bench, server: Server, work: Callable[[Path], Usage]) -> tuple[float, Served]:
    """The percentage of slot time, over the process's whole life, in which a call was out."""

    def once() -> tuple[float, Served]:
        with bench.folder() as out:
            wall_s = work(out).wall_s
        served = server.served()
        expect("calls in flight past the limit", max(0, served.peak - SLOTS), 0)
        return 100 * served.busy_s / (SLOTS * wall_s), served

    return max((once() for _ in range(bench.runs)), key=lambda result: result[0])


def beside_pool(bench: Bench, server: Server, label: str, work: Callable[[Path], Usage]) -> Figure:
    ours, served = slot_use(bench, server, work)
    tickets = Tickets(served.calls // len(MODELS))
    theirs, _ = slot_use(
        bench, server, lambda out: peer_sweep(bench, "aiohttp_pool.py", server, tickets, out)
    )
    label = f"{label}, {served.calls:,} calls of heavy-tailed latency"
    against = ("aiohttp", theirs)
    return Figure(label, "slots busy, %", ours, against, at_least=0.95, more_is_better=True)


def ask_slots(bench: Bench) -> Iterator[Figure]:
    tickets = Tickets(bench.scaled(TICKETS))
    with serving(HEAVY_TAIL) as server:
        yield beside_pool(
            bench, server, "`ask`", lambda out: svep_sweep(bench, server, tickets, out)
        )


def write_samples(bench: Bench, path: Path) -> None:
    """A stand-in's answers for one ticket. They quote only each other, so they fit any ticket."""
    ticket = bench.scratch / "sample.jsonl"
    text = "Add a status filter to the list of products in admin, and keep it in the address."
    ticket.write_text(json.dumps({"id": "BENCH-0", "title": "Filter by status", "text": text}))
    with bench.folder() as run:
        bench.sweep(run, "estimate", "--tickets", ticket, "--variant=only=builtin:nearest")
        rows = json.loads(
            bench.svep("query", run, "SELECT reply FROM calls", "--format=json").stdout
        )
    path.write_text(json.dumps([row["reply"] for row in rows]))


def estimate_slots(bench: Bench) -> Iterator[Figure]:
    count = bench.scaled(ESTIMATE_TICKETS)
    samples = bench.made("samples.json", lambda path: write_samples(bench, path))
    with serving(HEAVY_TAIL, f"--samples={samples}") as server:

        def estimate(out: Path) -> Usage:
            usage = bench.sweep(out, "estimate", "--tickets", bench.tickets(count), *server.flags())
            expect("cells", json.loads(usage.stdout)["cells"], {"done": count * len(MODELS)})
            return usage

        yield beside_pool(bench, server, "`estimate`", estimate)
