"""Start-up, and the commands that have no peer, each on a small and a large input."""

from collections.abc import Callable, Iterator
from pathlib import Path

from . import inputs
from .bench import Bench
from .compute import describe, tender
from .figures import Figure, Timing
from .process import Argument, Usage, best

START_RUNS = 20
SHARDS = 4
GROUP_BY = "SELECT variant, phase, sum(counted_tokens) AS tokens FROM calls GROUP BY variant, phase"
CONTEXTS = ("whole", "navigate", "cut", "seeded")

Commands = dict[str, Callable[[Path], Usage]]


def start(bench: Bench) -> Iterator[Figure]:
    small = bench.made("small.md", lambda path: inputs.document(path, 2000))
    commands: dict[str, list[Argument]] = {
        "`svep --help`": ["--help"],
        "`svep tokens` on 2 kB": ["tokens", small],
    }
    for label, arguments in commands.items():
        usage = best(bench.svep(*arguments) for _ in range(START_RUNS))
        yield Figure(label, "wall, ms", 1000 * usage.wall_s, under=25)


def timed(bench: Bench, size: str, commands: Commands) -> Iterator[Timing]:
    return (Timing(label, size, bench.best(work)) for label, work in commands.items())


def on_runs(bench: Bench) -> Iterator[Timing]:
    for tickets in (20, bench.scaled(20_000)):
        with bench.folder() as folder:
            commands = run_commands(bench, bench.tickets(tickets), folder)
            yield from timed(bench, f"{tickets:,} tickets x 2 variants", commands)


def run_commands(bench: Bench, tickets: Path, folder: Path) -> Commands:
    estimate: list[Argument] = ["estimate", "--tickets", tickets]
    run, shards = folder / "run", [folder / f"shard-{index}" for index in range(SHARDS)]
    bench.sweep(run, *estimate)
    for index, shard in enumerate(shards):
        bench.sweep(shard, *estimate, f"--shard={index}/{SHARDS}")

    def python(code: str) -> Callable[[Path], Usage]:
        given = f"run, tickets, sql = {str(run)!r}, {str(tickets)!r}, {GROUP_BY!r}"
        return lambda out: bench.in_python(
            "-c", f"import svep; {given}; out = {str(out)!r}; {code}"
        )

    return {
        "`run estimate`": lambda out: bench.sweep(out, *estimate),
        "`plan estimate`": lambda _: bench.svep("plan", *estimate),
        "`resume`": lambda _: bench.replay(run),
        "`report`": lambda _: bench.svep("report", run),
        "`query`, a group-by": lambda _: bench.svep("query", run, GROUP_BY),
        "`show`, the tables": lambda _: bench.svep("show", run),
        "`show`, one step": lambda _: bench.svep("show", run, inputs.ticket_id(0), "spec"),
        "`export`": lambda out: bench.svep("export", run, "--out", out),
        f"`merge`, {SHARDS} shards": lambda out: bench.svep("merge", *shards, "--out", out),
        "Python: `import svep`": python("pass"),
        "Python: `svep.run`": python("svep.run('estimate', tickets=tickets, out=out)"),
        "Python: `.table('calls')`": python("svep.open(run).table('calls')"),
        "Python: `.query`": python("svep.open(run).query(sql)"),
    }


def on_bundles(bench: Bench) -> Iterator[Timing]:
    for concepts, approaches in (20, 3), (bench.scaled(5_000), bench.scaled(100)):
        bundle = bench.generated_bundle(concepts)
        commands = bundle_commands(bench, bundle, *tender(bench, approaches))
        yield from timed(bench, f"{describe(bundle)}, {approaches} approaches", commands)
    bundle = bench.large_bundle()
    yield from timed(bench, describe(bundle), {"`cut`": lambda _: cut(bench, bundle)})


def cut(bench: Bench, bundle: Path) -> Usage:
    """Asks for the last words of one of the concepts, so that any bundle has an answer."""
    concept = min(path for path in bundle.rglob("*.md") if path.stem not in ("index", "log"))
    question = " ".join(concept.read_text(encoding="utf-8").split()[-30:])
    return bench.svep("cut", "--bundle", bundle, f"--question={question}", "--format=csv")


def bundle_commands(bench: Bench, bundle: Path, costs: Path, mandate: Path) -> Commands:
    def savings(context: str) -> Callable[[Path], Usage]:
        files: list[Argument] = ["--bundle", bundle, "--costs", costs, "--mandate", mandate]
        return lambda out: bench.sweep(out, "savings", *files, f"--set=context={context}")

    modes = {f"`run savings`, `context={context}`": savings(context) for context in CONTEXTS}
    return {"`cut`": lambda _: cut(bench, bundle), **modes}
