"""The commands that start, continue and open runs."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ._binary import SvepError, call
from ._frames import folder_beside
from ._options import Caps, Options, StrPath, flags
from ._results import table_of
from ._run import Run, finished

if TYPE_CHECKING:
    import pyarrow as pa
    from distributed import Client


def run(
    pipeline: StrPath,
    *,
    out: StrPath | None = None,
    quiet: bool = False,
    client: Client | None = None,
    shards: int | None = None,
    **options: Unpack[Options],
) -> Run:
    """Runs a pipeline, or continues the run in `out`, as `svep run` does.

    Failed or unfinished cells are a result: see `Run.exit_code`. Bad arguments or input raise
    `SvepError`. A KeyboardInterrupt is raised once the calls in flight have ended and the tables
    are written. `quiet` hides progress and notices.

    With a Dask `client`, the items are run as `shards` tasks (by default one per worker) and
    merged into `out`. The workers must see the same files under the same paths.
    """
    arguments = [*flags(options, folder_beside(out)), "--", os.fspath(pipeline)]
    if client is None:
        if shards is not None:
            raise SvepError("`shards` needs a Dask `client`\n  hint: one share is shard='I/N'")
        return finished(call(["run", *out_flag(out), *arguments], quiet=quiet))
    if out is None:
        raise SvepError("a run on Dask needs `out`, in a folder that all the workers share")
    from ._dask import run_sharded

    return run_sharded(client, shards, arguments, Path(out).resolve(), quiet)


def plan(
    pipeline: StrPath,
    *,
    out: StrPath | None = None,
    quiet: bool = False,
    **options: Unpack[Options],
) -> pa.Table:
    """Calls, tokens and cost per variant and phase, as `svep plan` gives them. Calls no model."""
    with tempfile.TemporaryDirectory() as frames:
        arguments = [*out_flag(out), *flags(options, Path(frames)), "--", os.fspath(pipeline)]
        rows = json.loads(call(["plan", *arguments], quiet=quiet).stdout)
    return table_of(rows, numbers={"cost_usd", "cost_usd_low", "cost_usd_high"})


def resume(dir: StrPath, *, quiet: bool = False, **caps: Unpack[Caps]) -> Run:
    """Continues a run with the arguments that it stored. Only missing calls are paid for."""
    arguments = [*flags(caps, folder_beside(dir)), "--", os.fspath(Path(dir).absolute())]
    return finished(call(["resume", *arguments], quiet=quiet))


def merge(shards: Iterable[StrPath], *, out: StrPath, quiet: bool = False) -> Run:
    """Merges shards into the tables that one run would have left. Calls no model."""
    return finished(call(["merge", *out_flag(out), "--", *map(os.fsdecode, shards)], quiet=quiet))


def open(dir: StrPath) -> Run:  # noqa: A001
    """A run on disk, whoever made it."""
    folder = Path(dir).absolute()
    if not (folder / "run.json").is_file():
        raise SvepError(f"`{folder}` is not a run folder: it has no run.json")
    return Run(folder)


def out_flag(out: StrPath | None) -> list[str]:
    return [] if out is None else [f"--out={os.fspath(out)}"]
