"""Work that calls no model: counting tokens, reading a bundle, and the Monte Carlo."""

import csv
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from . import inputs
from .bench import Bench
from .figures import Figure, number
from .install import build_tiktoken_rs, vocabulary
from .process import Argument, Usage, best, expect, measure

CANDIDATES = 2_000
LINES = 8
DRAWS = 10_000
LARGE_FILES = 16
# Several standard errors of the distance from the 10th to the 90th percentile.
SPREAD_TOLERANCE = 0.02


def describe(folder: Path) -> str:
    sizes = [path.stat().st_size for path in folder.rglob("*.md")]
    files = "one file" if len(sizes) == 1 else f"{len(sizes):,} files"
    return f"{number(sum(sizes) / 1e6)} MB in {files}"


def join_files(source: Path, target: Path) -> None:
    target.mkdir()
    for index, path in enumerate(source.rglob("*.md")):
        with (target / f"{index % LARGE_FILES}.md").open("ab") as file:
            file.write(path.read_bytes())


def counts(usage: Usage) -> set[tuple[str, str]]:
    rows = csv.DictReader(usage.stdout.splitlines())
    found = {(row["path"], row["tokens"]) for row in rows if row["path"].endswith(".md")}
    expect("some file was counted", bool(found), True)
    return found


def count_folder(bench: Bench, folder: Path, label: str = "") -> Iterator[Figure]:
    ranks, tiktoken_rs = vocabulary(), build_tiktoken_rs()
    ours, reference, *ways = bench.side_by_side(
        lambda _: bench.svep("tokens", folder, "--format=csv"),
        lambda _: measure([tiktoken_rs, folder], bench.binary),
        lambda _: bench.peer("token_counts.py", "serial", ranks, folder),
        lambda _: bench.peer("token_counts.py", "parallel", ranks, folder),
    )
    expect("counts that differ from tiktoken-rs's", len(counts(reference) ^ counts(ours)), 0)
    # gigatoken is not exact on every text, so it only has to have counted every file.
    expect("files that gigatoken counted", {len(counts(way)) for way in ways}, {len(counts(ours))})
    gigatoken = best(ways)
    work = f"`tokens`, {label or describe(folder)}"
    yield Figure(work, "wall, s", ours.wall_s, ("gigatoken", gigatoken.wall_s), at_least=3)
    yield Figure(work, "CPU, s", ours.cpu_s, ("gigatoken", gigatoken.cpu_s), at_least=2)
    yield Figure(work, "CPU, s", ours.cpu_s, ("tiktoken-rs", reference.cpu_s), at_least=10)


def count_run(bench: Bench, name: str, character: str) -> Figure:
    path = bench.made(f"{ord(character)}.txt", lambda path: path.write_text(character * 1_000_000))
    usage = bench.best(lambda _: bench.svep("tokens", path))
    return Figure(f"`tokens`, 1 MB of {name}", "wall, s", usage.wall_s, under=1)


def tokens(bench: Bench) -> Iterator[Figure]:
    folder = bench.large_bundle()
    yield from count_folder(bench, folder)
    yield from count_folder(bench, bench.made("joined", lambda path: join_files(folder, path)))
    yield count_run(bench, "spaces", " ")
    yield count_run(bench, "one letter", "a")


def one_value(bench: Bench, arguments: list[Argument], query: str) -> float:
    """Makes a run that is not timed, and asks it for a number."""
    with bench.folder() as run:
        bench.sweep(run, *arguments)
        [row] = json.loads(bench.svep("query", run, query, "--format=json").stdout)
    [value] = row.values()
    return float(value)


def bundle(bench: Bench) -> Iterator[Figure]:
    folder, ranks = bench.large_bundle(), vocabulary()
    ours, theirs = bench.side_by_side(
        lambda out: bench.sweep(out, "bundle", "--bundle", folder),
        lambda out: bench.peer("bundle_table.py", ranks, folder, out / "concepts.parquet"),
    )
    tokens = one_value(bench, ["bundle", "--bundle", folder], "SELECT tokens FROM bundles")
    expect("the concepts' tokens", tokens, int(theirs.stdout))
    work, peer = f"`bundle`, {describe(folder)}", "PyYAML, markdown-it and tiktoken"
    yield Figure(work, "wall, s", ours.wall_s, (peer, theirs.wall_s), at_least=20)
    yield Figure(work, "CPU, s", ours.cpu_s, (peer, theirs.cpu_s))


def tender(bench: Bench, candidates: int, lines: int = LINES) -> tuple[Path, Path]:
    """A price schedule and its mandate."""
    name = f"tender-{candidates}-{lines}"
    folder = bench.made(name, lambda path: inputs.tender(path, candidates, lines))
    return folder / "costs.csv", folder / "mandate.json"


def validate(bench: Bench) -> Iterator[Figure]:
    return simulate(bench, bench.scaled(CANDIDATES), LINES, DRAWS)


def simulate(bench: Bench, candidates: int, lines: int, draws: int) -> Iterator[Figure]:
    costs, mandate = tender(bench, candidates, lines)
    arguments: list[Argument] = ["validate", "--costs", costs, "--mandate", mandate]
    arguments += ["--set=keep_draws=0", f"--set=draws={draws}"]
    spreads = one_value(bench, arguments, "SELECT sum(p90 - p10) FROM candidates")

    def timed_by_itself(library: str) -> Usage:
        usage = bench.peer("simulate.py", library, costs, mandate, draws)
        theirs = json.loads(usage.stdout)
        agree = math.isclose(spreads, theirs["spreads"], rel_tol=SPREAD_TOLERANCE)
        expect(f"the spreads agree with {library}'s", agree, True)
        return replace(usage, wall_s=theirs["seconds"])

    ours, numpy, numba = bench.side_by_side(
        lambda out: bench.sweep(out, *arguments),
        lambda _: timed_by_itself("NumPy"),
        lambda _: timed_by_itself("Numba"),
    )
    work = f"`validate`, {candidates:,} x {lines} lines x {draws:,} draws"
    for library, theirs, target in ("NumPy", numpy, 10), ("Numba", numba, 6):
        against = (f"{library}, the simulation alone", theirs.wall_s)
        yield Figure(work, "wall, s", ours.wall_s, against, at_least=target)
