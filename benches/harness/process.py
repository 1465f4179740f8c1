"""Running a process to its end, and what the operating system says it used."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from . import PROJECT

DEADLINE_S = 1800
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024

Argument = str | int | Path


class BenchError(Exception):
    """A process failed, or did not do the work that it is measured for."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BenchError(f"{what}: {found}, not {wanted}")


@dataclass(frozen=True)
class Usage:
    """What a process used, its threads and children included, and what it printed."""

    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: str


def best(runs: Iterable[Usage]) -> Usage:
    """The shortest times, since noise only adds to them, and the highest peak."""
    usages = list(runs)
    return replace(
        min(usages, key=lambda usage: usage.wall_s),
        cpu_s=min(usage.cpu_s for usage in usages),
        peak_mb=max(usage.peak_mb for usage in usages),
    )


def measure(command: Sequence[Argument], binary: Path) -> Usage:
    """Runs a command, which must succeed. `binary` is the svep that the Python package starts."""
    # A pinned OpenBLAS kernel would slow the peers.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment |= {"SVEP": str(binary), "PYTHONPATH": str(PROJECT / "python")}
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started = time.perf_counter()
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=environment
        ) as process:
            deadline = threading.Timer(DEADLINE_S, process.kill)
            deadline.start()
            try:
                _, status, used = os.wait4(process.pid, 0)
                wall_s = time.perf_counter() - started
                process.returncode = os.waitstatus_to_exitcode(status)
            finally:
                deadline.cancel()
                process.kill()
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode != 0:
            ending = stderr.read()[-1500:]
            raise BenchError(f"`{' '.join(words)}` exited with {process.returncode}\n{ending}")
        peak_mb = used.ru_maxrss * MAXRSS_BYTES / 1e6
        return Usage(wall_s, used.ru_utime + used.ru_stime, peak_mb, stdout.read())
