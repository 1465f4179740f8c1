"""The workloads that have a peer, on inputs of other shapes than their targets were set for."""

from collections.abc import Callable, Iterator
from pathlib import Path

from . import calls, compute, inputs
from .bench import Bench
from .figures import Figure

TEXT_BYTES = 20_000_000


def count_text(bench: Bench, name: str, write: Callable[[Path, int], None]) -> Iterator[Figure]:
    def make(folder: Path) -> None:
        folder.mkdir()
        write(folder / "text.md", bench.scaled(TEXT_BYTES))

    folder = bench.made(name, make)
    return compute.count_folder(bench, folder, f"{compute.describe(folder)}, {name}")


def shapes(bench: Bench) -> Iterator[Figure]:
    for length in 150, 15_000:
        yield next(calls.beside_aiohttp(bench, calls.Tickets(bench.scaled(calls.TICKETS), length)))
    yield from count_text(bench, "Han with no spaces", inputs.unspaced)
    yield from count_text(bench, "numbers and hashes", inputs.figures)
    yield from compute.simulate(bench, bench.scaled(20), lines=400, draws=20_000)
    yield from compute.simulate(bench, bench.scaled(20_000), lines=2, draws=1_000)
