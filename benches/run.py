"""Runs svep's workloads beside their peers, and prints the figures as Markdown.

Exits 1 if a workload could not be measured. A missed target is a result, and shows in the table.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import (
    calls,
    capacity,
    checks,
    commands,
    compute,
    documents,
    install,
    scaling,
    scoring,
    shapes,
    stopping,
    viewing,
)
from harness.bench import Bench
from harness.figures import Figure, Timing, markdown
from harness.process import BenchError

WORKLOADS: dict[str, Callable[[Bench], Iterable[Figure | Timing]]] = {
    "unlimited": capacity.unlimited,
    "rate-limit": capacity.rate_limit,
    "queue": capacity.queue,
    "ask": calls.ask,
    "inspect": calls.inspect,
    "python-check": checks.python_check,
    "ask-slots": calls.ask_slots,
    "estimate-slots": calls.estimate_slots,
    "stop-early": stopping.stop_early,
    "rescore": scoring.rescore,
    "tokens": compute.tokens,
    "bundle": compute.bundle,
    "ingest": documents.ingest,
    "search": documents.search,
    "validate": compute.validate,
    "shapes": shapes.shapes,
    "estimate": scaling.estimate,
    "context": scaling.context,
    "million": scaling.million,
    "long-answers": scaling.long_answers,
    "viewer": viewing.viewer,
    "start": commands.start,
    "commands": commands.on_runs,
    "savings": commands.on_bundles,
}


def absolute(path: str) -> Path:
    # Not resolved: a virtual environment's Python is a link, and must be called by that name.
    return Path(path).absolute()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)")
    add("--svep", type=absolute, help="the binary (default: build the release profile)")
    add("--python", type=absolute, help="a Python that has the peers (default: install them)")
    add("--bundle", type=absolute, help="a folder of Markdown (default: generate one)")
    add("--language", default="english", help="that folder's, for bm25s (default: english)")
    add("--documents", type=absolute, help="a folder of PDF and Word files (default: generate one)")
    add("--scale", type=float, default=1.0, help="multiplies every input's size (default: 1)")
    add("--runs", type=int, default=3, help="report the best of this many runs (default: 3)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in WORKLOADS]:
        parser.error(f"unknown workload {unknown[0]}; known: {', '.join(WORKLOADS)}")
    if arguments.scale <= 0 or arguments.runs < 1:
        parser.error("--scale and --runs must be above 0")
    return arguments


def measure(name: str, bench: Bench) -> list[Figure | Timing]:
    results = []
    for result in WORKLOADS[name](bench):
        print(f"{name}:", " | ".join(result.cells()), file=sys.stderr)
        results.append(result)
    return results


def main() -> int:
    arguments = parse_arguments()
    results: list[Figure | Timing] = []
    failed = False
    with tempfile.TemporaryDirectory(prefix="svep-bench-") as scratch:
        bench = Bench(
            binary=arguments.svep or install.build_svep(),
            python=arguments.python or install.install_peers(),
            given_bundle=arguments.bundle,
            language=arguments.language,
            given_documents=arguments.documents,
            scratch=Path(scratch),
            scale=arguments.scale,
            runs=arguments.runs,
        )
        for name in arguments.workloads or WORKLOADS:
            try:
                # A process of its own, or what it starts would inherit the last one's peak memory.
                with ProcessPoolExecutor(max_workers=1) as worker:
                    results += worker.submit(measure, name, bench).result()
            except BenchError as error:
                print(f"{name}: not measured: {error}", file=sys.stderr)
                failed = True
    print(f"{install.machine()}; scale {bench.scale:g}, best of {bench.runs}.")
    print(f"Peers: {install.peer_versions(bench.python)}.\n")
    print(markdown(results))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
