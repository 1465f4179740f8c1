"""Very large runs, and their replays."""

import json
from collections.abc import Iterator

from . import inputs
from .bench import Bench, calls_sent
from .figures import Figure, Timing
from .process import Argument, Usage, best, expect
from .server import MODELS, serving

STAND_INS = ("nearest", "typical", "nearest", "typical")
FOUR_VARIANTS = [f"--variant=v{n}=builtin:{name}" for n, name in enumerate(STAND_INS)]
CONTEXT_TOKENS = 650_000
BYTES_PER_TOKEN = 3.31


def run_and_replay(bench: Bench, *arguments: Argument) -> tuple[Usage, Usage]:
    with bench.folder() as run:
        return bench.sweep(run, *arguments), bench.replay(run)


def estimate(bench: Bench) -> Iterator[Figure]:
    few = bench.scaled(10_000)
    many = 10 * few
    arguments = ["estimate", *FOUR_VARIANTS, "--tickets"]

    def ten_small_runs() -> float:
        def once() -> float:
            with bench.folder() as out:
                return bench.sweep(out, *arguments, bench.tickets(few)).wall_s

        return sum(once() for _ in range(10))

    # Ten runs in a row meet as much of the machine's noise as one long run does.
    rounds = [
        (ten_small_runs(), *run_and_replay(bench, *arguments, bench.tickets(many)))
        for _ in range(bench.runs)
    ]
    tens, runs, replays = zip(*rounds, strict=True)
    large, replay = best(runs), best(replays)
    cells = json.loads(large.stdout)["cells"]
    expect("finished cells", cells["done"] + cells.get("stopped", 0), many * len(STAND_INS))

    work = f"`estimate` on stand-ins, {many:,} tickets x {len(STAND_INS)} variants"
    linear = (f"ten runs of {few:,}", min(tens))
    yield Figure(work, "wall, s", large.wall_s, linear, at_least=1)
    yield Figure(work, "peak memory, MB", large.peak_mb, under=1000)
    yield Figure("Its replay", "wall, s", replay.wall_s, ("the run", large.wall_s), at_least=1)
    yield Figure("Its replay", "peak memory, MB", replay.peak_mb, under=1000)


def context(bench: Bench) -> Iterator[Timing]:
    length = round(CONTEXT_TOKENS * BYTES_PER_TOKEN)
    document = bench.made("context.md", lambda path: inputs.document(path, length))
    tokens = json.loads(bench.svep("tokens", document, "--format=json").stdout)[0]["tokens"]
    tickets = bench.scaled(1_500)
    with serving() as server:
        arguments = server.ask(bench.tickets(tickets))
        run, replay = run_and_replay(bench, *arguments, f"--set=system=@{document}")
    expect("calls sent", calls_sent(run), tickets * len(MODELS))
    size = f"{calls_sent(run):,} calls that share a context of {tokens:,} tokens"
    yield Timing("`run ask`, once", size, run)
    yield Timing("`resume`, once", size, replay)


def million(bench: Bench) -> Iterator[Timing]:
    tickets, repeats = bench.scaled(100_000), 6
    with serving() as server:
        arguments = server.ask(bench.tickets(tickets))
        run, replay = run_and_replay(bench, *arguments, f"--repeats={repeats}")
    expect("calls sent", calls_sent(run), tickets * repeats * len(MODELS))
    size = f"{calls_sent(run):,} calls"
    yield Timing("`run ask`, once", size, run)
    yield Timing("`resume`, once", size, replay)


def long_answers(bench: Bench) -> Iterator[Timing]:
    """More text than one Arrow column of plain strings can hold."""
    tickets, length, repeats = bench.scaled(10_000), 15_000, 8
    arguments: list[Argument] = ["ask", "--tickets", bench.tickets(tickets, length)]
    arguments += ["--set=prompt={{ text }}", "--variant=a=builtin:echo", "--variant=b=builtin:echo"]
    run, replay = run_and_replay(bench, *arguments, f"--repeats={repeats}")
    size = f"{calls_sent(run):,} answers of {length // 1000} kB from a stand-in"
    yield Timing("`run ask`, once", size, run)
    yield Timing("`resume`, once", size, replay)
