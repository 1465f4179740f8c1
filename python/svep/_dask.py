"""A run on a Dask cluster: one task per shard, then `svep merge` on the client.

A shard's folder is named by its number, so a task that Dask starts again after a worker's death
continues from that shard's journal, and so does a second call with the same `out`.
"""

import fcntl
import sys
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import Client, Event, Future, as_completed, wait

from ._binary import SvepError, call
from ._frames import private_folder
from ._run import Run, finished


def run_sharded(
    client: Client, shards: int | None, arguments: list[str], out: Path, quiet: bool
) -> Run:
    home = out.with_name(f"{out.name}.shards")
    folders = shard_folders(home, shards, workers=len(client.nthreads()))
    check_out(out, folders)
    private_folder(home)

    stop = Event(f"svep-stop-{uuid.uuid4().hex}", client)
    futures = []
    try:
        for index, folder in enumerate(folders):
            command = ["run", f"--shard={index}/{len(folders)}", f"--out={folder}", *arguments]
            futures.append(client.submit(run_shard, command, folder, Path.cwd(), stop, pure=False))
        parts = gather(futures, quiet)
    except BaseException as error:
        # Dask cannot cancel a task that has started, and it would go on spending.
        stop.set()
        wait(futures)
        if isinstance(error, KeyboardInterrupt) and any(map(is_run, folders)):
            merge(folders, out, quiet)
        raise
    return replace(
        merge(folders, out, quiet),
        calls_sent=sum(part.calls_sent or 0 for part in parts),
        calls_replayed=sum(part.calls_replayed or 0 for part in parts),
    )


def shard_folders(home: Path, shards: int | None, workers: int) -> list[Path]:
    """The count is fixed once a shard has started: another would deal the items out anew."""
    started = next(home.glob("*-of-*/run.json"), None)
    before = int(started.parent.name.rpartition("-")[2]) if started else None
    count = (before or workers) if shards is None else shards
    if count < 1:
        raise SvepError("`shards` must be 1 or more, and must be given if there is no worker yet")
    if before not in (None, count):
        raise SvepError(
            f"the run in `{home}` has {before} shards, and {count} would pay for it again\n"
            f"  hint: give shards={before}, or another `out`"
        )
    return [home / f"{index}-of-{count}" for index in range(count)]


def check_out(out: Path, folders: list[Path]) -> None:
    """Refuses, before anything is spent, an `out` that is not simply these shards merged."""
    if is_run(out):
        known = {file.name for folder in folders for file in folder.glob("journal/*")}
        if any(file.name not in known for file in out.glob("journal/*")):
            raise SvepError(
                f"`{out}` holds work that its shards do not have, and they would pay for it again\n"
                "  hint: continue it with svep.resume, or give another `out`"
            )
    elif out.exists() and (out.is_file() or any(out.iterdir())):
        raise SvepError(f"`{out}` is not empty and is not a run folder\n  hint: give another `out`")


def is_run(folder: Path) -> bool:
    return (folder / "run.json").exists()


def run_shard(command: list[str], folder: Path, cwd: Path, stop: Event) -> Run | None:
    """The task. It gives None if the run was stopped before it began."""
    # The svep of a killed worker lives on until its calls in flight are in the journal. It holds
    # this lock through its stdin, so the next try waits for it and pays for none of them again.
    with folder.with_name(f".{folder.name}.lock").open("a+b") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if stop.is_set():
            return None
        return finished(call(command, quiet=True, cwd=cwd, stdin=turn, should_stop=stop.is_set))


def gather(futures: "list[Future[Any]]", quiet: bool) -> list[Run]:
    parts = []
    for future in as_completed(futures):
        parts.append(future.result())
        if not quiet:
            print(f"{len(parts)} of {len(futures)} shards have ended", file=sys.stderr)
    return parts


def merge(folders: list[Path], out: Path, quiet: bool) -> Run:
    started = [str(folder) for folder in folders if is_run(folder)]
    return finished(call(["merge", f"--out={out}", *started], quiet=quiet))
