"""A/B sweeps of multi-step language-model pipelines, from Python.

Each function starts the `svep` binary that this package holds, and each keyword is one of its
flags. Tables come back as Arrow. pyarrow and Dask are imported only when they are first needed.

    run = svep.run("estimate", tickets="tickets.csv")
    run.table("tokens").to_pandas()
"""

from ._binary import SvepError
from ._commands import merge, open, plan, resume, run
from ._options import Caps, Options
from ._results import Diff, diff, sample
from ._run import Run

__all__ = [
    "Caps",
    "Diff",
    "Options",
    "Run",
    "SvepError",
    "diff",
    "merge",
    "open",
    "plan",
    "resume",
    "run",
    "sample",
]
