"""The commands that read finished runs, and call no model."""

from __future__ import annotations

import json
import os
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._binary import call
from ._options import StrPath, flags

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Diff:
    """What changed from one run to another."""

    changes: pa.Table
    """A row for each variant and metric: `old`, `new`, `change`, its interval and `direction`."""
    items: list[dict[str, Any]]
    """For each variant, and accuracy or a check: the ids that are `fixed` and `broken`."""
    cautions: list[str]
    """What to know before trusting the figures."""
    guards: list[dict[str, Any]]
    """What came of each `fail_if` for each variant."""
    exit_code: int
    """1 if a `fail_if` held, 3 if none did on an unfinished run, and else 0."""


def diff(
    old: StrPath,
    new: StrPath,
    *,
    fail_if: str | Sequence[str] | None = None,
    junit: StrPath | None = None,
    quiet: bool = False,
) -> Diff:
    """Compares two runs item by item, as `svep diff` does."""
    options = flags({"fail_if": fail_if, "junit": junit}, Path())
    ended = call(["diff", *options, "--", os.fspath(old), os.fspath(new)], quiet=quiet)
    said = json.loads(ended.stdout)
    changes = table_of(said["changes"], numbers={"ci_low", "ci_high", "p_value"})
    return Diff(changes, said["items"], said["cautions"], said["guards"], ended.exit_code)


def sample(dir: StrPath, size: int, *, out: StrPath | None = None, quiet: bool = False) -> pa.Table:
    """A random sample of a run's outputs for people to grade, as `svep sample` draws it.

    Each judge and check has an empty column. Filled in, the table is what `labels` takes.
    With `out`, it is also written to that new CSV file.
    """
    arguments = ["--", os.fspath(dir), str(size)]
    if out is not None:
        call(["sample", f"--out={os.fspath(out)}", *arguments], quiet=True)
    return table_of(json.loads(call(["sample", *arguments], quiet=quiet).stdout))


def table_of(rows: list[dict[str, Any]], numbers: Container[str] = ()) -> pa.Table:
    """JSON has no type for a column of nulls. It becomes text, unless it is among `numbers`."""
    import pyarrow as pa

    table = pa.Table.from_pylist(rows)
    fields = [
        f.with_type(pa.float64() if f.name in numbers else pa.string())
        if f.type == pa.null()
        else f
        for f in table.schema
    ]
    return table.cast(pa.schema(fields))
