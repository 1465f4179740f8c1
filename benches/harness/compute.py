"""Work that calls no model: counting tokens, reading a bundle, and the Monte Carlo."""

import csv
import json
import math
from collections.abc import Iterator
from pathlib import Path

from . import inputs
from .bench import Bench
from .figures import Figure, number
from .install import build_tiktoken_rs, vocabulary
from .process import Argument, Usage, expect, measure

CANDIDATES = 2_000
LINES = 8
DRAWS = 10_000
LARGE_FILES = 16
# Several standard errors of a median of this many draws.
MEDIAN_TOLERANCE = 0.02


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
    return {(row["path"], row["tokens"]) for row in rows if row["path"].endswith(".md")}


def count_folder(bench: Bench, folder: Path, label: str = "") -> Iterator[Figure]:
    ranks, tiktoken_rs = vocabulary(), build_tiktoken_rs()
    ours, gigatoken, reference = bench.side_by_side(
        lambda _: bench.svep("tokens", folder, "--format=csv"),
        lambda _: bench.peer("token_counts.py", ranks, folder),
        lambda _: measure([tiktoken_rs, folder], bench.binary),
    )
    expect("counts that differ from tiktoken-rs's", len(counts(reference) ^ counts(ours)), 0)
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


def bundle(bench: Bench) -> Iterator[Figure]:
    folder, ranks = bench.large_bundle(), vocabulary()
    ours, theirs = bench.side_by_side(
        lambda out: bench.sweep(out, "bundle", "--bundle", folder),
        lambda out: bench.peer("bundle_table.py", ranks, folder, out / "concepts.parquet"),
    )
    against = ("PyYAML, markdown-it and tiktoken", theirs.wall_s)
    yield Figure(f"`bundle`, {describe(folder)}", "wall, s", ours.wall_s, against, at_least=20)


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
    with bench.folder() as run:
        bench.sweep(run, *arguments)
        query = "SELECT sum(p50) AS medians FROM candidates"
        medians = json.loads(bench.svep("query", run, query, "--format=json").stdout)[0]["medians"]
    ours = bench.best(lambda out: bench.sweep(out, *arguments))

    work = f"`validate`, {candidates:,} x {lines} lines x {draws:,} draws"
    for library, target in ("NumPy", 10), ("Numba", 6):
        peer = bench.peer("simulate.py", library, costs, mandate, draws, bench.runs)
        theirs = json.loads(peer.stdout)
        agree = math.isclose(medians, theirs["medians"], rel_tol=MEDIAN_TOLERANCE)
        expect(f"the medians agree with {library}'s", agree, True)
        against = (f"{library}, the simulation alone", theirs["seconds"])
        yield Figure(work, "wall, s", ours.wall_s, against, at_least=target)
