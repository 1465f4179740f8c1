"""What every workload is given: the programs to measure, inputs, and scratch folders."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import BENCHES, inputs
from .process import Argument, Usage, best, expect, measure

CONCEPTS = 61_000


@dataclass(frozen=True)
class Bench:
    binary: Path
    python: Path
    given_bundle: Path | None
    language: str
    given_documents: Path | None
    scratch: Path
    scale: float
    runs: int

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """An empty folder, removed afterwards."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            yield Path(folder)

    def made(self, name: str, write: Callable[[Path], object]) -> Path:
        """An input that is written the first time a workload asks for it."""
        path = self.scratch / name
        if not path.exists():
            write(path)
        return path

    def tickets(self, count: int, length: int = inputs.TICKET_BYTES) -> Path:
        name = f"tickets-{count}-{length}.jsonl"
        return self.made(name, lambda path: inputs.tickets(path, count, length))

    def generated_bundle(self, concepts: int) -> Path:
        return self.made(f"bundle-{concepts}", lambda path: inputs.bundle(path, concepts))

    def large_bundle(self) -> Path:
        """It is read once first, or whoever is timed first would wait for the disk."""
        bundle = self.given_bundle or self.generated_bundle(self.scaled(CONCEPTS))
        for path in bundle.rglob("*.md"):
            path.read_bytes()
        return bundle

    def svep(self, *arguments: Argument) -> Usage:
        return measure([self.binary, *arguments], self.binary)

    def in_python(self, *arguments: Argument) -> Usage:
        return measure([self.python, *arguments], self.binary)

    def peer(self, script: str, *arguments: Argument) -> Usage:
        return self.in_python(BENCHES / "peers" / script, *arguments)

    def sweep(self, out: Path, *arguments: Argument) -> Usage:
        """`svep run`, whose output `calls_sent` reads."""
        return self.svep("run", *arguments, "--out", out, "--format=json")

    def replay(self, run: Path) -> Usage:
        usage = self.svep("resume", run, "--format=json")
        expect("calls sent by a replay", calls_sent(usage), 0)
        return usage

    def best(self, work: Callable[[Path], Usage]) -> Usage:
        """The best of several runs, each of which gets an empty folder."""
        return self.side_by_side(work)[0]

    def side_by_side(self, *contenders: Callable[[Path], Usage]) -> list[Usage]:
        """The best run of each. They take turns, so that a drift in the machine meets them all."""

        def once(work: Callable[[Path], Usage]) -> Usage:
            with self.folder() as folder:
                return work(folder)

        rounds = [[once(work) for work in contenders] for _ in range(self.runs)]
        return [best(runs) for runs in zip(*rounds, strict=True)]


def calls_sent(sweep: Usage) -> int:
    return int(json.loads(sweep.stdout)["calls_sent"])
