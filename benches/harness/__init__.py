"""The benchmark harness. It needs only the standard library; the peers run in their own Python.

A workload (`calls`, `compute`, `scaling`, `commands`) is a generator: it takes a `Bench`, makes
its `inputs`, measures whole processes (`process`), checks that they did the work, and yields
`figures`.
"""

from pathlib import Path

BENCHES = Path(__file__).resolve().parent.parent
PROJECT = BENCHES.parent
